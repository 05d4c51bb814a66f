"""Whether mirroring or turning an image may change its class, as for digits, letters and arrows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage.curriculum.ordering import order_samples
from tutelage.images.augment import resized
from tutelage.images.store import Pixels


def changes_class(
    pixels: Pixels,
    rows: np.ndarray,
    labels: np.ndarray,
    change: Callable[[Tensor], Tensor] = lambda images: images.flip(3),
    most_images: int = 2000,
    side: int = 12,
) -> bool:
    """Whether the change halves how often some class's images have a nearest neighbour in it.

    Thumbnails of this `side` keep an outline, to whose direction a network may be blind.
    """
    rows = rows[labels[rows] >= 0]
    rows = rows[order_samples(np.zeros(len(rows)), labels[rows], "balanced")[:most_images]]
    batches = (torch.from_numpy(pixels[ids]) for ids in chunks(rows, 64))
    small = torch.cat([resized(batch, side) for batch in batches])
    classes = torch.from_numpy(labels[rows])

    def finds_its_class(queries: Tensor) -> Tensor:
        distances = torch.cdist(queries.flatten(1), small.flatten(1)).fill_diagonal_(torch.inf)
        return classes[distances.argmin(1)] == classes

    return halves_a_class(classes, finds_its_class(small), finds_its_class(change(small)))


def halves_a_class(
    classes: Tensor, before: Tensor, after: Tensor, least_evidence: float = 3
) -> bool:
    """From which images were recognised. Every class is tested, so the fall must be of
    `least_evidence` standard errors."""
    hits, kept, changed = (
        classes.bincount(marks.float()) for marks in (before, after, before != after)
    )
    beyond_chance = hits - kept > least_evidence * changed.sqrt()  # McNemar's test
    return bool((beyond_chance & (kept < hits / 2)).any())
