"""What the adapters share: from their arguments to a sampler and the targets of one objective."""

from typing import Any, NamedTuple

import numpy as np

from tutelage.curriculum.sampler import CurriculumSampler
from tutelage.errors import UserError
from tutelage.recipe.recipe import TeachingRecipe
from tutelage.recipe.teaching import choose_teaching, textbook_teaching
from tutelage.settings.settings import parse_settings
from tutelage.teacher.items import require_same_order
from tutelage.teacher.lessons import Lessons
from tutelage.training.objective import Targets, taught_classes
from tutelage.training.planning import make_plan


class Choices(NamedTuple):
    teaching: TeachingRecipe
    targets: Targets


def choose(dataset: Any, lessons: Lessons, auto: bool, pretrained: bool, **asked: Any) -> Choices:
    """With `auto`, what is not asked is chosen as the command does; else it is the textbook's."""
    if len(lessons) != len(dataset):
        raise UserError(
            f"the lessons are for {len(lessons)} samples, but the dataset has {len(dataset)}; "
            "call tutelage.teach on the dataset that you train on"
        )
    require_same_order(dataset, lessons.identities, lessons.labels)
    # Revision needs every rank's answers after each step, which only the command's loop has.
    settings = parse_settings(asked | {"revise": False})
    if auto:
        unlabelled = float((lessons.labels < 0).float().mean())
        teaching = choose_teaching(settings, lessons, unlabelled, pretrained)
    else:
        teaching = textbook_teaching(settings)
    targets = Targets(teaching.objective, lessons.labels, lessons.logits.shape[1], lessons)
    return Choices(teaching, targets)


def sampler_for(
    teaching: TeachingRecipe, lessons: Lessons, epochs: int, **options: Any
) -> CurriculumSampler:
    taught_labels = taught_classes(teaching.objective, lessons.labels, lessons).numpy()
    labels, difficulty = lessons.labels.numpy(), np.asarray(lessons.difficulty)
    sampler = CurriculumSampler(difficulty, taught_labels, teaching.curriculum, epochs, **options)
    sampler.plan = make_plan(teaching, difficulty, labels, taught_labels, epochs, sampler.seed)
    return sampler
