"""From a teacher's features to lessons: held-out logits, difficulty and a review of the labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softshrink

from tutelage._runtime.blocks import blocks, by_rows, kept_on
from tutelage.curriculum.scorers import odds_against, rarity, to_ranks
from tutelage.data.splits import Splits, assign_folds, has_scarce_labels
from tutelage.teacher.calibration import (
    best_scale,
    is_near_chance,
    mean_recall,
    sample_of,
    sure_gain,
)
from tutelage.teacher.head import HeadFitter
from tutelage.teacher.head_inputs import best_inputs, standardised
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.neighbours import Neighbours, blend_votes, find_neighbours
from tutelage.teacher.noise_rate import NoiseRate
from tutelage.teacher.propagation import with_propagation
from tutelage.teacher.review import LabelReview, Reviewer, predicted
from tutelage.teacher.self_training import with_self_training
from tutelage.teacher.steady_slips import find_steady_slips
from tutelage.teacher.unseen import far_harder_splits

VERSION = 20
"""Part of the key of cached lessons. Raise it with any change to what they hold."""


def fit_lessons(
    raw_features: Any,
    splits: Splits,
    classes: int,
    device: torch.device,
    logits: Tensor | None = None,
    trusted: Sequence[int] = (),
    further: Mapping[str, Any] | None = None,
    propagates: bool = False,
) -> Lessons:
    """Only the training rows shape the teacher. Given `logits` are used in place of a head.

    The samples of a group share a fold, and are not each other's neighbours. The label of a
    `trusted` row is never doubted, and in training its logits follow it. The heads read `further`
    features too, by name, if that helps. Features that are a tensor are standardised already.
    If it `propagates`, unlabelled rows help as neighbours, and else as clusters.
    """
    labels, groups, train = splits.labels, splits.groups, splits.train
    labelled = train[labels[train] >= 0]
    folds = np.full(len(labels), -1)
    if len(labelled):
        folds[labelled] = assign_folds(labels[labelled], groups[labelled])

    def prepared(raw: Any) -> Tensor:
        return raw if torch.is_tensor(raw) else standardised(raw, train)

    features = prepared(raw_features)
    reads: tuple[str, ...] = ()
    neighbours = find_neighbours(features, train, groups, device)
    given, rows = torch.from_numpy(labels), torch.from_numpy(labelled)
    fitter = HeadFitter(kept_on(device, features), given, torch.from_numpy(folds), classes, device)
    judged = rows if logits is not None else rows[fitter.folds[rows] >= 0]
    fits_head = logits is None
    # Halfway to equal classes: a rare class is not shrunk away, and a common one stays likelier.
    sizes = given[rows].bincount(minlength=classes).clamp(min=1)
    balance, prior = sizes[given].rsqrt(), sizes.log() / 2 * fits_head
    if logits is None:
        tables = {name: prepared(raw) for name, raw in (further or {}).items()}
        inputs, reads = best_inputs(fitter, tables, train, balance)
        fitter = replace(fitter, features=kept_on(device, inputs))
        logits = fitter.held_out_logits(rows, balance)
    answers = predicted(logits)[judged]
    accuracy = (answers == given[judged]).float().mean().item() if len(judged) else None
    harder = [] if accuracy is None else far_harder_splits(logits, splits, judged, accuracy)
    recall = mean_recall(answers, given[judged]) if len(judged) else None
    near_chance = len(judged) > 0 and is_near_chance(answers, given[judged])
    if near_chance:
        judged = judged[:0]
    sure = torch.tensor(trusted, dtype=torch.long)
    # On a split that is far harder for the teacher, a disagreement is its own mistake.
    spared = torch.cat([sure, *(torch.from_numpy(own) for own, _ in harder)])
    is_from_few = fits_head and has_scarce_labels(labels[labelled])
    val, test = map(torch.from_numpy, (splits.val, splits.test))
    reviewer = Reviewer(given, groups, judged, val, test, prior, spared, is_from_few)
    rates = reviewer.noise_rates(logits)
    noise = reviewer.overall(rates)
    # Wrong labels favour some classes, so sizes count only beyond what those can explain.
    reviewer = replace(reviewer, prior=softshrink(prior - prior.median(), noise.best / 2))
    review = reviewer.review(logits, rates)
    plain = logits
    if fits_head and len(judged):
        logits, review = _refitted(fitter, rows, balance, reviewer, rates, logits, review)
        weights = (balance * (1 - review.suspicion)) ** 2
        logits = _with_votes(logits, neighbours, review.suggested, judged, given, weights)
        review = reviewer.review(logits, rates, calibrated=True)
    relabelling_pays = noise.low > 0 and reviewer.relabelling_pays(logits, review, rates)
    if fits_head and len(judged) and not relabelling_pays:
        slips = find_steady_slips(fitter, reviewer, neighbours, plain, balance)
        if slips and slips.share > noise.high:
            noise, review = noise._replace(high=slips.share), review.or_else(slips.review)
    scattered = False
    if fits_head:
        unlabelled = torch.from_numpy(train[labels[train] < 0])
        if propagates and len(unlabelled) > len(rows):
            logits = with_propagation(logits, neighbours, review.suggested, rows, fitter.folds)
        elif is_from_few and len(unlabelled) >= 2 * len(rows):
            logits, scattered = with_self_training(
                logits, features, neighbours, given, rows, unlabelled
            )
        review = review._replace(suggested=review.suggested.where(given >= 0, predicted(logits)))
        _follow_labels(logits, given, rows[fitter.folds[rows] < 0])
    hardness = by_rows(lambda some: odds_against(logits[some], given[some]), len(given), classes)
    _follow_labels(logits, given, rows[torch.isin(rows, sure)])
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
        noise=noise.best,
        near_chance=near_chance,
        mean_recall=recall,
        noise_interval=(noise.low, noise.high),
        relabelling_pays=relabelling_pays,
        unchecked=len(rows) - len(judged),
        unseen_accuracy=min((share for _, share in harder), default=None),
        reads=reads,
        scattered=scattered,
    )


def _refitted(
    fitter: HeadFitter,
    rows: Tensor,
    balance: Tensor,
    reviewer: Reviewer,
    rates: list[NoiseRate],
    logits: Tensor,
    review: LabelReview,
    least_noise: float = 0.03,
    means_share: tuple[tuple[float, ...], tuple[float, ...]] = ((0.1, 0.4), (0.5, 0.8)),
) -> tuple[Tensor, LabelReview]:
    """With each label weighted by the trust in it. Below `least_noise`, that changes nothing.

    People's mistakes gather at a border and move it, but hardly move a class's mean. So a head
    made of class means is blended in: `means_share` holds two noise rates, and its share at each.
    """
    noise = reviewer.overall(rates).best
    if noise <= least_noise:
        return logits, review
    logits = fitter.held_out_logits(rows, balance * (1 - review.suspicion) ** 2)
    review = reviewer.review(logits, rates, calibrated=True)
    by_means = replace(fitter, labels=review.suggested).held_out_logits(
        rows, balance, by_means=True
    )
    return logits.lerp_(by_means, float(np.interp(noise, *means_share))), review


def _with_votes(
    logits: Tensor,
    neighbours: Neighbours,
    beliefs: Tensor,
    judged: Tensor,
    labels: Tensor,
    weights: Tensor,
    tried: Sequence[float] = (0.0, 0.25, 0.5),
) -> Tensor:
    """Blend in the neighbours, by whichever `tried` weight surely raises held-out likelihood."""
    some = sample_of(judged, logits.shape[1])
    scales, losses = {}, {}
    for weight in tried:
        blend = blend_votes(logits, neighbours, some, beliefs, weight)
        scales[weight], _ = best_scale(blend, labels[some], weights[some])
        each = cross_entropy(scales[weight] * blend, labels[some], reduction="none")
        losses[weight] = weights[some] * each
    best = max(tried, key=lambda weight: sure_gain(losses[tried[0]], losses[weight]))
    return by_rows(
        lambda rows: scales[best] * blend_votes(logits, neighbours, rows, beliefs, best),
        *logits.shape,
    )


def _follow_labels(logits: Tensor, labels: Tensor, rows: Tensor) -> None:
    """For trusted labels, and for a class too small to hold out, which has nothing else."""
    for some in blocks(rows, logits.shape[1]):
        logits[some, labels[some]] = logits[some].logsumexp(1) + math.log(100)
