"""Every readable image of a command's sources, decoded and checked."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say_cases
from tutelage._runtime.ranks import World
from tutelage.data.classes import Labelling
from tutelage.data.entry import Entry
from tutelage.errors import UserError
from tutelage.images.colour import Decoding
from tutelage.images.others import OtherImages
from tutelage.images.store import Pixels, build_store

SAMPLE = 64
MOST_ALIKE = 0.9
MOST_CONFLICTS = 0.2


class Parent(NamedTuple):
    """The run whose next version is made of these images."""

    uses: np.ndarray
    """The split that each image was in, or an empty name for a new one."""
    lineage: Any
    """All that it and its ancestors used, to be handed on."""
    weights: bytes
    """A digest of its student."""


@dataclass(frozen=True)
class ImageSet:
    """An image's row is its place in `entries`."""

    entries: list[Entry]
    classes: list[str]
    labels: np.ndarray
    digests: list[bytes]
    """Of the pixels that a model sees, which follow the set's scale."""
    contents: list[bytes]
    """Of each file's own values, whatever its format and the rest of the set."""
    views: dict[int, Pixels]
    """By side."""
    skipped: dict[str, str]
    """Why each unreadable file was."""
    listed: list[Entry]
    """The entries, and those that were skipped."""
    conflicts: dict[int, list[str]]
    """The labels of each row whose image has several."""
    decoding: Decoding
    others: OtherImages | None = None
    parent: Parent | None = None

    @cached_property
    def given_splits(self) -> np.ndarray:
        return np.array([entry.split for entry in self.entries], "U5")

    @cached_property
    def given_difficulty(self) -> np.ndarray:
        """NaN where there is none."""
        return np.array([entry.difficulty for entry in self.entries], float)

    @cached_property
    def given_groups(self) -> np.ndarray:
        """A number for each of the manifest's groups in each split, and for each row in none."""
        numbers: dict[object, int] = {}
        keys = ((e.split, e.group) if e.group else row for row, e in enumerate(self.entries))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    @cached_property
    def trusted(self) -> list[int]:
        """The rows whose labels the user has corrected or confirmed."""
        return [row for row, entry in enumerate(self.entries) if entry.corrected and entry.label]

    @property
    def labelled_digests(self) -> set[bytes]:
        return {self.digests[row] for row in np.flatnonzero(self.labels >= 0)}

    @cached_property
    def fingerprint(self) -> bytes:
        """Of all that the sources say, apart from where the files are."""
        given = (self.labels, self.given_splits, self.given_difficulty, self.given_groups)
        return digest(b"".join(self.digests), self.classes, *given, self.trusted)


def load_images(
    listed: list[Entry],
    sides: Iterable[int],
    world: World,
    decoding: Decoding | None = None,
    names: Collection[str] = (),
) -> ImageSet:
    """Unless `decoding` is given, high-depth images are scaled by the training images' range."""
    is_training = np.array([entry.split != "test" for entry in listed])
    store = build_store([entry.file for entry in listed], sides, world, decoding, is_training)
    skipped = {listed[row].path: why for row, why in store.unreadable.items()}
    say_cases("unreadable and skipped", [f"{path}: {why}" for path, why in skipped.items()])
    entries = [entry for row, entry in enumerate(listed) if row not in store.unreadable]
    _require_variety(store.views[min(store.views)], len(entries))
    labelling = Labelling(listed, names)
    labelling.say_oddities()
    labels = np.array([labelling.number(entry) for entry in entries])
    conflicts = _conflicts(entries, labelling, labels, store.digests)
    # A held-out split stays as it was given.
    labels[[row for row in conflicts if entries[row].split == "train"]] = -1
    return ImageSet(
        entries,
        labelling.classes,
        labels,
        store.digests,
        store.contents,
        store.views,
        skipped,
        listed,
        conflicts,
        store.decoding,
    )


def _require_variety(pixels: Pixels, count: int) -> None:
    sample = pixels[np.unique(np.linspace(0, count - 1, SAMPLE).astype(int))].astype(np.int16)
    usual = np.median(sample, 0)
    if len(sample) > 1 and (np.abs(sample - usual).max((1, 2, 3)) <= 2).mean() > MOST_ALIKE:
        cause = "blank" if np.ptp(usual, (0, 1)).max() <= 2 else "all alike"
        raise UserError(
            f"the images are {cause} once decoded, so nothing can be learnt from them. "
            "Open a few to check how they were saved"
        )


def _conflicts(
    entries: list[Entry], labelling: Labelling, labels: np.ndarray, digests: list[bytes]
) -> dict[int, list[str]]:
    """The rows of each image that has several labels within one split, with those labels."""
    given: dict[tuple[bytes, str], dict[int, str]] = defaultdict(dict)
    for entry, label, key in zip(entries, labels.tolist(), digests, strict=True):
        if label >= 0:
            given[key, entry.split][label] = labelling.classes[label]
    conflicts = {}
    for row, (entry, key) in enumerate(zip(entries, digests, strict=True)):
        if labelling.lists_several(entry):
            conflicts[row] = [entry.label]
        elif labels[row] >= 0 and len(given[key, entry.split]) > 1:
            conflicts[row] = sorted(given[key, entry.split].values())
    cases = [f"{entries[row].path}: {', '.join(names)}" for row, names in conflicts.items()]
    if len({digests[row] for row in conflicts}) > MOST_CONFLICTS * len(set(digests)):
        raise UserError(
            f"this is multi-label data: {len(cases):,} rows give an image several labels, such as "
            f"{cases[0]}. An image takes one. To make a pair of classes a class, join them with _"
        )
    say_cases("in conflict, with several labels, and taken as unlabelled in training", cases)
    return conflicts
