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
    """On the validation split by its labels, or on the test split without them.

    There, the share of samples about which the teacher is as unsure as about its training errors
    stands for the share of errors (Garg et al. 2022).
    """
    doubts = by_rows(lambda rows: doubt(logits[rows]), *logits.shape)
    error = 1 - accuracy
    unsure = doubts > float(np.quantile(doubts[judged], min(accuracy, 0.99)))
    wrong = predicted(logits) != torch.from_numpy(splits.labels)
    found = []
    for rows, errors in ((splits.val, wrong), (splits.test, unsure)):
        if len(rows):
            there = float(errors[rows].float().mean())
            spread = math.sqrt(there * (1 - there) / effective_count(splits.groups[rows]))
            gap = max(LEAST_GAP, STANDARD_ERRORS * spread, (LEAST_ERROR_RATIO - 1) * error)
            found += [1 - there] * (there - error > gap)
    return min(found, default=None)
