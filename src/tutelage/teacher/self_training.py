"""Linear heads that learn from unlabelled samples too."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from tutelage._runtime.blocks import by_rows
from tutelage.data.splits import has_scarce_labels
from tutelage.teacher.calibration import sample_of
from tutelage.teacher.neighbours import Neighbours
from tutelage.teacher.review import predicted

ROUNDS = 2
"""More let the classes drift towards clusters that are not theirs."""
DIRECTIONS_PER_CLASS, MOST_DIRECTIONS = 4, 128
SHRINKAGE = 0.1
SOFTENING = 0.5
LEAST_SEPARATION = 0.7
"""The mean top probability. Below it the classes are not clusters, and self-training harms."""
EVEN_ROUNDS, EVEN_SCALE = 5, 10.0
NEAREST = 10
LEAST_GAIN = 0.02
"""In the share of neighbours that get the same answer, to believe that classes are equal."""


def _gaussian_head(points: Tensor, labels: Tensor, guesses: Tensor, classes: int) -> Tensor:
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


def _even_head(points: Tensor, around: Tensor, labels: Tensor, scores: Tensor) -> Tensor:
    """(width, classes), by ridge regression on guesses that favour no class.

    `around` and the first `scores` are averaged with the neighbours'.
    """
    classes = scores.shape[1]
    factor = torch.linalg.cholesky(points.T @ points / len(points) + torch.eye(points.shape[1]))
    for _ in range(EVEN_ROUNDS):
        guesses = labels.where(labels >= 0, (scores - scores.mean(0)).argmax(1))
        members = one_hot(guesses, classes).float()
        means = points.T @ members / members.sum(0).clamp(min=1)
        weights = torch.cholesky_solve(means / classes, factor)
        scores = around @ weights
    return EVEN_SCALE * weights


def with_self_training(
    logits: Tensor,
    features: Tensor,
    neighbours: Neighbours,
    labels: Tensor,
    labelled: Tensor,
    unlabelled: Tensor,
) -> Tensor:
    """Better logits for all but the labelled rows, where labels are scarce and classes cluster.

    Assuming equal classes gains much if they are, and loses much if not. A wrong assumption draws
    borders through clusters, which shows as neighbours with different answers.
    """
    count, classes = logits.shape
    if len(unlabelled) < 2 * len(labelled) or not has_scarce_labels(labels[labelled].numpy()):
        return logits
    rows = torch.cat([labelled, sample_of(unlabelled, classes)])
    points, nearest = features[rows].float(), neighbours.rows[rows, :NEAREST]
    head = _gaussian_head(points, labels[rows], logits[rows].argmax(1), classes)
    if (points @ head[:-1] + head[-1]).softmax(1).amax(1).mean() < LEAST_SEPARATION:
        return logits

    def with_neighbours(values: Tensor) -> Tensor:
        theirs = sum(values[others].float() for others in nearest.T) / nearest.shape[1]
        return (values[rows] + theirs) / 2

    even_head = _even_head(points, with_neighbours(features), labels[rows], with_neighbours(logits))

    def of_any_sizes(some: Tensor) -> Tensor:
        own = features[some].float() @ head[:-1] + head[-1]
        return (own.log_softmax(1) + logits[some].log_softmax(1)) / 2

    def of_equal_sizes(some: Tensor) -> Tensor:
        return features[some].float() @ even_head

    def agreement(found: Tensor) -> float:
        answers = predicted(found)
        return float((answers[nearest] == answers[rows, None]).float().mean())

    width = classes + features.shape[1]
    free, even = (by_rows(way, count, width) for way in (of_any_sizes, of_equal_sizes))
    better = even if agreement(even) > agreement(free) + LEAST_GAIN else free
    better[labelled] = logits[labelled]
    return better
