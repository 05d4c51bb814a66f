"""Validation splits and folds. Both follow image content, not file names, order or the seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage._runtime.digests import digest

FOLDS = 5
VAL_SHARE = 0.1
MOST_VAL_IMAGES = 2000


@dataclass(frozen=True, eq=False)
class Splits:
    """What each row is used for."""

    names: np.ndarray
    """`train`, `val` or `test`."""
    labels: np.ndarray
    """-1 where there is none."""
    groups: np.ndarray
    """Equal for rows that are copies of one another, in an order as good as random."""
    twins: np.ndarray
    """The row of a copy in a later split, or -1. A row that has one is not trained on."""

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
    given: np.ndarray, labels: np.ndarray, groups: np.ndarray, val_share: float | None
) -> Splits:
    """Leave copies of later splits out of training, and hold out a validation split if none is."""
    splits = Splits(given.copy(), labels, groups, _twins_in_later_splits(given, groups))
    if len(splits.val):
        return splits
    if val_share == 0 and not len(splits.test):
        val_share = None  # There would be nothing else to measure on.
    candidates = splits.train[labels[splits.train] >= 0]
    if not len(candidates):
        return splits
    held = candidates[hold_out(labels[candidates], groups[candidates], val_share)]
    names = np.where(np.isin(groups, groups[held]), "val", given)
    return Splits(names, labels, groups, splits.twins)


def _twins_in_later_splits(names: np.ndarray, groups: np.ndarray) -> np.ndarray:
    twins, later = np.full(len(names), -1), np.full(groups.max() + 1, -1)
    for split in ("test", "val", "train"):
        rows = np.flatnonzero(names == split)
        twins[rows] = later[groups[rows]]
        first_seen = rows[twins[rows] < 0]
        later[groups[first_seen]] = first_seen
    return twins


def copy_groups(digests: Sequence[bytes]) -> np.ndarray:
    """A number for each sample, shared by its identical copies, in an order as good as random."""
    return np.unique(np.array(digests), return_inverse=True)[1]


def assign_folds(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Stratified folds. A class with fewer images than folds gets -1: it is never held out."""
    place, class_size = _places_in_class(labels, groups)
    return np.where(class_size >= FOLDS, place % FOLDS, -1)


def hold_out(labels: np.ndarray, groups: np.ndarray, share: float | None) -> np.ndarray:
    """Mark a share of each class, leaving it enough images for the folds."""
    if share is None:
        share = min(VAL_SHARE, max(MOST_VAL_IMAGES, 10 * len(set(labels.tolist()))) / len(labels))
    place, class_size = _places_in_class(labels, groups)
    wanted = np.maximum(np.round(share * class_size), share > 0)
    spare = np.where(class_size == FOLDS, 1, class_size - FOLDS)
    return place < np.minimum(wanted, spare)


def _places_in_class(labels: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's place among the distinct images of its class, and how many those are."""
    # Copies that were given different labels go with the highest, so that they stay together.
    _, group_of = np.unique(groups, return_inverse=True)
    group_label = np.full(group_of.max() + 1, -1)
    np.maximum.at(group_label, group_of, labels)
    sizes = np.bincount(group_label + 1)
    place = np.empty_like(group_label)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    place[np.argsort(group_label, kind="stable")] = np.arange(len(place)) - starts
    return place[group_of], sizes[group_label + 1][group_of]
