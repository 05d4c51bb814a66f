"""Joins what the pixels, the features and the manifest say into groups."""

from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from tutelage._runtime.blocks import by_rows
from tutelage._runtime.cached_files import cached
from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder
from tutelage._runtime.progress import say
from tutelage._runtime.rows import Rows
from tutelage.data.groups import (
    Groups,
    connected,
    copy_groups,
    first_of_each,
    in_random_order,
    pairs_within,
)
from tutelage.images.look_alikes import palette
from tutelage.images.look_alikes.near_copies import FEWEST_IMAGES, find_near_copies, shrunk
from tutelage.images.look_alikes.same_thing import find_same_things
from tutelage.images.look_alikes.spreads import class_spreads
from tutelage.samples.sample_set import SampleSet
from tutelage.teacher.head_inputs import condensed, standardised
from tutelage.text.near_copies import near_copy_pairs

VERSION = 6
"""Part of the key of cached groups."""
NARROWEST_FEATURES = 32
"""A few numbers, such as a classifier's logits, do not tell one thing from another."""
DIRECTIONS_OF_A_STUDENT = 96
"""Its lesser directions change from shot to shot. Without them, it groups as a teacher does."""


def group_samples(samples: SampleSet, features: Rows | None, by_student: bool = False) -> Groups:
    if samples.is_text:
        return _group_texts(samples)
    features = features if features and features.shape[1] >= NARROWEST_FEATURES else None
    side = min(samples.views)
    key = digest(VERSION, samples.fingerprint, side, features and features.key, by_student)

    def make(file: Path) -> None:
        say("Looking for near-copies, and for several photos of the same thing")
        file.write_bytes(
            safetensors.numpy.save(_group(samples, side, features, by_student)._asdict())
        )

    file = cached(cache_folder() / "groups" / f"{key.hex()}.safetensors", make)
    return Groups(**safetensors.numpy.load(file.read_bytes()))


def _group_texts(texts: SampleSet) -> Groups:
    exact, pairs = (
        copy_groups(texts.digests),
        near_copy_pairs(it.text or "" for it in texts.entries),
    )
    copies, near, certain = _by_copies(texts, exact, pairs)
    return Groups(exact, copies, np.stack([_joined(texts, *lists) for lists in (near, certain)]))


def _by_copies(
    samples: SampleSet, exact: np.ndarray, near_pairs: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """The groups of near-copies. Then the pairs to keep together, with those and without."""
    splits = samples.given_splits
    copies = connected(len(exact), np.concatenate([pairs_within(exact), near_pairs]))
    certain = [_in_each_split(splits, exact), pairs_within(samples.given_groups)]
    return copies, [*certain, _in_each_split(splits, copies)], certain


def _joined(samples: SampleSet, *lists: np.ndarray) -> np.ndarray:
    pairs, splits = np.concatenate(lists), samples.given_splits
    within = pairs[splits[pairs[:, 0]] == splits[pairs[:, 1]]]
    return in_random_order(connected(len(splits), within), samples.digests)


def _in_each_split(splits: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return pairs_within(np.char.add(splits, groups.astype(str)))


def _group(samples: SampleSet, side: int, raw_features: Rows | None, by_student: bool) -> Groups:
    splits, labels, exact = samples.given_splits, samples.labels, copy_groups(samples.digests)
    pixels, train = samples.views[side], np.flatnonzero(splits == "train")
    features = standardised(raw_features, train) if raw_features else None
    if by_student and features is not None:
        features = condensed([features], train, DIRECTIONS_OF_A_STUDENT)

    joined = partial(_joined, samples)
    # One of each exact copy, in an order that does not depend on the files' names.
    distinct = np.unique(exact, return_index=True)[1]
    found = find_near_copies(pixels, distinct, train, labels, features)
    copies, near, certain = _by_copies(samples, exact, found.copies)
    alike = [*near, found.variants]
    if features is not None:
        spreads = class_spreads(features, torch.from_numpy(train), labels)
        colours = by_rows(
            lambda some: palette.palettes(shrunk(pixels, some, palette.SIDE)), len(exact), 2**16
        )
        # One image stands for all its near-copies, so that a burst does not fill a neighbourhood.
        so_far, is_train = joined(*alike), splits == "train"
        distinct = first_of_each(exact.argsort(kind="stable"), so_far)
        sizes = np.bincount(so_far)[so_far]
        # Held-out images are judged among the training images, but take no part in their groups.
        for rows, own in ((distinct[is_train[distinct]], is_train), (distinct, ~is_train)):
            if own.any() and len(rows) >= FEWEST_IMAGES:
                alike.append(find_same_things(features, colours, rows, own, labels, spreads, sizes))
    return Groups(exact, copies, np.stack([joined(*lists) for lists in (alike, near, certain)]))
