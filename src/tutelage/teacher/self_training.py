"""Linear heads that learn from unlabelled samples too."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from tutelage._runtime.blocks import by_rows
from tutelage.data.splits import has_scarce_labels
from tutelage.teacher.calibration import sample_of

ROUNDS = 2
"""More let the classes drift towards clusters that are not theirs."""
DIRECTIONS_PER_CLASS, MOST_DIRECTIONS = 4, 128
SHRINKAGE = 0.1
SOFTENING = 0.5
LEAST_SEPARATION = 0.7
"""The mean top probability. Below it the classes are not clusters, and self-training harms."""


def _head(points: Tensor, labels: Tensor, guesses: Tensor, classes: int) -> Tensor:
    """(width + 1, classes), by expectation-maximisation of Gaussians with one covariance.

    It starts from `guesses`. Rows with a label keep it. No class size is assumed.
    """
    directions = torch.linalg.eigh(points.T @ points).eigenvectors
    directions = directions[:, -min(DIRECTIONS_PER_CLASS * classes, MOST_DIRECTIONS) :]
    reduced, known = points @ directions, labels >= 0
    chances = one_hot(guesses, classes).float()
    for _ in range(ROUNDS):
        chances[known] = one_hot(labels[known], classes).float()
        sums = chances.T @ reduced
        means = sums / chances.sum(0).clamp(min=1e-6)[:, None]
        covariance = (reduced.T @ reduced - means.T @ sums) / len(reduced)
        covariance.diagonal().add_(SHRINKAGE * covariance.diagonal().mean() + 1e-6)
        weights = SOFTENING * torch.linalg.solve(covariance, means.T)
        biases = -(means.T * weights).sum(0) / 2
        chances = (reduced @ weights + biases).softmax(1)
    return torch.cat([directions @ weights, biases[None]])


def with_self_training(
    logits: Tensor, features: Tensor, labels: Tensor, labelled: Tensor, unlabelled: Tensor
) -> Tensor:
    """Better logits for all but the labelled rows, where labels are scarce and classes cluster."""
    count, classes = logits.shape
    if len(unlabelled) < 2 * len(labelled) or not has_scarce_labels(labels[labelled].numpy()):
        return logits
    rows = torch.cat([labelled, sample_of(unlabelled, classes)])
    points = features[rows].float()
    head = _head(points, labels[rows], logits[rows].argmax(1), classes)
    if (points @ head[:-1] + head[-1]).softmax(1).amax(1).mean() < LEAST_SEPARATION:
        return logits

    def blended(some: Tensor) -> Tensor:
        own = features[some].float() @ head[:-1] + head[-1]
        return (own.log_softmax(1) + logits[some].log_softmax(1)) / 2

    better = by_rows(blended, count, classes + features.shape[1])
    better[labelled] = logits[labelled]
    return better
