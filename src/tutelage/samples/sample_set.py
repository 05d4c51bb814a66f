"""Every readable sample of a command's sources, decoded and checked."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say, say_cases
from tutelage._runtime.ranks import World
from tutelage.curriculum.arrays import strata_of
from tutelage.data.classes import Labelling
from tutelage.data.entry import Entry, are_texts
from tutelage.data.others import OtherSamples
from tutelage.data.overview import say_tags
from tutelage.data.tags import FEWEST_TO_ASK, PLAIN_SHARE, SLIPS_SHARE, merged, unclear, with_tags
from tutelage.errors import UserError
from tutelage.images.colour import Decoding
from tutelage.images.store import Pixels
from tutelage.samples.store import store_of

SAMPLE = 64
MOST_ALIKE = 0.9


class Parent(NamedTuple):
    """The run whose next version is made of these images."""

    uses: np.ndarray
    """The split that each image was in, or an empty name for a new one."""
    lineage: Any
    """All that it and its ancestors used, to be handed on."""
    weights: bytes
    """A digest of its student."""


@dataclass(frozen=True)
class SampleSet:
    """A sample's row is its place in `entries`."""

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
    others: OtherSamples | None = None
    parent: Parent | None = None
    tags: np.ndarray | None = None
    """With several labels an image: 1 or 0 for each tag, or -1. `labels` then holds strata."""

    @property
    def is_text(self) -> bool:
        return are_texts(self.entries)

    @property
    def targets(self) -> np.ndarray:
        return self.labels if self.tags is None else self.tags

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
        given = (self.targets, self.given_splits, self.given_difficulty, self.given_groups)
        return digest(b"".join(self.digests), self.classes, *given, self.trusted)


def load_samples(
    listed: list[Entry],
    sides: Iterable[int],
    world: World,
    decoding: Decoding | None = None,
    names: Collection[str] = (),
    multi_label: bool | None = False,
) -> SampleSet:
    """If `multi_label` is None, it depends on how many samples are filed under several labels."""
    store = store_of(listed, sides := list(sides), world, decoding)
    skipped = {listed[row].path: why for row, why in store.unreadable.items()}
    say_cases("unreadable and skipped", [f"{path}: {why}" for path, why in skipped.items()])
    entries = [entry for row, entry in enumerate(listed) if row not in store.unreadable]
    if not are_texts(entries):
        _require_variety(store.views[min(store.views)], len(entries))
    labelling, tags = Labelling(listed, names, bool(multi_label)), None
    labels = np.array([labelling.number(entry) for entry in entries])
    conflicts = {} if multi_label else _conflicts(entries, labelling, labels, store.digests)
    if multi_label or _are_meant(conflicts, entries, store.digests, multi_label):
        digest_of = dict(zip((entry.path for entry in entries), store.digests, strict=True))
        entries = entries if multi_label else with_tags(entries, names)
        entries = merged(entries, (digest_of[entry.path] for entry in entries))
        if len(entries) < len(store.digests):
            say(f"{len(store.digests) - len(entries):,} exact copies are merged, with their tags.")
            if not multi_label:
                say_tags(entries)
            store = store_of(entries, sides, world, store.decoding)
        labelling, conflicts = Labelling(entries, names, tagged=True), {}
        tags = labelling.marks(entries)
        labels = strata_of(tags, [entry.split != "test" for entry in entries])
    labelling.say_oddities()
    # A held-out split stays as it was given.
    labels[[row for row in conflicts if entries[row].split == "train"]] = -1
    return SampleSet(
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
        tags=tags,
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
    return conflicts


def _are_meant(
    conflicts: dict[int, list[str]], entries: list[Entry], digests: list[bytes], asked: bool | None
) -> bool:
    """Whether the conflicts are too many for slips, so that this is multi-label data."""
    cases = [f"{entries[row].path}: {', '.join(names)}" for row, names in conflicts.items()]
    count, images = len({digests[row] for row in conflicts}), len(set(digests))
    finding = f"{count:,} of {images:,} images have several labels, such as {[*cases, ''][0]}"
    if count > PLAIN_SHARE * images:
        if asked is None:
            return True
        raise UserError(
            f"this is multi-label data: {finding}. Train on it with --multi-label, or make a pair "
            "of classes a class by joining them with _"
        )
    if asked is None and count >= FEWEST_TO_ASK and count > SLIPS_SHARE * images:
        raise unclear(finding, "These are slips, to be taken as unlabelled")
    say_cases("in conflict, with several labels, and taken as unlabelled in training", cases)
    return False
