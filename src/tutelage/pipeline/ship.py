"""From a trained student to the files that are shipped."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import torch

from tutelage._runtime.digests import digest
from tutelage._runtime.files import replacing, write_json, write_text
from tutelage._runtime.tensor_file import read_tensors, write_tensors
from tutelage.curriculum.ordering import from_every_class
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.export.compression import compress
from tutelage.export.guard_fit import Ordinary
from tutelage.export.model_file import ModelFile
from tutelage.export.onnx_file import export_onnx, set_metadata
from tutelage.export.shipped import ModelFacts, Shipped, calibrate
from tutelage.images.colour import Decoding
from tutelage.images.store import Pixels
from tutelage.models.licences import base_weights
from tutelage.models.student import Student
from tutelage.models.students import read_student
from tutelage.pipeline.guarding import (
    MOST_VAL_IMAGES,
    guard_for,
    guard_of,
    matching_limit,
    save_guard,
    see,
)
from tutelage.pipeline.judge import Judge
from tutelage.pipeline.run_images import RunImages
from tutelage.pipeline.train import TrainingJob
from tutelage.recipe.recipe import Recipe
from tutelage.recipe.students import is_transformer
from tutelage.runs.confidence import recommended_threshold
from tutelage.runs.folder import Run

EXPORT_CHECK_IMAGES = 7
THRESHOLDS_BYTES = 128
"""Room for the metadata that is added last."""


def save_student(
    run: Run,
    student: Student,
    job: TrainingJob,
    classes: list[str],
    judge: Judge,
    device: torch.device,
) -> float:
    """Calibrate it, learn what is familiar to it and write it. Return its logits' new scale."""
    rows, scale, val = validation_sample(judge.splits), 1.0, None
    if len(rows):
        seen, classifier = see(student, job.pixels, rows, device), student.cpu().classifier
        logits = classifier(seen.features).detach().numpy()
        found = judge(rows, lambda some: logits[rows.searchsorted(some)])
        chances = torch.from_numpy(found.truth.table(job.classes))
        scale = calibrate(classifier, seen.features, chances)
        things = len(np.unique(judge.splits.groups[rows]))
        val = Ordinary(seen, torch.from_numpy(found.labels), things)
    others = (job.others.views[job.recipe.image_side], job.others) if job.others else None
    guard = guard_for(student, job.pixels, job.rows, job.taught_labels, val, others, device)
    save_guard(run, guard)
    save_weights(run, student, job.recipe, classes)
    return scale


def save_weights(
    run: Run, student: Student, recipe: Recipe, classes: list[str], **more: Any
) -> None:
    facts = {"student": recipe.student, "classes": classes, "image_size": recipe.image_side}
    write_tensors(run.weights, student.state_dict(), facts | student.facts() | more)


def facts_of(run: Run, classes: list[str], decoding: Decoding) -> ModelFacts:
    settings, stored = run.settings, read_tensors(run.weights)[1]
    trained = datetime.fromtimestamp(run.weights.stat().st_mtime, UTC)
    return ModelFacts(
        classes,
        settings["image_size"],
        decoding,
        base_weights(settings["student"]),
        digest(run.weights.read_bytes()).hex()[:16],
        trained.date().isoformat(),
        stored.get("thresholds"),
        stored.get("tokenizer"),
    )


def validation_sample(splits: Splits) -> np.ndarray:
    return from_every_class(splits.fair(splits.val), splits.labels, MOST_VAL_IMAGES)


def calibration_rows(train: np.ndarray, labels: np.ndarray, count: int = 160) -> np.ndarray:
    """On so many, the layers' ranges and rounding errors settle."""
    return np.random.default_rng(0).permutation(from_every_class(train, labels, count))[: 2 * count]


def checking_rows(train: np.ndarray, val: np.ndarray, count: int = 200) -> np.ndarray:
    """Those on which a rounded model's unfamiliarity is set beside the exact one's."""
    rng = np.random.default_rng(0)
    return np.concatenate([rng.permutation(val), rng.permutation(train)])[:count]


def threshold_for(judge: Judge, pixels: Pixels, scale: float, model: ModelFile) -> float | None:
    if not len(val := validation_sample(judge.splits)):
        return None
    found = judge(val, partial(model.logits, pixels), scale)
    return recommended_threshold(found.confidence, found.right, judge.splits.groups[val])


def write_model(
    run: Run,
    facts: ModelFacts,
    pixels: Pixels,
    splits: Splits,
    recommend: Callable[[ModelFile], float | None],
) -> None:
    """student.onnx from the saved weights, within the run's size budget, and student.json."""
    train, val, student = splits.train, validation_sample(splits), read_student(run.weights)
    images = RunImages(pixels, splits.labels, train, val, splits.held_out)
    if guard := None if facts.thresholds else guard_of(run, student, images):
        save_guard(run, guard)
    budget, metadata = run.settings.get("max_size"), facts.metadata()
    with replacing(run.onnx) as scratch:
        export_onnx(Shipped(student, guard), metadata, pixels[train[:EXPORT_CHECK_IMAGES]], scratch)
        is_over = budget and scratch.stat().st_size + THRESHOLDS_BYTES > budget
        if is_transformer(run.settings["student"]) or (is_over and not facts.tokenizer):
            exact = ModelFile(scratch)
            some = None if facts.tokenizer else pixels[calibration_rows(train, splits.labels)]
            compress(scratch, scratch, some)
            if guard:
                rows = checking_rows(train, val)
                metadata["unfamiliar_above"] = matching_limit(
                    exact, ModelFile(scratch), pixels, rows
                )
        metadata["recommended_confidence"] = recommend(ModelFile(scratch))
        set_metadata(scratch, metadata)
        if budget and scratch.stat().st_size > budget:
            raise UserError(f"the model takes {scratch.stat().st_size:,} bytes, over --max-size")
    if facts.tokenizer:
        write_text(run.tokenizer, facts.tokenizer)
    write_json(run.model_facts, {key: it for key, it in metadata.items() if key != "tokenizer"})
