"""The one objective: what a batch is taught, whichever loop fetched it."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tutelage import losses
from tutelage._runtime.devices import send
from tutelage.curriculum.arrays import strata_of
from tutelage.errors import UserError
from tutelage.recipe.recipe import Objective
from tutelage.settings.methods import LOSSES, load_method
from tutelage.teacher.lessons import Lessons
from tutelage.training.projection import ProjectedOutput, logits_of


class BatchLesson(NamedTuple):
    """A tuple, so that frameworks pin it and move it to the device with its batch."""

    ids: Tensor
    teacher_logits: Tensor
    labels: Tensor
    """The labels to train on: with `relabel`, the mended ones."""
    position: int
    """How many samples all ranks had drawn in the run before this batch."""
    progress: float
    temperature: float
    alpha: float
    method: str
    feature_weight: float
    teacher_features: Tensor | None
    handicap: Tensor | None
    """Added to each class's logit."""
    smoothing: float = 0.0

    def loss(self, output: Any) -> Tensor:
        """The loss at this point of the run, averaged over the batch.

        `output` is the student's logits, or what a `ProjectedStudent` returns.
        """
        lesson = self.on(logits_of(output).device)
        loss = load_method(LOSSES, self.method, "loss")(lesson.student_logits(output), lesson)
        if self.smoothing:  # Without the handicap, which would make a rare class the usual answer.
            loss = torch.lerp(
                loss, losses.even_loss(logits_of(output), lesson.labels), self.smoothing
            )
        if lesson.teacher_features is None:
            return loss
        if not isinstance(output, ProjectedOutput):
            raise UserError(
                "feature matching needs the student's features: train a "
                "tutelage.ProjectedStudent(student, lessons) in training mode, "
                "or give feature_weight=0"
            )
        matching = losses.feature_loss(output.features, lesson.teacher_features)
        return loss + self.feature_weight * (1 - self.progress) * matching

    def on(self, device: torch.device) -> "BatchLesson":
        parts: Any = (send(part, device) if torch.is_tensor(part) else part for part in self)
        return BatchLesson(*parts)

    def student_logits(self, output: Any) -> Tensor:
        logits = losses.class_logits(logits_of(output))
        return logits if self.handicap is None else logits + self.handicap


def kd(logits: Tensor, lesson: BatchLesson) -> Tensor:
    teacher, labels = lesson.teacher_logits, lesson.labels
    return losses.kd_loss(logits, teacher, labels, lesson.temperature, lesson.alpha)


def standardised(logits: Tensor, lesson: BatchLesson) -> Tensor:
    teacher, labels = lesson.teacher_logits, lesson.labels
    return losses.standardised_kd_loss(logits, teacher, labels, lesson.temperature, lesson.alpha)


def dkd(logits: Tensor, lesson: BatchLesson) -> Tensor:
    """It warms up over the first twelfth of training, as over 20 of its paper's 240 epochs."""
    teacher, warm_up = lesson.teacher_logits, min(1, 12 * lesson.progress)
    return losses.dkd_loss(logits, teacher, lesson.labels, lesson.temperature, warm_up)


def dist(logits: Tensor, lesson: BatchLesson) -> Tensor:
    return losses.dist_loss(logits, lesson.teacher_logits, lesson.labels)


def labels_alone(logits: Tensor, lesson: BatchLesson) -> Tensor:
    return losses.cross_entropy(logits, lesson.labels).mean()


def loss_of_no_class(logits: Tensor, labels: Tensor) -> Tensor:
    """For samples that should favour no class, or get no tag. `labels` are any of the run's."""
    if losses.are_tags(labels):
        return losses.cross_entropy(logits, torch.zeros_like(logits)).mean()
    return losses.even_loss(logits)


def answers_rightly(logits: Tensor, labels: Tensor) -> Tensor:
    return (
        ((logits > 0) == labels).all(1) if losses.are_tags(labels) else logits.argmax(1) == labels
    )


class Targets:
    """What an objective needs of every sample, to be cut into one `BatchLesson` a batch.

    Loaders' workers get a copy, so it holds nothing else. `rows` are those that are trained on.
    """

    def __init__(
        self,
        objective: Objective,
        labels: Tensor,
        classes: int,
        lessons: Lessons | None,
        rows: np.ndarray | slice = slice(None),
    ) -> None:
        self.objective, self.given = objective, labels
        self.labels = mended_labels(lessons) if lessons and objective.relabel else labels
        self.logits = lessons.logits if lessons else torch.empty(len(labels), 0)
        self.features = lessons.features if lessons and objective.feature_weight else None
        self.handicap = None
        if (objective.lift_rare or objective.balance) and not losses.are_tags(labels):
            sizes = taught_classes(objective, labels, lessons)[rows].bincount(minlength=classes)
            by_size = objective.balance * (sizes.clamp(min=1) / sizes.max()).log()
            self.handicap = objective.lift_rare * losses.rare_class_handicap(sizes) + by_size

    def lesson(self, rows: Any, position: int, progress: float, temperature: float) -> BatchLesson:
        ids = torch.as_tensor(rows)
        return BatchLesson(
            ids=ids,
            teacher_logits=self.logits.index_select(0, ids),
            labels=self.labels.index_select(0, ids),
            position=position,
            progress=progress,
            temperature=temperature,
            alpha=self.objective.alpha,
            method=self.objective.loss,
            feature_weight=self.objective.feature_weight,
            teacher_features=None if self.features is None else self.features.index_select(0, ids),
            handicap=self.handicap,
            smoothing=self.objective.smoothing,
        )


def mended_labels(lessons: Lessons) -> Tensor:
    """Each tag is mended as far as it is doubted, since one of many may be right by a little."""
    if lessons.tag_suspicion is None:
        return lessons.suggested
    return (lessons.labels - lessons.tag_suspicion).abs().where(lessons.labels >= 0, -1)


def taught_targets(objective: Objective, labels: Tensor, lessons: Lessons | None) -> Tensor:
    """Each sample's label or tags as they are taught: the teacher's, where it has none."""
    if lessons is None:
        return labels
    return torch.where((labels < 0) | objective.relabel, lessons.suggested, labels)


def taught_classes(objective: Objective, labels: Tensor, lessons: Lessons | None) -> Tensor:
    """One class for each sample, by which a plan deals them."""
    return torch.from_numpy(strata_of(taught_targets(objective, labels, lessons)))
