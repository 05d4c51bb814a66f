"""How far a teacher is ahead of a student that has not learnt yet."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tutelage.data.splits import assign_folds
from tutelage.teacher.head import HeadFitter


class Lead(NamedTuple):
    """The shares of some labels that each gets wrong, with a head that did not see them."""

    teachers_errors: float
    students_errors: float

    @property
    def share(self) -> float:
        """Of the student's mistakes, how many fewer the teacher makes."""
        return 1 - self.teachers_errors / self.students_errors


def measure_lead(
    teachers: Tensor, students: Tensor, labels: np.ndarray, groups: np.ndarray, classes: int
) -> Lead | None:
    """From their features for the same samples. None if no class is large enough to hold out."""
    given, folds = torch.from_numpy(labels), torch.from_numpy(assign_folds(labels, groups))
    if not (judged := folds >= 0).any():
        return None

    def errors(features: Tensor) -> float:
        fitter = HeadFitter(features, given, folds, classes, features.device)
        logits = fitter.held_out_logits(torch.arange(len(given)), torch.ones(len(given)))
        # With one more mistake each, two models that make none are level.
        return float(((logits.argmax(1) != given)[judged].sum() + 1) / (judged.sum() + 1))

    return Lead(errors(teachers), errors(students))
