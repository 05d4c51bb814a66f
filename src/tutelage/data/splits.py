"""Validation splits and folds. Both follow image content, not file names, order or the seed."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tutelage._runtime.digests import digest
from tutelage.curriculum.arrays import strata_of
from tutelage.data.groups import Groups, connected, first_of_each, pairs_within
from tutelage.data.hold_out import FOLDS, hold_out, loosened, usual_share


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
    """For a training row, an identical held-out row, or -1. A row that has one is left out."""
    origins: np.ndarray | None = None
    """Equal for near-copies in any splits, and for the parts of a group that had to be parted."""
    tags: np.ndarray | None = None
    """With several labels a sample: 1 or 0 for each tag, or -1. `labels` then holds strata."""

    @classmethod
    def all_training(cls, labels: np.ndarray, groups: np.ndarray) -> "Splits":
        names, twins = np.full(len(labels), "train"), np.full(len(labels), -1)
        tags = labels if labels.ndim == 2 else None
        return cls(names, strata_of(labels), groups, twins, tags=tags)

    @property
    def targets(self) -> np.ndarray:
        """What is to be learnt: the labels, or the tags."""
        return self.labels if self.tags is None else self.tags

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
    def unlabelled_share(self) -> float:
        """Of the rows to train on."""
        return float((self.labels[self.train] < 0).mean())

    @cached_property
    def seen_as(self) -> np.ndarray:
        """For each held-out row, a training row that gives its answer away, or -1."""
        if self.origins is None:
            return np.full(len(self.names), -1)
        return np.where(self.names == "train", -1, _one_of(self.train, self.origins))

    def fair(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that a figure counts. A class with no unseen row keeps all its rows."""
        is_unseen, labels = self.seen_as[rows] < 0, self.labels[rows]
        return rows[is_unseen | ~np.isin(labels, labels[is_unseen])]

    @cached_property
    def held_out_name(self) -> str:
        """The test split, unless it is mostly copies and the validation split can show more."""
        val, test = (int((self.seen_as[rows] < 0).sum()) for rows in (self.val, self.test))
        is_spoilt = 2 * test < len(self.test) and test < val
        return "test" if len(self.test) and not is_spoilt else "val"

    @property
    def held_out_with_copies(self) -> np.ndarray:
        return self.test if self.held_out_name == "test" else self.val

    @cached_property
    def held_out(self) -> np.ndarray:
        """The rows that the headline is measured on."""
        return self.fair(self.held_out_with_copies)

    @cached_property
    def key(self) -> bytes:
        return digest(self.targets, self.groups, self.train, self.val, self.test)


def make_splits(
    given: np.ndarray,
    labels: np.ndarray,
    found: Groups,
    val_share: float | None,
    earlier: np.ndarray | None = None,
    most_to_hold_out: float = 1 / 3,
) -> Splits:
    """Hold out whole groups if need be. Only identical copies of held-out rows leave training.

    A group with over `most_to_hold_out` of a class would cost training too much, and is parted.
    A row keeps the split that it had in an `earlier` run, and a new one follows its group.
    """
    is_given = given == "train"
    twins = np.where(is_given, _one_of(np.flatnonzero(~is_given), found.identical), -1)
    splits = Splits(given, labels, found.levels[0], twins)
    candidates = splits.train[labels[splits.train] >= 0]
    if val_share == 0 and not len(splits.test):
        val_share = None  # There would be nothing else to measure on.
    holds_out = not len(splits.val) and val_share != 0
    distinct = np.zeros(len(labels), bool)
    for rows in (candidates, splits.train[labels[splits.train] < 0], np.flatnonzero(~is_given)):
        distinct[first_of_each(rows, found.identical)] = True
    loosen = partial(loosened, found.levels, labels, given, distinct)
    groups = loosen(most_to_hold_out) if holds_out else loosen()
    earlier = np.full(len(given), "") if earlier is None else earlier
    is_trained, is_val = (np.isin(groups, groups[earlier == it]) for it in ("train", "val"))
    held = is_given & ((earlier == "val") | (is_val & ~is_trained))
    if holds_out and len(new := candidates[~(is_trained | is_val)[candidates]]):
        share = usual_share(labels[candidates]) if val_share is None else val_share
        marked = hold_out(labels[new], groups[new], share, distinct[new], most_to_hold_out)
        held |= np.isin(groups, groups[new[marked]])
    names = np.where(held & (twins < 0), "val", given)
    return Splits(names, labels, groups, twins, _origins(found, groups, is_given))


def _origins(found: Groups, groups: np.ndarray, is_train: np.ndarray) -> np.ndarray:
    whole = pairs_within(found.levels[0])
    firsts = whole[groups[whole[:, 0]] != groups[whole[:, 1]], 0]
    parted = whole[np.isin(whole[:, 0], firsts) & is_train[whole[:, 0]]]
    return connected(len(groups), np.concatenate([pairs_within(found.near_copies), parted]))


def _one_of(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For every row, the first of `rows` in its group, or -1."""
    firsts, chosen = np.full(groups.max() + 1, -1), first_of_each(rows, groups)
    firsts[groups[chosen]] = chosen
    return firsts[groups]


def has_scarce_labels(labels: np.ndarray, fewest: int = 20) -> bool:
    """With under `fewest` in the median class, each label that is held out is missed."""
    return bool(np.median(np.bincount(labels[labels >= 0], minlength=1)) < fewest)


def assign_folds(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Stratified folds. A class with too few images, or one group, gets -1: it is not held out."""
    place, group_count, size = places_in_class(labels, groups, np.ones(len(labels)))
    return np.where((size >= FOLDS) & (group_count > 1), place % FOLDS, -1)


def places_in_class(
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
