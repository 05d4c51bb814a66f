"""The one step from `Settings` to a `Recipe`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import TypeAdapter

from tutelage.config.methods import IMAGE_SCORERS, OPTIMIZERS, load_method
from tutelage.config.recipe import Recipe, Stage, Teaching
from tutelage.config.settings import Settings
from tutelage.config.teaching import choose_teaching, curriculum_of
from tutelage.curriculum.presets import CURRICULA, Curriculum
from tutelage.errors import UserError
from tutelage.models.students import FROM_SCRATCH
from tutelage.teacher.lessons import Lessons

LARGEST_SMALL_IMAGE = 64
PHOTO_STUDENT = "mobilenetv4_conv_small.e2400_r224_in1k"
PHOTO_SIDE = 224
FROZEN_SHARE = 0.3
"""A pretrained student's first blocks suit any image, and are the slowest to train."""


@dataclass(frozen=True)
class Findings:
    """What the training images and the teacher showed."""

    image_side: int
    samples: int
    unlabelled_share: float = 0.0
    has_handedness: bool = False
    lessons: Lessons | None = None


class StudentChoice(NamedTuple):
    name: str
    side: int


def choose_student(asked: Settings, image_side: int) -> StudentChoice:
    """From the images' size alone, since decoding them waits for it."""
    name = asked.student
    if name == "auto":
        name = "small" if (asked.image_size or image_side) <= LARGEST_SMALL_IMAGE else PHOTO_STUDENT
    if name in FROM_SCRATCH:
        return StudentChoice(name, asked.image_size or min(image_side, LARGEST_SMALL_IMAGE))
    return StudentChoice(name, asked.image_size or min(max(image_side, 96), PHOTO_SIDE))


def resolve(asked: Settings, findings: Findings) -> Recipe:
    name, side = choose_student(asked, findings.image_side)
    if name in FROM_SCRATCH:
        rate = OPTIMIZERS[asked.optimizer or "muon"].rate_from_scratch
        usual = Settings(epochs=20, batch_size=128, optimizer="muon", learning_rate=rate)
    else:
        usual = Settings(epochs=12, batch_size=32, optimizer="adamw", learning_rate=0.0005)
    chosen = asked.over(usual)
    assert chosen.epochs and chosen.batch_size
    # Larger shifts slow learning down, and pay only in a long run.
    moves = "shift" if chosen.epochs >= 10 else "nudge"
    views = Settings(
        augment="crop" if side > LARGEST_SMALL_IMAGE else moves,
        mirror=not findings.has_handedness and asked.augment != "none",
    )
    steps = chosen.epochs * math.ceil(findings.samples / chosen.batch_size)
    decided = {
        "student": name,
        "stages": [Stage(steps, side, 0 if name in FROM_SCRATCH else FROZEN_SHARE)],
        "teaching": choose_teaching(chosen, findings.lessons, findings.unlabelled_share),
    }
    return TypeAdapter(Recipe).validate_python(chosen.over(views).model_dump() | decided)


def uses_teacher(teaching: Teaching, scorer: str) -> bool:
    objective = teaching.objective
    matches = objective.reads_teachers_answers or objective.feature_weight > 0
    return matches or _needs_teachers_scores(teaching.curriculum, scorer)


def _needs_teachers_scores(curriculum: Curriculum, scorer: str) -> bool:
    if not curriculum.reads_difficulty or curriculum.follows_student:
        return False
    return scorer not in IMAGE_SCORERS or load_method(IMAGE_SCORERS, scorer, "scorer").needs_teacher


def check(asked: Settings) -> None:
    """Refuse settings that contradict each other, before any long work."""
    curriculum, preset = curriculum_of(asked), CURRICULA.get(asked.curriculum)
    if asked.revise and preset and preset.order != "shuffled" and not preset.pacing:
        raise UserError(f"--revise would undo the fixed order of --curriculum {asked.curriculum}")
    if asked.teacher != "none":
        return
    needs_teacher = {
        f"--curriculum {asked.curriculum}": _needs_teachers_scores(curriculum, asked.scorer),
        "--unlabeled": asked.unlabeled,
        f"--loss {asked.loss}": asked.loss not in (None, "labels"),
        "--feature-weight": asked.feature_weight,
        "--relabel": asked.relabel,
    }
    for option, is_set in needs_teacher.items():
        if is_set:
            raise UserError(f"{option} needs a teacher; leave out that or --teacher none")
