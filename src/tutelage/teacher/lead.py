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
    theirs, ours = (held_out_answers(it, labels, groups, classes) for it in (teachers, students))
    return Lead(_errors(*theirs), _errors(*ours), len(ours[1])) if theirs and ours else None


def held_out_answers(
    features: Tensor, labels: np.ndarray, groups: np.ndarray, classes: int
) -> tuple[Tensor, Tensor] | None:
    """The logits and labels of the samples that can be held out, if there are any."""
    if not len(labels):
        return None
    given, has_tags = torch.from_numpy(labels), labels.ndim == 2
    folds = torch.from_numpy(tag_folds(groups) if has_tags else assign_folds(labels, groups))
    if not (judged := folds >= 0).any():
        return None
    fitter = fitter_for(given)(features, given, folds, classes, features.device)
    logits = fitter.held_out_logits(torch.arange(len(given)), torch.ones(len(given)))
    return logits[judged], given[judged]


def _errors(logits: Tensor, labels: Tensor) -> int:
    if labels.ndim == 2:  # As many images as the share of its ranking that is amiss.
        return round((1 - judged_precision(logits.numpy(), labels.numpy())) * len(labels))
    return int((logits.argmax(1) != labels).sum())
