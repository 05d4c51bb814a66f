"""From labels as they were typed to classes."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import numpy as np

from tutelage._runtime.progress import say, some_names
from tutelage.data.entry import Entry
from tutelage.data.splits import FOLDS
from tutelage.errors import UserError

MOST_CLASSES = 25_000
LONGEST_SYMBOL = 2
"""In names this short, case tells classes apart: `A` and `a`."""
NO_TAG = "[]"
"""The label of an image that is known to have none of the tags."""


def joined(tags: Iterable[str]) -> str:
    return "|".join(sorted(set(tags), key=class_order)) or NO_TAG


def label_text(label: np.ndarray, classes: Sequence[str]) -> str:
    """For a class's number or a row of marks."""
    if label.min() < 0:
        return ""
    return (
        joined(classes[at] for at in label.nonzero()[0].tolist())
        if label.ndim
        else classes[int(label)]
    )


def of_folders(entries: Iterable[Entry]) -> set[str]:
    return {e.label for e in entries if f"{os.sep}{e.label}{os.sep}" in e.path}


class Labelling:
    """Spellings that differ only in case, width, spaces or invisible characters are one class.

    A label that lists several classes is none, unless the labels are `tagged`.
    """

    def __init__(
        self, entries: Iterable[Entry], names: Collection[str] = (), tagged: bool = False
    ) -> None:
        """`names` are classes even if no image has their label."""
        entries, self.tagged = list(entries), tagged
        labels = [entry.label for entry in entries if entry.label]
        typed = Counter(chain.from_iterable(map(self.tags_in, labels)) if tagged else labels)
        typed.update(dict.fromkeys(names, 0))
        self.spellings: dict[str, list[str]] = defaultdict(list)
        for label in sorted(typed, key=lambda label: (-typed[label], label)):
            self.spellings[plain_label(label)].append(label)
        self.spellings.pop("", None)
        self.sizes = {
            plain: sum(map(typed.__getitem__, own)) for plain, own in self.spellings.items()
        }
        declared = {*map(plain_label, {*of_folders(entries), *names})}
        self.several = set() if tagged else _lists_of_classes(self.sizes, declared)
        single = [own for plain, own in self.spellings.items() if plain not in self.several]
        if len(single) > MOST_CLASSES:
            raise UserError(
                f"there are {len(single):,} classes and the limit is {MOST_CLASSES:,}; "
                "check that the labels are class names, not ids of single images"
            )
        self.classes = sorted((own[0] for own in single), key=class_order)
        number = {name: place for place, name in enumerate(self.classes)}
        self._numbers = {label: number[own[0]] for own in single for label in own}
        self.named = {self._numbers[name]: name for name in names if name in self._numbers}

    def number(self, entry: Entry) -> int:
        return self._numbers.get(entry.label, -1)

    @staticmethod
    def tags_in(label: str) -> list[str]:
        return [] if label == NO_TAG else [it for tag in label.split("|") if (it := tag.strip())]

    @staticmethod
    def lists_among(entries: Sequence[Entry]) -> set[str]:
        sizes = Counter(plain_label(entry.label) for entry in entries if entry.label)
        return _lists_of_classes(sizes, {*map(plain_label, of_folders(entries))})

    def numbers(self, label: str) -> list[int]:
        """Of the one class or the tags in a label."""
        names = [label] if label in self._numbers or not self.tagged else self.tags_in(label)
        return sorted({self._numbers[name] for name in names if name in self._numbers})

    def marks(self, entries: Sequence[Entry]) -> np.ndarray:
        """1 or 0 for each entry and tag, and -1 for an unlabelled entry."""
        marks = np.zeros((len(entries), len(self.classes)), np.int8)
        for row, entry in zip(marks, entries, strict=True):
            row[self.numbers(entry.label)] = 1
            row -= not entry.label
        return marks

    def lists_several(self, entry: Entry) -> bool:
        return bool(self.several) and plain_label(entry.label) in self.several

    def say_oddities(self) -> None:
        if merged := [own for own in self.spellings.values() if len(own) > 1]:
            shown = "; ".join(" = ".join(map(repr, own[:4])) for own in merged[:3])
            say(f"Read as one class each, in {len(merged):,} cases: {shown}")
        alike = defaultdict(list)
        for name in self.classes:
            if len(name) > LONGEST_SYMBOL and not re.fullmatch(r"[\d.,-]+", name):
                alike[re.sub(r"[\s_.-]|e?s$|e$", "", plain_label(name))].append(name)
        if pairs := [" and ".join(map(repr, own)) for own in alike.values() if len(own) > 1]:
            say(f"These classes are named alike, and are kept apart: {'; '.join(pairs[:5])}")
        strays = [name for name in self.classes if self.sizes[plain_label(name)] == 1]
        if 0 < len(strays) < len(self.classes) / 2:
            say(f"These classes have one image each, and may be slips: {some_names(strays)}")


def require_training_images(classes: Sequence[str], numbers: Iterable[int]) -> None:
    trained = set(numbers)
    if untrained := [name for number, name in enumerate(classes) if number not in trained]:
        raise UserError(
            f"no training image for class {some_names(untrained)}. Every class needs one that is "
            "readable and not also in another split: add some, or correct or remove the class"
        )
    if len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else "no labels"
        raise UserError(
            f"the data has {found}; a classifier needs at least two classes. "
            "To train from their names alone, give --classes"
        )


def class_order(name: str) -> tuple[str, str]:
    """Alphabetical, but whole numbers go by their value, so that output 2 is class 2."""
    return re.sub(r"(?<![0-9])(?<![0-9]\.)[0-9]+", lambda it: it[0].zfill(20), name), name


def plain_label(label: str) -> str:
    # A joiner is invisible too, but spells words in Persian and builds emoji.
    visible = " ".join(re.sub("[\u200b\u200e\u200f\u2060\ufeff\u00ad]", "", label).split())
    is_symbol = len(visible) <= LONGEST_SYMBOL
    return visible if is_symbol else unicodedata.normalize("NFKC", visible).casefold()


def _lists_of_classes(sizes: dict[str, int], declared: set[str]) -> set[str]:
    """The labels such as `cat|truck`, beside `cat` and `truck`.

    `apple juice` is a class, even beside `apple` and `juice`, unless it is a rare slip or the
    words combine freely, with one coming first here and later there. A `declared` one always is.
    """
    lists, spaced = set(), {}
    for label in sizes:
        for separator in (r"\s*[,;|]\s*", r"\s*[+&]\s*", r"\s+"):
            words = re.split(separator, label.strip("[]"))
            parts = [plain_label(word.strip("'\"")) for word in words]
            if len(parts) > 1 and all(part in sizes for part in parts):
                if re.search("[,;|]", label):
                    lists.add(label)
                elif label not in declared:
                    spaced[label] = parts
    later = {part for parts in spaced.values() for part in parts[1:]}
    combine_freely = any(parts[0] in later for parts in spaced.values())
    return lists | {
        label
        for label, parts in spaced.items()
        if combine_freely or sizes[label] < min(FOLDS, *(sizes[part] / 2 for part in parts))
    }
