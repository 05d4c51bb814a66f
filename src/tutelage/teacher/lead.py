"""How far a teacher is ahead of a student that has not learnt yet."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tutelage.data.splits import assign_folds
from tutelage.tasks.tag_figures import judged_precision
from tutelage.teacher.fit_tags import tag_folds
from tutelage.teacher.tag_head import fitter_for


class Lead(NamedTuple):
    """How many of some labels each gets wrong, with a head that did not see them."""

    teachers_errors: int
    students_errors: int
    labels: int

    def share(self, shared_errors: int = 5) -> float:
        """Of the student's mistakes, how many fewer the teacher makes.

        Both get some `shared_errors` more, so that one mistake against two is no lead.
        """
        return 1 - (self.teachers_errors + shared_errors) / (self.students_errors + shared_errors)


def measure_lead(
    teachers: Tensor, students: Tensor, labels: np.ndarray, groups: np.ndarray, classes: int
) -> Lead | None:
    """From their features for the same samples. None if no class is large enough to hold out."""
    if not len(labels):
        return None
    given, has_tags = torch.from_numpy(labels), labels.ndim == 2
    folds = torch.from_numpy(tag_folds(groups) if has_tags else assign_folds(labels, groups))
    if not (judged := folds >= 0).any():
        return None

    def errors(features: Tensor) -> int:
        fitter = fitter_for(given)(features, given, folds, classes, features.device)
        logits = fitter.held_out_logits(torch.arange(len(given)), torch.ones(len(given)))
        if has_tags:  # As many images as the share of its ranking that is amiss.
            precision = judged_precision(logits.numpy(), labels)
            return round((1 - precision) * len(labels))
        return int((logits.argmax(1) != given)[judged].sum())

    return Lead(errors(teachers), errors(students), int(judged.sum()))
