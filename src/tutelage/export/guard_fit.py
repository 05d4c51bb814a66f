"""Fits a guard to a student's features, and scales it so that each class keeps its share."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from tutelage.export.guard import FLAT_SCORE, Guard, unit_length

KEPT, KEPT_OF_A_CLASS = 0.96, 0.92
"""Of the ordinary images. New ones fare a little worse than those that set the limits."""
FEWEST_TO_SPEAK_FOR_A_CLASS = 10
THINGS_TO_TRUST = 25
"""With so many, the validation images count half."""
LEAST_LIMIT = 1e-3
"""A smaller distance is lost in rounding."""
MOST_WIDENING = 3
"""To a student of very uniform images, a flaw is far stranger than any new image."""


class Seen(NamedTuple):
    """Some images, as the student sees them."""

    features: Tensor
    answers: Tensor
    detail: Tensor


class Ordinary(NamedTuple):
    """Images that stand for new ones."""

    seen: Seen
    labels: Tensor
    things: int = 0
    """How many different things they show."""


class Others(NamedTuple):
    """The features of the user's examples of what to refuse."""

    trained: Tensor
    held_out: Tensor


def count_directions(images: int, width: int, most: int = 96) -> int:
    """With more than a quarter of the images or of the width, any picture would lie near them."""
    return max(1, min(most, min(images, width) // 4))


def fit_guard(
    trained: Seen,
    flawed: Ordinary,
    val: Ordinary | None,
    classes: int,
    others: Others | None = None,
) -> Guard:
    """The validation images set the limits.

    A student knows its training images too well for that, but `flawed` copies of them are at least
    as strange to it as new images. The fewer things `val` shows, the more those widen the limits.
    """
    units = unit_length(trained.features).double()
    weights = _shape_of_classes(units, trained.answers, classes) | _against_flat_frames(trained)
    if others:
        known = unit_length((val or flawed).seen.features).double()
        theirs, held_out = (unit_length(it).double() for it in others)
        weights |= _against_others(units, known, theirs, held_out)
    guard = Guard(weights)

    def scores(seen: Seen) -> Tensor:
        distances = guard.distance(
            unit_length(seen.features), one_hot(seen.answers, classes).float()
        )
        return distances[:, 0].clamp(min=1e-6).log()

    usual = _class_offsets(scores(trained), trained.answers, classes)[0]
    limits = _limits(scores(flawed.seen), flawed, usual)
    if val:
        own = _limits(scores(val.seen), val, usual)
        doubt = THINGS_TO_TRUST / (THINGS_TO_TRUST + val.things)
        limits = own + doubt * (limits - own).clamp(0, np.log(MOST_WIDENING))
    return Guard(weights | {"scales": 1 / limits.exp().clamp(min=LEAST_LIMIT)[None]})


def largest_guard(width: int, classes: int) -> Guard:
    """With random weights, to tell a file's size before training."""
    count = count_directions(width, width)
    shapes = {"directions": (count, width), "centres": (count, classes), "spreads": (1, count)}
    shapes |= {"mean": (1, width), "others": (1, width), "scales": (1, classes)}
    weights = {name: torch.rand(shape) for name, shape in shapes.items()}
    return Guard(weights | {"others_bias": torch.rand(1), "flat_slope": torch.rand(1, 1)})


def _shape_of_classes(units: Tensor, answers: Tensor, classes: int) -> dict[str, Tensor]:
    mean = units.mean(0)
    centred = units - mean
    directions = torch.linalg.eigh(centred.T @ centred)[1][:, -count_directions(*units.shape) :]
    along = centred @ directions
    sums = along.new_zeros(classes, along.shape[1]).index_add(0, answers, along)
    centres = sums / answers.bincount(minlength=classes).clamp(min=1)[:, None]
    within = along - centres[answers]
    variances, turn = torch.linalg.eigh(within.T @ within / len(within))
    spreads = (variances + 0.1 * variances.mean() + 1e-9).rsqrt()
    # The two parts of the distance count alike, on average.
    outside = (centred.square().sum(1) - along.square().sum(1)).mean().clamp(min=1e-6)
    spreads *= (outside / (variances * spreads**2).sum().clamp(min=1e-6)).sqrt()
    return {
        "mean": mean[None],
        "directions": (directions @ turn).T,
        "centres": (centres @ turn).T,
        "spreads": spreads[None],
    }


def _against_flat_frames(trained: Seen, share: float = 0.3) -> dict[str, Tensor]:
    """A frame is flat with under a `share` of the detail of the plainest class's plain images.

    If some class is itself flat, no frame is refused for that.
    """
    each = (trained.detail[trained.answers == at] for at in trained.answers.unique())
    least = share * min(float(detail.quantile(0.1, interpolation="higher")) for detail in each)
    return {"flat_slope": torch.tensor([[(FLAT_SCORE - 1) / least]])} if least > 1e-4 else {}


def _class_offsets(
    scores: Tensor, answers: Tensor, classes: int, doubt: float = 5
) -> tuple[Tensor, Tensor]:
    """How far each class's scores lie from the mean, as if it had `doubt` more that lay on it.

    Then the same for each image's class, without that image.
    """
    gaps, counts = scores - scores.mean(), answers.bincount(minlength=classes) + doubt
    sums = scores.new_zeros(classes).index_add(0, answers, gaps)
    return sums / counts, (sums[answers] - gaps) / (counts[answers] - 1)


def _limits(scores: Tensor, images: Ordinary, usual: Tensor) -> Tensor:
    """For each class, on the scores' scale."""
    answers, labels = images.seen.answers, images.labels
    offsets, without_own = _class_offsets(scores - usual[answers], answers, len(usual))
    limits = usual + offsets + _bound(scores - usual[answers] - without_own, KEPT)
    for label in (labels.bincount() >= FEWEST_TO_SPEAK_FOR_A_CLASS).nonzero()[:, 0]:
        own = labels == label
        excess = scores[own] - limits[answers[own]]
        kept = excess <= excess.quantile(KEPT_OF_A_CLASS, interpolation="lower")
        limits.scatter_reduce_(0, answers[own][kept], scores[own][kept] + 1e-3, "amax")
    return limits


def _bound(scores: Tensor, share: float) -> float:
    """What a new score stays under with the chance `share`. Few scores get a margin."""
    ranked = scores.sort()[0]
    place = int(np.ceil(share * (len(scores) + 1))) - 1
    if place < len(ranked):
        return float(ranked[place])
    return float(scores.max() + scores.std(correction=0) / 2) + 1e-3


def _against_others(
    units: Tensor, known: Tensor, trained: Tensor, held_out: Tensor, most_lost: float = 0.01
) -> dict[str, Tensor]:
    """Fisher's discriminant, cut where held-out images of the two kinds are best parted.

    It may refuse the share `most_lost` of the `known` images.
    """
    scatter = (units.T.cov(correction=0) + trained.T.cov(correction=0)) / 2
    scatter.diagonal().add_(scatter.diagonal().mean() + 1e-9)
    direction = torch.linalg.solve(scatter, trained.mean(0) - units.mean(0))
    ours, theirs = known @ direction, held_out @ direction
    least = ours.quantile(1 - most_lost, interpolation="higher")
    cut = least.maximum((ours.max() + theirs.min()) / 2)
    slope = 1 / (cut - ours.median()).clamp(min=1e-6)
    return {"others": slope * direction[None], "others_bias": (0.999 - slope * cut)[None]}
