"""Whether mirroring or turning an image may change its class, as for digits, letters and arrows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from tutelage._runtime.batching import chunks
from tutelage.curriculum.ordering import order_samples
from tutelage.images.augment import resized
from tutelage.images.store import Pixels


def class_lost_by(
    pixels: Pixels,
    rows: np.ndarray,
    labels: np.ndarray,
    change: Callable[[Tensor], Tensor],
    most_images: int = 2000,
    side: int = 12,
    least_evidence: float = 3,
) -> int | None:
    """A class, if any, whose images have a nearest neighbour in it half as often once changed.

    Thumbnails of this `side` keep an outline, to whose direction a network may be blind. Every
    class is tested, so the fall must be of `least_evidence` standard errors.
    """
    rows = rows[labels[rows] >= 0]
    rows = rows[order_samples(np.zeros(len(rows)), labels[rows], "balanced")[:most_images]]
    batches = (torch.from_numpy(pixels[ids]) for ids in chunks(rows, 64))
    small = torch.cat([resized(batch, side) for batch in batches])
    classes = torch.from_numpy(labels[rows])

    def finds_its_class(queries: Tensor) -> Tensor:
        distances = torch.cdist(queries.flatten(1), small.flatten(1)).fill_diagonal_(torch.inf)
        return classes[distances.argmin(1)] == classes

    plain, changed = finds_its_class(small), finds_its_class(change(small))
    hits, kept, moved = (
        classes.bincount(marks.float()) for marks in (plain, changed, plain != changed)
    )
    beyond_chance = hits - kept > least_evidence * moved.sqrt()  # McNemar's test
    return next(iter((beyond_chance & (kept < hits / 2)).nonzero()[:, 0].tolist()), None)


def class_swapped_by_mirroring(
    before: Tensor, after: Tensor, labels: Tensor, doubted: Tensor, luck: float = 0.02
) -> int | None:
    """A `doubted` class, if any, that differs from another mostly in what mirroring reverses.

    It takes centred features of images and their mirrored copies. In their differences, colour and
    background cancel, so a few labels show a direction that no head could learn from them.
    """
    members = one_hot(labels, len(doubted)).T.float()
    reversed_gap, reversed_error = _squared_gaps(before - after, members)
    kept_gap, kept_error = _squared_gaps(before + after, members)
    is_sure = torch.special.ndtr(-reversed_gap / reversed_error) < luck / len(doubted)
    swapped = is_sure & (reversed_gap > kept_gap - kept_error)
    return next(iter((doubted & swapped.any(1)).nonzero()[:, 0].tolist()), None)


def _squared_gaps(features: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """Between the means of each two classes, and their standard errors were all the means zero.

    No image is paired with itself, which would add its noise (Chen and Qin 2010). A class of under
    two images gets NaN, and so passes no test.
    """
    products, sizes = (features @ features.T).fill_diagonal_(0), members.sum(1)
    pairs = sizes.outer(sizes) - sizes.diag()
    means = members @ products @ members.T / pairs
    variances = members @ products.square() @ members.T / pairs.square()
    own, own_variance = (it.diag()[:, None] + it.diag() for it in (means, variances))
    return own - 2 * means, (2 * own_variance + 4 * variances).sqrt()
