"""Each image's difficulty. A scorer that reads more than lessons plugs in by `settings.methods`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.curriculum.scorers import to_ranks
from tutelage.data.groups import copy_groups
from tutelage.data.splits import Splits
from tutelage.models.image_teacher import ImageTeacher
from tutelage.runs.summary import ScoringTeacher
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.methods import IMAGE_SCORERS, load_method
from tutelage.settings.settings import Settings
from tutelage.teacher.difficulty import lesson_difficulty
from tutelage.teacher.lessons import Lessons


@dataclass(frozen=True)
class ScorerInputs:
    settings: Settings
    samples: SampleSet
    splits: Splits
    teacher: ImageTeacher | None
    outputs: Mapping[str, Rows]
    world: World


class Scores(NamedTuple):
    difficulty: np.ndarray
    """Of every image, in [0, 1]; NaN where there is none."""
    scoring_teacher: ScoringTeacher | None = None


@dataclass(frozen=True)
class Scorer:
    score: Callable[[ScorerInputs], Scores]
    needs_teacher: bool = False
    equip: Callable[[ImageTeacher, Settings], ImageTeacher] = lambda teacher, _: teacher
    """Adds to the teacher's one pass the outputs that `score` reads."""


def plug_ins(scorers: Iterable[str]) -> dict[str, Scorer]:
    names = (name for name in scorers if name in IMAGE_SCORERS)
    return {name: load_method(IMAGE_SCORERS, name, "--scorer") for name in names}


def score_images(name: str, inputs: ScorerInputs, lessons: Lessons | None) -> Scores:
    scorer = plug_ins([name]).get(name)
    if scorer and (lessons or not scorer.needs_teacher):
        return scorer.score(inputs)
    if lessons:
        return Scores(lesson_difficulty(lessons, name))
    return Scores(np.full(len(inputs.samples.entries), np.nan))


FROM_COLUMN = Scorer(lambda inputs: Scores(inputs.samples.given_difficulty))
# Reversed, so that the order is not that of the folds.
AT_RANDOM = Scorer(
    lambda inputs: Scores(to_ranks(copy_groups([key[::-1] for key in inputs.samples.digests])))
)
