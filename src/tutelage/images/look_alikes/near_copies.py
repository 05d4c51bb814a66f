"""Pairs of images with the same detail: re-encoded, resized, cropped, turned or relit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.blocks import by_rows
from tutelage.data.groups import connected
from tutelage.images.look_alikes.alignment import LEVELS, aligned_mismatch, detail
from tutelage.images.look_alikes.search import NEIGHBOURS, class_spreads, find_closest
from tutelage.images.store import Pixels

THUMBNAIL_SIDE = LEVELS[-1][0]
CANDIDATES = 8
WORTH_ALIGNING = 0.6
"""A candidate's distance, as a share of that of the farthest neighbour."""
STANDS_OUT = 0.15
"""A near-copy's mismatch, as a share of that of the images that are merely similar."""
OF_ONE_BURST = 0.05
"""The same, as a share of the class's spread. A long burst has nothing to stand out from."""
MOST_HUE_SHIFT = 0.06


class NearCopies(NamedTuple):
    """Each is a (pairs, 2) array of rows."""

    certain: np.ndarray
    bursts: np.ndarray
    """These may also be distinct parts that all look the same."""


@dataclass(frozen=True)
class Thumbnails:
    grey: Tensor
    colours: Tensor
    """(N, 3, 6, 6) bytes."""

    @classmethod
    def of(cls, pixels: Pixels, count: int) -> "Thumbnails":
        side = min(THUMBNAIL_SIDE, pixels[np.arange(1)].shape[1])

        def shrink(rows: Tensor) -> Tensor:
            images = torch.from_numpy(pixels[rows.numpy()]).permute(0, 3, 1, 2)
            small = F.interpolate(images, side, mode="bilinear", antialias=True)
            colours = F.interpolate(small, 6, mode="bilinear", antialias=True)
            return torch.cat([small.float().mean(1).byte().flatten(1), colours.flatten(1)], 1)

        both = by_rows(shrink, count, 2**16)
        return cls(both[:, : side**2].view(-1, side, side), both[:, side**2 :].view(-1, 3, 6, 6))

    def detail(self, rows: Tensor, side: int = THUMBNAIL_SIDE, size: float = 1.0) -> Tensor:
        return detail(self.grey[rows] / 255, side, size).flatten(1)

    def layout(self, rows: Tensor) -> Tensor:
        colours = self.colours[rows].flatten(1).float()
        return colours - colours.mean(1, keepdim=True)

    def hue(self, rows: Tensor) -> Tensor:
        # The offset keeps noise in a dark image from passing for a colour.
        return F.normalize(self.colours[rows].float().mean((2, 3)) + 20, p=1)


def find_near_copies(
    pixels: Pixels, rows: np.ndarray, train: Tensor, labels: np.ndarray, features: Tensor | None
) -> NearCopies:
    """Among `rows`. Cheap descriptions propose the pairs, and aligning each pair decides.

    The classes' spreads are those of the `train` rows.
    """
    count, searched = len(labels), torch.from_numpy(rows)
    small = Thumbnails.of(pixels, count)
    finest = by_rows(lambda some: small.detail(some).half(), count, 2**14)
    outlines = by_rows(lambda some: small.detail(some, 16, 1.2).half(), count, 2**14)
    descriptions = [outlines, by_rows(small.layout, count, 2**14)]
    descriptions += [] if features is None else [features]
    searches = [find_closest(vectors, searched) for vectors in descriptions]
    similar = torch.zeros(count, searches[0].places.shape[1], dtype=torch.long)
    similar[searched] = searched[searches[0].places]
    spreads = class_spreads(finest, train, labels)

    def proposals(rank: int) -> Iterator[Tensor]:
        for closest, spread in zip(searches, rough_spreads, strict=True):
            most = torch.maximum(
                WORTH_ALIGNING * closest.distances[:, -1], 2 * OF_ONE_BURST * spread
            )
            pairs = torch.stack([searched, searched[closest.places[:, rank]]], 1)
            yield pairs[closest.distances[:, rank] <= most]

    rough_spreads = [class_spreads(vectors, train, labels)[searched] for vectors in descriptions]
    certain, bursts, tried = (torch.zeros(0, 2, dtype=torch.long) for _ in range(3))
    for rank in range(min(CANDIDATES, len(rows) - 1)):
        pairs = torch.cat(list(proposals(rank))).sort(1).values.unique(dim=0)
        joined = torch.from_numpy(connected(count, certain.numpy()))
        is_new = ~torch.isin(pairs @ torch.tensor([count, 1]), tried @ torch.tensor([count, 1]))
        same_hue = (small.hue(pairs[:, 0]) - small.hue(pairs[:, 1])).abs().amax(1) < MOST_HUE_SHIFT
        pairs = pairs[is_new & same_hue & (joined[pairs[:, 0]] != joined[pairs[:, 1]])]
        tried = torch.cat([tried, pairs])
        for some in chunks(pairs, 256):
            mismatch = aligned_mismatch(*(small.grey[side] / 255 for side in some.T))
            some, mismatch = some[mismatch < 1], mismatch[mismatch < 1]
            usual = _mismatch_of_similar(finest, some.flatten(), similar).view(-1, 2).amin(1)
            certain = torch.cat([certain, some[mismatch < STANDS_OUT * usual]])
            bursts = torch.cat([bursts, some[mismatch < OF_ONE_BURST * spreads[some].amin(1)]])
    return NearCopies(certain.numpy(), bursts.numpy())


def _mismatch_of_similar(finest: Tensor, rows: Tensor, similar: Tensor) -> Tensor:
    """With the best match among the farther neighbours, since the nearer may all be copies."""
    rivals = similar[rows, min(NEIGHBOURS, similar.shape[1]) // 2 :]
    own = F.normalize(finest[rows].float())
    matches = [(F.normalize(finest[each].float()) * own).sum(1) for each in rivals.T]
    return 1 - torch.stack(matches).amax(0).clamp(min=0)
