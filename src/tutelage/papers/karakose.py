"""Difficulty from a teacher's last two layers (Karakose and Bilgin 2020)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from tutelage._runtime.batching import chunks
from tutelage._runtime.cached_files import cached
from tutelage._runtime.devices import seeded, send
from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage._runtime.tensor_file import read_tensors, write_tensors
from tutelage.curriculum.plan import Plan
from tutelage.curriculum.presets import Curriculum
from tutelage.curriculum.scorers import label_loss, to_ranks
from tutelage.models.image_teacher import ImageTeacher
from tutelage.papers.sample_loss import sample_loss
from tutelage.papers.tail import Tail
from tutelage.pipeline.scorers import Scorer, ScorerInputs, Scores
from tutelage.recipe.recipe import Objective, Stage
from tutelage.runs.summary import ScoringTeacher
from tutelage.settings.settings import Settings
from tutelage.teacher.protocol import FEATURES, RowLayout
from tutelage.training.loop import Step, Trainer
from tutelage.training.objective import Targets
from tutelage.training.optimizers import Optimizers

BATCH_SIZE = 100
LEARNING_RATE = 1e-3
LARGEST_SQUARE = 32
"""The dense layer has a unit for each pixel of an image at most this large."""
CROSS_ENTROPY = Objective(
    "labels", alpha=1, feature_weight=0, relabel=False, lift_rare=False, smoothing=0, balance=0
)


class DenseTeacher(nn.Module):
    def __init__(self, tail: nn.Module, width: int, side: int, classes: int) -> None:
        super().__init__()
        self.tail = tail
        self.dense = nn.Linear(width, min(side, LARGEST_SQUARE) ** 2)
        self.classifier = nn.Linear(self.dense.out_features, classes)

    def forward(self, frozen_output: Tensor) -> tuple[Tensor, Tensor]:
        penultimate = self.dense(self.tail(frozen_output.float())).relu()
        return self.classifier(penultimate), penultimate


@dataclass
class _CachedFeed:
    """What the frozen layers gave, as the training loop's inputs."""

    outputs: Rows
    rows: np.ndarray
    device: torch.device

    def read(self, step: Step) -> np.ndarray:
        return self.outputs[self.rows[step.ids]]

    def inputs(self, step: Step, raw: np.ndarray) -> Tensor:
        return send(raw, self.device)

    def finish(self) -> None:
        pass

    def accuracies(self) -> dict[str, float]:
        return {}

    def sample_losses(self) -> np.ndarray:
        raise NotImplementedError("its plan does not follow the model")


def raw_terms(inputs: ScorerInputs) -> tuple[dict[str, Tensor], ScoringTeacher]:
    """The label loss and the sample loss of every image, and how well their teacher learnt."""
    settings, world = inputs.settings, inputs.world
    training = (settings.teacher_blocks, settings.teacher_epochs)
    key = digest(inputs.outputs[FEATURES].key, inputs.splits.key, training)
    file = cache_folder() / "karakose" / f"{key.hex()}.safetensors"
    if world.is_first:
        cached(file, partial(_train_and_score, inputs))
    world.wait()
    return read_tensors(file)


def _train_and_score(inputs: ScorerInputs, file: Path) -> None:
    settings, teacher, labels = inputs.settings, inputs.teacher, inputs.samples.labels
    assert teacher
    alone, classes = World(inputs.world.device), len(inputs.samples.classes)
    rows, epochs = inputs.splits.train[labels[inputs.splits.train] >= 0], settings.teacher_epochs
    checkpoint = file.with_suffix(".checkpoint")
    with seeded(0, alone.device):
        tail = Tail(teacher, settings.teacher_blocks) if settings.teacher_blocks else None
        frozen_outputs = inputs.outputs[tail.entrance if tail else FEATURES]
        model = DenseTeacher(tail or nn.Identity(), teacher.width, teacher.stored_side, classes)
        say("Training the scoring teacher")
        record = Trainer(
            model.to(alone.device),
            Optimizers(model, "adam", LEARNING_RATE),
            Targets(CROSS_ENTROPY, torch.from_numpy(labels), classes, None),
            Plan(np.zeros(len(rows)), None, Curriculum(), epochs),
            [Stage(epochs * math.ceil(len(rows) / BATCH_SIZE), teacher.side, frozen=0)],
            _CachedFeed(frozen_outputs, rows, alone.device),
            checkpoint,
            alone,
        ).run()
    by_label, by_sample, right = _score(model.eval(), frozen_outputs, inputs, teacher.stored_side)
    held_out = inputs.splits.held_out
    facts = ScoringTeacher(
        train_accuracy=right[rows].float().mean().item(),
        accuracy=right[held_out].float().mean().item() if len(held_out) else None,
        trained_parameters=sum(p.numel() for p in model.parameters() if p.requires_grad),
        frozen_parameters=sum(p.numel() for p in model.parameters() if not p.requires_grad),
        epochs=epochs,
        seconds=record.seconds,
    )
    write_tensors(file, {"label": by_label, "sample": by_sample}, facts)
    checkpoint.unlink(missing_ok=True)


@torch.no_grad()
def _score(model: DenseTeacher, outputs: Rows, inputs: ScorerInputs, side: int) -> list[Tensor]:
    parts = []
    for ids in chunks(np.arange(len(outputs)), 256):
        logits, penultimate = (
            part.cpu() for part in model(send(outputs[ids], inputs.world.device))
        )
        given = torch.from_numpy(inputs.samples.labels[ids])
        labels = torch.where(given < 0, logits.argmax(1), given)
        images = torch.from_numpy(inputs.samples.views[side][ids]).permute(0, 3, 1, 2)
        right = logits.argmax(1) == given
        parts.append((label_loss(logits, labels), sample_loss(images, penultimate), right))
    return [torch.cat(part) for part in zip(*parts, strict=True)]


def _tap_the_tail(teacher: ImageTeacher, settings: Settings) -> ImageTeacher:
    if not settings.teacher_blocks:
        return teacher
    tail = Tail(teacher, settings.teacher_blocks)
    return replace(teacher, taps={tail.entrance: RowLayout(tail.input_shape, "float16")})


def _scorer(term: Callable[[dict[str, Tensor]], Tensor]) -> Scorer:
    def score(inputs: ScorerInputs) -> Scores:
        terms, facts = raw_terms(inputs)
        return Scores(to_ranks(term(terms)), facts)

    return Scorer(score, needs_teacher=True, equip=_tap_the_tail)


BOTH_TERMS = _scorer(lambda terms: terms["label"] + terms["sample"])
LABEL_TERM = _scorer(lambda terms: terms["label"])
SAMPLE_TERM = _scorer(lambda terms: terms["sample"])
