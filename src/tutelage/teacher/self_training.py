"""Linear heads that learn from unlabelled samples too."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from tutelage._runtime.blocks import by_rows
from tutelage.teacher.calibration import sample_of
from tutelage.teacher.neighbours import Neighbours
from tutelage.teacher.review import predicted


@dataclass(frozen=True)
class SelfTraining:
    """How far the unlabelled samples may move a head."""

    rounds: int = 6
    """Of expectation-maximisation. More let classes drift towards clusters that are not theirs."""
    directions_per_class: int = 4
    most_directions: int = 128
    """Gaussians are fitted in the features' main directions, since the rest are mostly noise."""
    shrinkage: float = 0.1
    """Of their covariance towards the identity, which few samples need."""
    softening: float = 0.5
    """Features are not Gaussian, so the full log-likelihoods would be too sure."""
    separation: tuple[float, float] = (0.7, 0.75)
    """Over these, it comes to count fully. It harms where the classes are not clusters."""
    even_rounds: int = 5
    even_scale: float = 10.0
    """Of the head that assumes equal classes, whose regression scores this turns into logits."""
    nearest: int = 10
    """Neighbours that smooth its guesses. Farther ones are too often of another class."""
    most_uneven: float = 2
    """How many times larger or smaller than the mean a class may seem, and still count as equal."""


def _gaussians(points: Tensor, chances: Tensor, how: SelfTraining) -> Tensor:
    """(width + 1, classes): the log-likelihoods of Gaussians with one covariance."""
    sums = chances.T @ points
    means = sums / chances.sum(0).clamp(min=1e-6)[:, None]
    covariance = (points.T @ points - means.T @ sums) / len(points)
    covariance.diagonal().add_(how.shrinkage * covariance.diagonal().mean() + 1e-6)
    weights = how.softening * torch.linalg.solve(covariance, means.T)
    return torch.cat([weights, -(means.T * weights).sum(0, keepdim=True) / 2])


def _mixture_head(
    points: Tensor, labels: Tensor, logits: Tensor, how: SelfTraining
) -> tuple[Tensor, float]:
    """(width + 1, classes), by expectation-maximisation, and how well the classes separate.

    The classes' sizes are estimated too: without them a rare class spreads into its neighbours.
    `logits` have a say in every round, lest classes drift towards clusters that are not theirs.
    The separation is the mean top probability after two rounds with neither of these helps.
    """
    classes, known = logits.shape[1], labels >= 0
    directions = torch.linalg.eigh(points.T @ points).eigenvectors
    directions = directions[:, -min(how.directions_per_class * classes, how.most_directions) :]
    reduced = points @ directions
    chances = one_hot(labels.where(known, logits.argmax(1)), classes).float()
    alone = chances.clone()
    for _ in range(2):
        head = _gaussians(reduced, alone, how)
        alone[~known] = (reduced @ head[:-1] + head[-1])[~known].softmax(1)
    separation = float((reduced @ head[:-1] + head[-1]).softmax(1).amax(1).mean())
    for _ in range(how.rounds):
        head = _gaussians(reduced, chances, how)
        head[-1] += chances.sum(0).clamp(min=1e-6).log()
        chances[~known] = (reduced @ head[:-1] + head[-1] + logits)[~known].softmax(1)
    return torch.cat([directions @ head[:-1], head[-1:]]), separation


def with_clusters(
    logits: Tensor,
    features: Tensor,
    labels: Tensor,
    rows: Tensor,
    how: SelfTraining = SelfTraining(),
) -> tuple[Tensor, float]:
    """Logits that follow the clusters among `rows`, and how far those are trusted, from 0 to 1."""
    head, separation = _mixture_head(features[rows].float(), labels[rows], logits[rows], how)
    trust = float(np.interp(separation, how.separation, (0, 1)))

    def blended(some: Tensor) -> Tensor:
        own = features[some].float() @ head[:-1] + head[-1]
        return logits[some].lerp(own.log_softmax(1), trust / 2)

    return by_rows(blended, len(logits), sum(head.shape)), trust


def _even_head(
    points: Tensor, around: Tensor, labels: Tensor, scores: Tensor, how: SelfTraining
) -> Tensor:
    """(width, classes), by ridge regression on guesses that favour no class.

    `around` and the first `scores` are averaged with the neighbours'.
    """
    classes = scores.shape[1]
    factor = torch.linalg.cholesky(points.T @ points / len(points) + torch.eye(points.shape[1]))
    for _ in range(how.even_rounds):
        guesses = labels.where(labels >= 0, (scores - scores.mean(0)).argmax(1))
        members = one_hot(guesses, classes).float()
        means = points.T @ members / members.sum(0).clamp(min=1)
        weights = torch.cholesky_solve(means / classes, factor)
        scores = around @ weights
    return how.even_scale * weights


def with_self_training(
    logits: Tensor,
    features: Tensor,
    neighbours: Neighbours,
    labels: Tensor,
    labelled: Tensor,
    unlabelled: Tensor,
    how: SelfTraining = SelfTraining(),
) -> tuple[Tensor, bool]:
    """Better logits for all but the labelled rows, where labels are scarce and classes cluster.

    The second value says whether clusters were looked for in vain.

    Assuming equal classes gains much if they are, and loses much if not. So they must seem equal
    without the assumption, and it must give more neighbours the same answer.
    """
    count, classes = logits.shape
    rows = torch.cat([labelled, sample_of(unlabelled, classes)])
    nearest = neighbours.rows[rows, : how.nearest]
    better, trust = with_clusters(logits, features, labels, rows, how)

    def with_neighbours(values: Tensor) -> Tensor:
        theirs = sum(values[others].float() for others in nearest.T) / nearest.shape[1]
        return (values[rows] + theirs) / 2

    def agreement(found: Tensor) -> float:
        answers = predicted(found)
        return float((answers[nearest] == answers[rows, None]).float().mean())

    if trust == 1 and _seem_equal(predicted(better)[unlabelled], classes, how.most_uneven):
        points, around = features[rows].float(), with_neighbours(features)
        weights = _even_head(points, around, labels[rows], with_neighbours(logits), how)
        even = by_rows(lambda some: features[some].float() @ weights, count, sum(weights.shape))
        better = max(better, even, key=agreement)
    better[labelled] = logits[labelled]
    return better, trust == 0


def _seem_equal(answers: Tensor, classes: int, most_uneven: float) -> bool:
    sizes = answers.bincount(minlength=classes) * classes / len(answers)
    return bool(sizes.min() >= 1 / most_uneven and sizes.max() <= most_uneven)
