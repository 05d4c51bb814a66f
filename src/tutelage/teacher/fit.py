"""From a teacher's features to lessons: held-out logits, difficulty and a review of the labels."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage.curriculum.scorers import odds_against, rarity, to_ranks
from tutelage.data.splits import Splits, assign_folds
from tutelage.teacher.head import HeadFitter
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.neighbours import Neighbours, blend_votes, find_neighbours
from tutelage.teacher.noise import NoiseModel, best_scale, is_near_chance, sample_of

VERSION = 1
"""Part of the key of cached lessons. Raise it with any change to what they hold."""
NOISE_WORTH_A_REFIT = 0.03
VOTE_WEIGHTS = (0.0, 0.25, 0.5)
SUSPECT_ABOVE = 0.3


class Review(NamedTuple):
    suspicion: Tensor
    suspect: Tensor
    suggested: Tensor
    noise: NoiseModel


def fit_lessons(
    raw_features: Any,
    splits: Splits,
    classes: int,
    device: torch.device,
    logits: Tensor | None = None,
) -> Lessons:
    """Only the training rows shape the teacher. Given `logits` are used in place of a head.

    The samples of a group share a fold, and are not each other's neighbours.
    """
    labels, groups, train = splits.labels, splits.groups, splits.train
    labelled = train[labels[train] >= 0]
    folds = np.full(len(labels), -1)
    if len(labelled):
        folds[labelled] = assign_folds(labels[labelled], groups[labelled])
    features = _standardised(raw_features, train)
    neighbours = find_neighbours(features, train, labels, groups, device)
    given, rows = torch.from_numpy(labels), torch.from_numpy(labelled)
    fitter = HeadFitter(features, given, torch.from_numpy(folds), classes, device)
    judged = rows if logits is not None else rows[fitter.folds[rows] >= 0]
    reviewer = _Reviewer(given, judged, torch.from_numpy(splits.test))

    fits_head = logits is None
    # Halfway to equal classes: a rare class is not shrunk away, and a common one stays likelier.
    balance = given[rows].bincount(minlength=classes).clamp(min=1)[given].rsqrt()
    if logits is None:
        logits = fitter.held_out_logits(rows, balance)
    predicted = _predicted(logits)[judged]
    accuracy = (predicted == given[judged]).float().mean().item() if len(judged) else None
    near_chance = len(judged) > 0 and is_near_chance(predicted, given[judged])
    review = reviewer.review(logits, informed=not near_chance)
    noise = review.noise.rate
    if fits_head and len(judged) and not near_chance:
        if noise > NOISE_WORTH_A_REFIT:
            logits = fitter.held_out_logits(rows, balance * (1 - review.suspicion) ** 2)
            review = reviewer.review(logits, noise)
        weights = (balance * (1 - review.suspicion)) ** 2
        logits = _with_votes(logits, neighbours, review.suggested, judged, given, weights)
        review = reviewer.review(logits, noise)
    if fits_head:
        _follow_labels(logits, given, rows[fitter.folds[rows] < 0])
    hardness = by_rows(lambda some: odds_against(logits[some], given[some]), len(given), classes)
    return Lessons(
        logits=logits,
        features=features,
        labels=given,
        difficulty=torch.from_numpy(to_ranks(hardness)),
        rarity=rarity(neighbours.similarity),
        suspicion=review.suspicion,
        suspect=review.suspect,
        suggested=review.suggested,
        accuracy=accuracy,
        noise=noise,
        near_chance=near_chance,
    )


@dataclass(frozen=True)
class _Reviewer:
    labels: Tensor
    judged: Tensor
    """The training rows whose logits are held out."""
    test: Tensor

    def review(self, logits: Tensor, rate: float | None = None, informed: bool = True) -> Review:
        labels, (count, classes) = self.labels, logits.shape
        in_doubt = (labels >= 0) & torch.isin(labels, labels[self.judged]) & informed
        noise = NoiseModel.fit(logits, labels, self.judged[in_doubt[self.judged]], rate)
        # A test split is often labelled with more care, so it gets a noise model of its own.
        test_noise = NoiseModel.fit(logits, labels, self.test[in_doubt[self.test]])
        is_test = torch.isin(torch.arange(count), self.test)
        suspicion, runner_up = torch.zeros(count), _predicted(logits)
        for model, among in ((noise, in_doubt & ~is_test), (test_noise, in_doubt & is_test)):
            for rows in blocks(among.nonzero()[:, 0], classes):
                others = model.posterior(logits[rows], labels[rows]).scatter(
                    1, labels[rows, None], 0
                )
                suspicion[rows], runner_up[rows] = others.sum(1).clamp(max=1), others.argmax(1)
        suspect = suspicion > SUSPECT_ABOVE
        suggested = torch.where(suspect | (labels < 0), runner_up, labels)
        return Review(suspicion, suspect, suggested, noise)


def _predicted(logits: Tensor) -> Tensor:
    return by_rows(lambda rows: logits[rows].argmax(1), *logits.shape)


def _standardised(raw: Any, train: np.ndarray) -> Tensor:
    count, width = raw.shape
    moments = np.zeros((2, width))
    for rows in blocks(train, width):
        block = raw[rows].astype(np.float64)
        moments += block.sum(0), np.square(block).sum(0)
    mean, mean_square = moments / len(train)
    variance = np.maximum(mean_square - mean**2, 0)
    spread = np.sqrt(variance + 1e-4 * variance.mean() + 1e-30)

    def scale(rows: Tensor) -> Tensor:
        return torch.from_numpy((raw[rows.numpy()] - mean) / spread).clamp(-30, 30).half()

    return by_rows(scale, count, width)


def _with_votes(
    logits: Tensor,
    neighbours: Neighbours,
    beliefs: Tensor,
    judged: Tensor,
    labels: Tensor,
    weights: Tensor,
) -> Tensor:
    """Blend in the neighbours, as far as that improves the held-out likelihood."""
    some = sample_of(judged, logits.shape[1])
    fits = {
        weight: best_scale(
            blend_votes(logits, neighbours, some, beliefs, weight), labels[some], weights[some]
        )
        for weight in VOTE_WEIGHTS
    }
    best = min(fits, key=lambda weight: fits[weight][1])
    return by_rows(
        lambda rows: fits[best][0] * blend_votes(logits, neighbours, rows, beliefs, best),
        *logits.shape,
    )


def _follow_labels(logits: Tensor, labels: Tensor, rows: Tensor) -> None:
    """A class too small to hold out has nothing but its labels to teach."""
    for some in blocks(rows, logits.shape[1]):
        logits[some, labels[some]] = logits[some].logsumexp(1) + math.log(100)
