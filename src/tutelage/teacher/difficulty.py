"""The scorers that read lessons alone. Higher is harder."""

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import by_rows
from tutelage.curriculum.scorers import odds_against, to_ranks
from tutelage.settings.methods import LESSON_SCORERS, load_method
from tutelage.teacher.lessons import Lessons


def lesson_difficulty(lessons: Lessons, scorer: str) -> np.ndarray:
    return to_ranks(load_method(LESSON_SCORERS, scorer, "scorer")(lessons))


def by_loss(lessons: Lessons) -> Tensor:
    return lessons.difficulty


def by_confidence(lessons: Lessons) -> Tensor:
    unknown = torch.full_like(lessons.labels, -1)
    return by_rows(
        lambda rows: odds_against(lessons.logits[rows], unknown[rows]), *lessons.logits.shape
    )


def by_rarity(lessons: Lessons) -> Tensor:
    return lessons.rarity
