"""Whether a teacher does far worse on other samples than on the training ones.

One that was fine-tuned on those does, and no fold can hide them from it.
"""

import math

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import by_rows
from tutelage.curriculum.scorers import doubt
from tutelage.data.groups import effective_count
from tutelage.data.splits import Splits
from tutelage.teacher.review import predicted

LEAST_GAP = 0.1
LEAST_ERROR_RATIO = 3.0
STANDARD_ERRORS = 3.0


def accuracy_if_far_lower(
    logits: Tensor, splits: Splits, judged: Tensor, accuracy: float
) -> float | None:
    """On the validation or the test split.

    Wrong test labels alone must change nothing, so there the teacher must also be unsure: as often
    as it is of its training errors stands for its share of errors (Garg et al. 2022).
    """
    doubts = by_rows(lambda rows: doubt(logits[rows]), *logits.shape)
    unsure = doubts > float(np.quantile(doubts[judged], min(accuracy, 0.99)))
    wrong = predicted(logits) != torch.from_numpy(splits.labels)

    def is_far_more(marks: Tensor, rows: np.ndarray) -> bool:
        share, error = float(marks[rows].float().mean()), 1 - accuracy
        spread = math.sqrt(share * (1 - share) / effective_count(splits.groups[rows]))
        return share - error > max(
            LEAST_GAP, STANDARD_ERRORS * spread, (LEAST_ERROR_RATIO - 1) * error
        )

    found = [
        1 - float(wrong[rows].float().mean())
        for rows, signs in ((splits.val, [wrong]), (splits.test, [wrong, unsure]))
        if len(rows) and all(is_far_more(marks, rows) for marks in signs)
    ]
    return min(found, default=None)
