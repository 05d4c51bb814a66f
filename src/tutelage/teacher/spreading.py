"""Lessons from a model's labels for a few samples, which stay unlabelled to all that follows."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.teacher.fit import fit_lessons
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.review import predicted


def spread_lessons(
    features: Any, splits: Splits, model_labels: np.ndarray, classes: int, device: torch.device
) -> Lessons:
    """The user's training labels outrank the model's, and the label review mends only those."""
    given = np.where(splits.names == "train", splits.labels, -1)
    joined = replace(splits, labels=np.where(given >= 0, given, model_labels))
    trusted = np.flatnonzero(given >= 0).tolist()
    lessons = fit_lessons(features, joined, classes, device, trusted=trusted)
    if lessons.near_chance:
        raise UserError(
            "the names in --classes fit no pattern that the teacher sees in these images. "
            "Describe the classes in a file, or label a few images of each"
        )
    labels = torch.from_numpy(splits.labels)
    # What was measured is agreement between two models, which says nothing of accuracy.
    return replace(
        lessons,
        labels=labels,
        suggested=torch.where(labels >= 0, labels, predicted(lessons.logits)),
        suspicion=torch.zeros_like(lessons.suspicion),
        suspect=torch.zeros_like(lessons.suspect),
        accuracy=None,
        mean_recall=None,
        noise=0.0,
        noise_interval=None,
        relabelling_pays=False,
        unchecked=len(trusted),
    )
