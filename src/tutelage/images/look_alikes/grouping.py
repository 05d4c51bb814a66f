"""Joins what the pixels, the features and the manifest say into groups."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch

from tutelage._runtime.cached_files import cached
from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder
from tutelage._runtime.progress import say
from tutelage._runtime.rows import Rows
from tutelage.data.groups import (
    connected,
    copy_groups,
    first_of_each,
    in_random_order,
    pairs_within,
)
from tutelage.images.image_set import ImageSet
from tutelage.images.look_alikes.near_copies import find_near_copies
from tutelage.images.look_alikes.same_thing import find_same_things
from tutelage.images.look_alikes.search import class_spreads
from tutelage.teacher.fit import standardised

VERSION = 2
"""Part of the key of cached groups."""
FEWEST_IMAGES = 4
NARROWEST_FEATURES = 32
"""A few numbers, such as a classifier's logits, do not tell one thing from another."""


class Groups(NamedTuple):
    """Each has a number for every image."""

    near_copies: np.ndarray
    """Across the splits."""
    look_alikes: np.ndarray
    """Within each given split: near-copies, shots of one thing, and the manifest's groups."""


def group_images(images: ImageSet, features: Rows | None) -> Groups:
    features = features if features and features.shape[1] >= NARROWEST_FEATURES else None
    side = min(images.views)
    key = digest(VERSION, images.fingerprint, side, features and features.key)

    def make(file: Path) -> None:
        say("Looking for near-copies and shots of one thing")
        file.write_bytes(safetensors.numpy.save(_group(images, side, features)._asdict()))

    file = cached(cache_folder() / "groups" / f"{key.hex()}.safetensors", make)
    return Groups(**safetensors.numpy.load(file.read_bytes()))


def _group(images: ImageSet, side: int, raw_features: Rows | None) -> Groups:
    splits, exact = images.given_splits, copy_groups(images.digests)
    train = torch.from_numpy(np.flatnonzero(is_train := splits == "train"))
    features = standardised(raw_features, train.numpy()) if raw_features else None
    copies = [pairs_within(exact)]
    alike = [
        pairs_within(np.char.add(splits, exact.astype(str))),
        pairs_within(images.given_groups),
    ]
    # One of each exact copy, in an order that does not depend on the files' names.
    distinct = np.unique(exact, return_index=True)[1]
    if len(distinct) >= FEWEST_IMAGES:
        found = find_near_copies(images.views[side], distinct, train, images.labels, features)
        copies.append(found.certain)
        alike += found
    if features is not None:
        spreads = class_spreads(features, train, images.labels)
        # One image stands for all its near-copies, so that a burst does not fill a neighbourhood.
        so_far = connected(len(exact), _within_splits(alike, splits))
        distinct = first_of_each(exact.argsort(kind="stable"), so_far)
        sizes = np.bincount(so_far)[so_far]
        # Held-out images are judged among the training images, but take no part in their groups.
        for rows, own in ((distinct[is_train[distinct]], is_train), (distinct, ~is_train)):
            if own.any() and len(rows) >= FEWEST_IMAGES:
                alike.append(find_same_things(features, rows, own, images.labels, spreads, sizes))
    return Groups(
        connected(len(exact), np.concatenate(copies)),
        in_random_order(connected(len(exact), _within_splits(alike, splits)), images.digests),
    )


def _within_splits(lists: list[np.ndarray], splits: np.ndarray) -> np.ndarray:
    pairs = np.concatenate(lists)
    return pairs[splits[pairs[:, 0]] == splits[pairs[:, 1]]]
