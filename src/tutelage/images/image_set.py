"""From a source's entries to the checked, decoded and split images that a run works on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage.config.settings import Settings
from tutelage.data.entry import Entry
from tutelage.data.sources import list_images, read_source
from tutelage.data.splits import copy_groups, hold_out
from tutelage.errors import UserError
from tutelage.images.store import Pixels, build_store

MOST_CLASSES = 25_000


@dataclass(frozen=True)
class Dataset:
    """Every readable image of every split. An image's row is its place in `entries`."""

    entries: list[Entry]
    classes: list[str]
    labels: np.ndarray
    digests: list[bytes]
    views: dict[int, Pixels]
    train: np.ndarray
    """The rows to train on, labelled or not."""
    val: np.ndarray
    test: np.ndarray
    skipped: dict[str, str]
    """Why each unreadable file was."""
    duplicates: dict[str, str]
    """For each image that a later split also holds, the path of its twin there."""

    @property
    def held_out_name(self) -> str:
        return "test" if len(self.test) else "val"

    @property
    def held_out(self) -> np.ndarray:
        return self.test if len(self.test) else self.val

    @cached_property
    def fingerprint(self) -> bytes:
        rows = (self.labels, self.train, self.val, self.test)
        given = np.array([entry.difficulty for entry in self.entries], float)
        return digest(b"".join(self.digests), self.classes, *rows, given)

    def counts(self) -> dict[str, int]:
        unlabeled = int((self.labels[self.train] < 0).sum())
        return {
            "train": len(self.train) - unlabeled,
            "val": len(self.val),
            "test": len(self.test),
            "unlabeled": unlabeled,
            "skipped": len(self.skipped),
            "duplicates": len(self.duplicates),
        }


def list_entries(settings: Settings, with_difficulty: bool) -> list[Entry]:
    """Read the sources and check their classes, before any image is decoded."""
    if settings.data is None:
        raise UserError("no DATA: give a folder, a manifest or a data set's name, such as demo")
    root = Path(settings.root) if settings.root else None
    entries = read_source(settings.data, root, with_difficulty=with_difficulty)
    if settings.test:
        tests = read_source(settings.test, root)
        tests = [entry for entry in tests if entry.split == "test"] or tests
        entries = [entry for entry in entries if entry.split != "test"]
        entries += [replace(entry, split="test") for entry in tests]
    if settings.unlabeled:
        files = [str(path.absolute()) for path in list_images([Path(settings.unlabeled)])]
        if not files:
            raise UserError(f"--unlabeled {settings.unlabeled} holds no images")
        listed = {entry.file for entry in entries}
        entries += [Entry(file, file) for file in files if file not in listed]
    _classes(entries, [entry for entry in entries if entry.split == "train"])
    return entries


def load_dataset(
    entries: list[Entry], sides: Iterable[int], val_share: float | None, world: World
) -> Dataset:
    store = build_store([entry.file for entry in entries], sides, world)
    skipped = {entries[row].path: why for row, why in store.unreadable.items()}
    _tell("unreadable and skipped", [f"{path}: {why}" for path, why in skipped.items()])
    listed, entries = entries, [e for row, e in enumerate(entries) if row not in store.unreadable]

    twins = _twins_in_later_splits(entries, store.digests)
    duplicates = {entries[row].path: entries[twin].path for row, twin in twins.items()}
    _tell(
        "identical to one in another split, and left out of training",
        [f"{path} = {twin}" for path, twin in duplicates.items()],
    )
    splits = np.array([entry.split for entry in entries], "U5")
    trains = splits == "train"
    trains[list(twins)] = False
    classes = _classes(listed, [entries[row] for row in np.flatnonzero(trains)])
    number = {name: index for index, name in enumerate(classes)}
    labels = np.array([number.get(entry.label, -1) for entry in entries])

    if not ((splits == "val") & (labels >= 0)).any():
        if val_share == 0 and not ((splits == "test") & (labels >= 0)).any():
            val_share = None  # There would be nothing else to measure on.
        groups = copy_groups(store.digests)
        candidates = np.flatnonzero(trains & (labels >= 0))
        held = candidates[hold_out(labels[candidates], groups[candidates], val_share)]
        for row in np.flatnonzero(np.isin(groups, groups[held])):
            entries[row] = replace(entries[row], split="val")
            splits[row], trains[row] = "val", False
    val, test = (np.flatnonzero((splits == name) & (labels >= 0)) for name in ("val", "test"))
    train = np.flatnonzero(trains)
    return Dataset(
        entries, classes, labels, store.digests, store.views, train, val, test, skipped, duplicates
    )


def _twins_in_later_splits(entries: list[Entry], digests: list[bytes]) -> dict[int, int]:
    twins: dict[int, int] = {}
    later: dict[bytes, int] = {}
    for split in ("test", "val", "train"):
        rows = [row for row, entry in enumerate(entries) if entry.split == split]
        twins |= {row: later[digests[row]] for row in rows if digests[row] in later}
        later = {digests[row]: row for row in rows} | later
    return twins


def _classes(entries: Sequence[Entry], training: Sequence[Entry]) -> list[str]:
    sizes = Counter(entry.label for entry in entries if entry.label)
    if len(sizes) > MOST_CLASSES:
        raise UserError(
            f"there are {len(sizes):,} classes and the limit is {MOST_CLASSES:,}; "
            "check that the labels are class names, not ids of single images"
        )
    if untrained := sorted(sizes.keys() - {entry.label for entry in training}):
        names = ", ".join(map(repr, untrained[:5])) + (" and more" if len(untrained) > 5 else "")
        raise UserError(
            f"no training image for class {names}. Every class needs one that is readable and "
            "not also in another split: add some, or correct or remove the class"
        )
    if len(sizes) < 2:
        found = f"only one class, {next(iter(sizes))!r}" if sizes else "no labels"
        raise UserError(f"the data has {found}; a classifier needs at least two classes")
    return sorted(sizes)


def _tell(problem: str, cases: list[str], most: int = 10) -> None:
    if cases:
        say(f"{len(cases):,} {'image is' if len(cases) == 1 else 'images are'} {problem}:")
        for case in cases[:most]:
            say(f"  {case}")
        if len(cases) > most:
            say(f"  and {len(cases) - most:,} more")
