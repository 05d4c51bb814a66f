"""A student's sense of "none of these": fitted on a run's images, saved and read again."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.devices import evaluating
from tutelage._runtime.precision import mixed_precision
from tutelage._runtime.tensor_file import read_tensors, write_tensors
from tutelage.curriculum.ordering import from_every_class, order_samples
from tutelage.data.others import OtherSamples
from tutelage.export.guard import FLAT_SCORE, Guard, dullness
from tutelage.export.guard_fit import Ordinary, Others, Seen, fit_guard
from tutelage.export.model_file import ModelFile
from tutelage.images.camera import with_some_flaws
from tutelage.images.store import Pixels
from tutelage.models.student import Student
from tutelage.pipeline.run_images import RunImages
from tutelage.runs.folder import Run
from tutelage.text.feed import with_words_missing

TRAINED_IMAGES, TRAINED_PER_CLASS = 768, 10
"""A hundred directions and each class's centre are well measured on so many."""
FLAWED_IMAGES = 160
MOST_OTHERS = 768
MOST_VAL_IMAGES = 2000
"""This bounds the time. More would not move a scale or a threshold."""


def see(student: Student, pixels: Any, rows: np.ndarray, device: torch.device) -> Seen:
    parts: list[tuple[Tensor, ...]] = []
    with evaluating(student, device):
        for ids in chunks(rows, 16):
            inputs = student.inputs(pixels[ids], device)
            with mixed_precision(device):
                features = student.body(inputs).float()
            detail = -dullness(inputs)[:, 0] if inputs.ndim == 4 else features.new_zeros(len(ids))
            parts.append((features, student.classifier(features).argmax(1), detail))
    return Seen(*(torch.cat(part).cpu() for part in zip(*parts, strict=True)))


def guard_for(
    student: Student,
    pixels: Pixels,
    train: np.ndarray,
    train_labels: np.ndarray,
    val: Ordinary | None,
    others: tuple[Pixels, OtherSamples] | None,
    device: torch.device,
) -> Guard:
    classes = student.classifier.out_features
    dealt = order_samples(np.zeros(len(train)), train_labels, "balanced")
    trained = see(
        student, pixels, train[dealt[: max(TRAINED_IMAGES, TRAINED_PER_CLASS * classes)]], device
    )
    some, rng = np.resize(dealt[::-1], FLAWED_IMAGES), np.random.default_rng(0)
    if (copies := pixels[train[some]]).dtype == object:
        copies = np.array([with_words_missing(it, rng) for it in copies], object)
    else:
        copies = np.stack([with_some_flaws(it, rng) for it in copies])
    seen = see(student, copies, np.arange(len(some)), device)
    flawed = Ordinary(seen, torch.from_numpy(train_labels[some]))
    examples = None
    if others:
        own, both = others[0], (others[1].trained, others[1].held_out)
        examples = Others(*(see(student, own, it[:MOST_OTHERS], device).features for it in both))
    return fit_guard(trained, flawed, val, classes, examples)


def save_guard(run: Run, guard: Guard) -> None:
    write_tensors(run.guard, guard.state_dict(), None)


def read_guard(run: Run) -> Guard | None:
    return Guard(read_tensors(run.guard)[0]) if run.guard.exists() else None


def guard_of(run: Run, student: Student, images: RunImages) -> Guard:
    """A run that has none stored gets a new one."""
    if guard := read_guard(run):
        return guard
    pixels, labels, cpu = images.pixels, images.labels, torch.device("cpu")
    rows = from_every_class(images.val, labels, MOST_VAL_IMAGES)
    val = None
    if len(rows):
        val = Ordinary(see(student, pixels, rows, cpu), torch.from_numpy(labels[rows]), len(rows))
    return guard_for(student, pixels, images.train, labels[images.train].clip(0), val, None, cpu)


def matching_limit(exact: ModelFile, rounded: ModelFile, pixels: Pixels, rows: np.ndarray) -> float:
    """Rounding makes every image a little less familiar, so the limit moves with the scores."""
    before, after = (
        np.quantile(model.answers(pixels, rows).unfamiliarity, (0.8, 0.85, 0.9, 0.95)).mean()
        for model in (exact, rounded)
    )
    return round(float(np.clip(1 + after - before, 0.5, FLAT_SCORE / 2)), 3)
