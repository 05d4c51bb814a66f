"""Validation splits and folds. Both follow image content, not file names, order or the seed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage._runtime.digests import digest

FOLDS = 5
VAL_SHARE = 0.1
MOST_VAL_IMAGES = 2000
FEWEST_TO_SPARE_SOME = 20
"""Labels in the median class. With fewer, and a test split to measure on, none is held out."""


@dataclass(frozen=True, eq=False)
class Splits:
    """What each row is used for."""

    names: np.ndarray
    """`train`, `val` or `test`."""
    labels: np.ndarray
    """-1 where there is none."""
    groups: np.ndarray
    """Equal for rows that show one thing, in an order as good as random."""
    twins: np.ndarray
    """The row of a near-copy in a later split, or -1. A row that has one is not trained on."""

    @classmethod
    def all_training(cls, labels: np.ndarray, groups: np.ndarray) -> "Splits":
        return cls(np.full(len(labels), "train"), labels, groups, np.full(len(labels), -1))

    @cached_property
    def train(self) -> np.ndarray:
        """The rows to train on, labelled or not."""
        return np.flatnonzero((self.names == "train") & (self.twins < 0))

    @cached_property
    def val(self) -> np.ndarray:
        return np.flatnonzero((self.names == "val") & (self.labels >= 0))

    @cached_property
    def test(self) -> np.ndarray:
        return np.flatnonzero((self.names == "test") & (self.labels >= 0))

    @property
    def held_out_name(self) -> str:
        return "test" if len(self.test) else "val"

    @property
    def held_out(self) -> np.ndarray:
        return self.test if len(self.test) else self.val

    @cached_property
    def key(self) -> bytes:
        return digest(self.labels, self.groups, self.train, self.val, self.test)


def make_splits(
    given: np.ndarray,
    labels: np.ndarray,
    copies: np.ndarray,
    groups: np.ndarray,
    val_share: float | None,
    distinct: np.ndarray,
) -> Splits:
    """Leave `copies` of later splits out of training, and hold out whole `groups` if need be.

    `distinct` marks one of each set of identical samples.
    """
    splits = Splits(given, labels, groups, _twins_in_later_splits(given, copies))
    candidates = splits.train[labels[splits.train] >= 0]
    if len(splits.val) or not len(candidates):
        return splits
    if val_share == 0 and not len(splits.test):
        val_share = None  # There would be nothing else to measure on.
    marked = hold_out(labels[candidates], groups[candidates], val_share, distinct[candidates])
    # A group may hold images of several classes, and must not take the last of any.
    emptied = ~np.isin(labels[candidates], labels[candidates[~marked]])
    held = np.setdiff1d(groups[candidates[marked]], groups[candidates[emptied]])
    names = np.where(np.isin(groups, held) & (splits.twins < 0), "val", given)
    return Splits(names, labels, groups, splits.twins)


def has_scarce_labels(labels: np.ndarray) -> bool:
    return bool(np.median(np.bincount(labels[labels >= 0], minlength=1)) < FEWEST_TO_SPARE_SOME)


def _twins_in_later_splits(names: np.ndarray, groups: np.ndarray) -> np.ndarray:
    twins, later = np.full(len(names), -1), np.full(groups.max() + 1, -1)
    for split in ("test", "val", "train"):
        rows = np.flatnonzero(names == split)
        twins[rows] = later[groups[rows]]
        first_seen = rows[twins[rows] < 0]
        later[groups[first_seen]] = first_seen
    return twins


def assign_folds(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Stratified folds. A class with too few images, or one group, gets -1: it is not held out."""
    place, group_count, size = _places_in_class(labels, groups, np.ones(len(labels)))
    return np.where((size >= FOLDS) & (group_count > 1), place % FOLDS, -1)


def hold_out(
    labels: np.ndarray, groups: np.ndarray, share: float | None, distinct: np.ndarray
) -> np.ndarray:
    """Mark a share of each class's groups, leaving it enough for the folds."""
    if share is None:
        share = min(VAL_SHARE, max(MOST_VAL_IMAGES, 10 * len(set(labels.tolist()))) / len(labels))
    # A group that is much of its class comes last, as it would take that much from training.
    is_large = 3 * np.bincount(groups, distinct)[groups] > np.bincount(labels, distinct)[labels]
    large = np.isin(groups, groups[is_large])
    place, group_count, size = _places_in_class(
        labels, groups + large * (groups.max() + 1), distinct
    )
    wanted = np.maximum(np.round(share * group_count), share > 0)
    spare = np.maximum(group_count - FOLDS, (size >= FOLDS) & (group_count > 1))
    return place < np.minimum(wanted, spare)


def _places_in_class(
    labels: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's group's place in its class, and that class's groups and summed weights."""
    _, group_of = np.unique(groups, return_inverse=True)
    # A group goes with its commonest label, and of equals with the highest.
    pairs, counts = np.unique(np.stack([group_of, labels]), axis=1, return_counts=True)
    pairs = pairs[:, np.lexsort((pairs[1], counts, pairs[0]))]
    group_label = pairs[1, np.append(np.diff(pairs[0]) > 0, True)]
    group_counts = np.bincount(group_label)
    place = np.empty_like(group_label)
    starts = np.repeat(np.cumsum(group_counts) - group_counts, group_counts)
    place[np.argsort(group_label, kind="stable")] = np.arange(len(place)) - starts
    classes = group_label[group_of]
    return place[group_of], group_counts[classes], np.bincount(classes, weights)[classes]
