"""Every readable image of a command's sources, decoded and checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say_cases
from tutelage._runtime.ranks import World
from tutelage.data.catalogue import class_names
from tutelage.data.entry import Entry
from tutelage.images.store import Pixels, build_store


@dataclass(frozen=True)
class ImageSet:
    """An image's row is its place in `entries`."""

    entries: list[Entry]
    classes: list[str]
    labels: np.ndarray
    digests: list[bytes]
    """Equal for images with equal pixels."""
    views: dict[int, Pixels]
    """By side."""
    skipped: dict[str, str]
    """Why each unreadable file was."""
    listed: list[Entry]
    """The entries, and those that were skipped."""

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
    def fingerprint(self) -> bytes:
        """Of all that the sources say, apart from where the files are."""
        given = (self.labels, self.given_splits, self.given_difficulty, self.given_groups)
        return digest(b"".join(self.digests), self.classes, *given)


def load_images(listed: list[Entry], sides: Iterable[int], world: World) -> ImageSet:
    store = build_store([entry.file for entry in listed], sides, world)
    skipped = {listed[row].path: why for row, why in store.unreadable.items()}
    say_cases("unreadable and skipped", [f"{path}: {why}" for path, why in skipped.items()])
    entries = [entry for row, entry in enumerate(listed) if row not in store.unreadable]
    classes = class_names(listed, [entry for entry in entries if entry.split == "train"])
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number.get(entry.label, -1) for entry in entries])
    return ImageSet(entries, classes, labels, store.digests, store.views, skipped, listed)
