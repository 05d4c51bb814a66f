"""Validation splits and folds. Both follow image content, not file names, order or the seed."""

from collections.abc import Sequence

import numpy as np

FOLDS = 5
VAL_SHARE = 0.1
MOST_VAL_IMAGES = 2000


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
