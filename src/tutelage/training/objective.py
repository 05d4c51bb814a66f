"""The student, and what it is asked to match."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tutelage.losses import LOSSES, cross_entropy, feature_loss
from tutelage.teacher.lessons import Lessons


@dataclass(frozen=True)
class Targets:
    """A plan's id i stands for row `rows[i]` of the labels and the lessons."""

    rows: np.ndarray
    labels: Tensor
    lessons: Lessons | None
    loss: str
    alpha: float
    feature_weight: float
    relabel: bool
    revise: bool
    handicap: Tensor
    """Added to each class's logit."""


class Objective(nn.Module):
    handicap: Tensor

    def __init__(self, body: nn.Module, classifier: nn.Linear, targets: Targets) -> None:
        super().__init__()
        self.body, self.classifier, self.targets = body, classifier, targets
        self.register_buffer("handicap", targets.handicap, persistent=False)
        self.projection = None
        if targets.lessons and targets.feature_weight:
            self.projection = nn.Linear(classifier.in_features, targets.lessons.features.shape[1])

    def forward(
        self, inputs: Tensor, ids: np.ndarray, temperature: float, progress: float
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The loss, a tally of (summed loss, right answers, labelled samples), and any gaps."""
        targets, lessons = self.targets, self.targets.lessons
        rows = torch.from_numpy(targets.rows[ids])

        def batch_of(table: Tensor) -> Tensor:
            return table.index_select(0, rows).to(inputs.device, non_blocking=inputs.is_cuda)

        features = self.body(inputs)
        logits = self.classifier(features) + self.handicap
        labels = given = batch_of(targets.labels)
        teacher = None
        if lessons and targets.relabel:
            labels = batch_of(lessons.suggested)
        if lessons and targets.loss != "labels":
            teacher = batch_of(lessons.logits)
            loss = LOSSES[targets.loss](
                logits, teacher, labels, temperature, targets.alpha, progress
            )
        else:
            loss = cross_entropy(logits, labels).mean()
        if lessons and self.projection:
            matching = feature_loss(self.projection(features), batch_of(lessons.features))
            loss = loss + targets.feature_weight * (1 - progress) * matching
        right, labelled = (logits.argmax(1) == given).sum(), (given >= 0).sum()
        tally = torch.stack([loss.detach() * len(ids), right, labelled])
        if not targets.revise:
            return loss, tally, None
        gaps = _gaps(logits, teacher, labels, targets.alpha)
        # Some relabelled targets are still wrong, so revision dwells on their gaps less.
        return loss, tally, gaps / 2 if targets.relabel else gaps


@torch.no_grad()
def _gaps(logits: Tensor, teacher: Tensor | None, labels: Tensor, alpha: float) -> Tensor:
    """The total variation distance from each answer to its blend of label and teacher."""
    label_share = (labels[:, None] >= 0) * (1.0 if teacher is None else alpha)
    error = logits.float().softmax(1).scatter_add_(1, labels[:, None].clamp(min=0), -label_share)
    if teacher is not None:
        error -= (1 - label_share) * teacher.float().softmax(1)
    return error.abs().sum(1) / 2
