"""Whether mirroring or turning an image may change its class, as for digits, letters and arrows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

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
