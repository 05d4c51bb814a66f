"""Lessons from any module, for any map-style dataset. Nothing here assumes images."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import torch
from torch import nn

from tutelage._runtime.digests import value_digest
from tutelage._runtime.progress import progress
from tutelage._runtime.ranks import as_guest
from tutelage.curriculum.arrays import look_up
from tutelage.data.groups import copy_groups
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.settings.methods import LESSON_SCORERS
from tutelage.teacher import items
from tutelage.teacher.cached_lessons import lessons_file
from tutelage.teacher.difficulty import lesson_difficulty
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.outputs import teacher_outputs
from tutelage.teacher.own_head import HeadChoice, HeadMode, class_names_of
from tutelage.teacher.protocol import FEATURES, Samples
from tutelage.teacher.user_module import ModuleTeacher


def teach(
    teacher: nn.Module,
    dataset: Any,
    *,
    labels: Any = None,
    head: HeadMode = "auto",
    scorer: str = "loss",
    classes: Sequence[str] | None = None,
    teacher_classes: Sequence[str] | None = None,
    batch_size: int = 64,
    collate_fn: items.Collate | None = None,
    device: str = "auto",
) -> Lessons:
    """Run a teacher once over a dataset, and return what it says about each sample.

    An item is a tuple of inputs and then a label, a bare input, or a dict of the teacher's keyword
    arguments with a `labels` key. A label is a class number or a multi-hot row of tags, and is
    negative or None if unknown. Inputs are cached by content,
    so give the dataset without random augmentation.

    With `head="auto"`, a teacher that already classifies these classes is used as it is. Any
    other's output is taken as features, and a head is fitted on them out of fold. When
    `classes` (by default `dataset.classes`) and `teacher_classes` (by default the teacher's
    `config.id2label`) hold the same names, they are matched by name.
    """
    look_up(dict.fromkeys(get_args(HeadMode)), head, "head")
    look_up(LESSON_SCORERS, scorer, "scorer")
    items.require_indexable(dataset)
    batcher = items.Batcher(teacher, dataset[0], collate_fn)
    example = batcher([dataset[0]])
    keys, identities, found = _survey(dataset, batcher)
    items.warn_if_random(dataset, identities)
    given = items.class_numbers(found if labels is None else labels)
    if len(given) != len(keys):
        raise UserError(f"there are {len(keys)} samples, but {len(given)} labels")
    names = items.class_names(dataset) if classes is None else classes
    choice = HeadChoice.by_names(head, given, names, teacher_classes or class_names_of(teacher))
    samples = Samples(keys, lambda ids: batcher([dataset[at] for at in ids]), batch_size)

    with as_guest(device) as world:
        outputs = teacher_outputs(ModuleTeacher.of(teacher, example, world.device), samples, world)
        splits = Splits.all_training(given, copy_groups(keys))
        lessons = Lessons.load(lessons_file(outputs[FEATURES], splits, choice, world))
    if lessons.near_chance:
        warnings.warn(
            "the teacher is near chance on this data; do not distil from it", stacklevel=2
        )
    difficulty = torch.from_numpy(lesson_difficulty(lessons, scorer))
    return replace(lessons, difficulty=difficulty, identities=identities)


def _survey(dataset: Any, batcher: items.Batcher) -> tuple[list[bytes], torch.Tensor, list[Any]]:
    """Each item's cache key, identity and label."""
    keys, identities, labels = [], [], []
    with progress("Reading", len(dataset)) as advance:
        for index in range(len(dataset)):
            item = dataset[index]
            # A collate function may tokenise or normalise, so the key is of what it gives.
            keys.append(value_digest(batcher([item])))
            identities.append(items.identity(item))
            labels.append(items.split_item(item)[1])
            advance(1)
    return keys, torch.tensor(identities), labels
