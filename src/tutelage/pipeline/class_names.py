"""Lessons from class names: a slow teacher labels typical images, and the quick one the rest."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say, some_names
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.curriculum.arrays import strata_of
from tutelage.data.hold_out import hold_out
from tutelage.data.splits import Splits, has_scarce_labels
from tutelage.errors import UserError
from tutelage.images.store import DecodedOnDemand
from tutelage.models.image_teacher import ImageTeacher
from tutelage.models.text_teacher import TextTeacher
from tutelage.pipeline.teacher_plan import Fitted, TeacherPlan
from tutelage.recipe.teachers import images_to_name
from tutelage.samples.sample_set import SampleSet
from tutelage.tasks.decision import count_classes
from tutelage.teacher.cached_lessons import spread_lessons_file
from tutelage.teacher.coverage import worth_labelling
from tutelage.teacher.head_inputs import standardised
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.outputs import rows_to_compute, teacher_outputs
from tutelage.teacher.protocol import FEATURES, Samples
from tutelage.teacher.readable_names import same_meanings, unread_classes
from tutelage.teacher.spreading import Named, left_in_doubt


@dataclass(frozen=True)
class Naming(TeacherPlan, ABC):
    """Any plan that labels samples from the names of their classes."""

    descriptions: Mapping[str, str]

    @property
    @abstractmethod
    def naming(self) -> bytes:
        """Differs if the same samples would get other labels from their names."""


@dataclass(frozen=True)
class ByNames(Naming):
    text_teacher: TextTeacher

    @property
    def naming(self) -> bytes:
        return digest(self.text_teacher.image_encoder.identity, sorted(self.descriptions.items()))

    def looks_to_come(self, samples: SampleSet) -> list[tuple[ImageTeacher, int]]:
        """Those that the teacher is then unsure of come on top, and are announced when known."""
        encoder = self.text_teacher.image_encoder
        cached = len(samples.digests) - rows_to_compute(encoder, samples.digests)
        named = min(images_to_name(len(samples.classes)), int((samples.labels < 0).sum()))
        return [*super().looks_to_come(samples), (encoder, named - cached)]

    def fit(
        self, samples: SampleSet, outputs: Mapping[str, Rows], splits: Splits, world: World
    ) -> Fitted:
        file = _named_lessons_file(self.text_teacher, samples, outputs[FEATURES], splits, world)
        return Fitted(Lessons.load(file), file)


def with_a_hold_out(samples: SampleSet, splits: Splits, share: float | None) -> Splits:
    """With too few labels to measure on, all are trained on and unlabelled images are held out."""
    given, labels = samples.given_splits, samples.labels
    if (labels[given != "train"] >= 0).any() or not has_scarce_labels(labels):
        return splits
    rows = np.flatnonzero((splits.twins < 0) & ~np.isin(splits.groups, splits.groups[labels >= 0]))
    names = given.copy()
    if len(rows) and not (given == "val").any():
        # A large group may be all that there is of a class, which no label is there to protect.
        _, which, sizes = np.unique(splits.groups[rows], return_inverse=True, return_counts=True)
        rows = rows[sizes[which] <= np.median(sizes)]
        one_class = np.zeros(len(rows), int)
        names[rows[hold_out(one_class, splits.groups[rows], share or None, one_class + 1)]] = "val"
    return replace(splits, names=names)


def with_the_teachers_labels(splits: Splits, lessons: Lessons) -> Splits:
    """On the validation images, if nothing else can be measured on."""
    if len(splits.held_out):
        return splits
    targets, is_val = splits.targets.copy(), splits.names == "val"
    targets[is_val] = lessons.suggested.numpy()[is_val]
    return replace(splits, labels=strata_of(targets), tags=None if splits.tags is None else targets)


def _named_lessons_file(
    teacher: TextTeacher, images: SampleSet, features: Rows, splits: Splits, world: World
) -> Path:
    def look_at(rows: list[int]) -> Tensor:
        if not rows:
            return torch.zeros(0, len(images.classes))
        pixels = DecodedOnDemand(
            [images.entries[row].file for row in rows], teacher.image_encoder.side, images.decoding
        )
        keys = [images.digests[row] for row in rows]
        samples = Samples(keys, pixels.__getitem__, teacher.image_encoder.batch_size(world.device))
        seen = teacher_outputs(teacher.image_encoder, samples, world)[FEATURES][:]
        return teacher.fits(torch.tensor(seen))

    if twins := same_meanings(teacher.descriptions):
        return _without_names(twins, "read as the same words", images, features, splits, world)
    rows = world.agree(world.is_first and first_to_name(features, splits, len(images.classes)))
    fits = look_at(rows)
    if unread := unread_classes(fits, teacher.words):
        reason = "do not tell these images apart"
        return _without_names(unread, reason, images, features, splits, world)
    named, device = Named(torch.tensor(rows, dtype=torch.long), fits), world.device
    asks_on = world.is_first and splits.tags is None
    while more := world.agree(asks_on and left_in_doubt(features, splits, named, device)):
        say(f"The teacher is unsure of {len(more):,} more images, so they are model-labelled too")
        named = named.and_also(more, look_at(more))
    say(f"Model-labelled: {len(named.rows):,} images, from which the teacher labels any others")
    file = spread_lessons_file(features, splits, named, world)
    found = count_classes(Lessons.load(file).suggested.numpy()[splits.train], len(images.classes))
    if absent := [name for name, count in zip(images.classes, found, strict=True) if not count]:
        say(f"No image looks like {some_names(absent)}, so the student will not learn that.")
    return file


def first_to_name(features: Any, splits: Splits, classes: int) -> list[int]:
    """All unlabelled images if they are few, and else the typical ones of the training split."""
    count, unlabelled = images_to_name(classes), np.flatnonzero(splits.labels < 0)
    if len(unlabelled) <= count:
        return unlabelled.tolist()
    train, is_known = splits.train, splits.labels[splits.train] >= 0
    return worth_labelling(standardised(features, train), train[~is_known], train[is_known], count)


def _without_names(
    unread: list[int], reason: str, samples: SampleSet, features: Rows, splits: Splits, world: World
) -> Path:
    """Lessons from the user's labels alone, if every class has one."""
    classes = len(samples.classes)
    problem = f"to the image-text model, {some_names([samples.classes[at] for at in unread])}"
    if not count_classes(splits.targets[splits.train], classes).all():
        raise UserError(
            f"--classes: {problem} {reason}. Give --classes a file with a line for each class "
            "that occurs, `NAME: a description in plain English of how it looks`, "
            "or label a few images of each"
        )
    say(f"Only your labels are taught from, since {problem} {reason}.")
    nothing = Named(torch.zeros(0, dtype=torch.long), torch.zeros(0, classes))
    return spread_lessons_file(features, splits, nothing, world)
