"""The entries of all a command's sources together, and their classes."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from tutelage._nouns import speaks_of_texts
from tutelage._runtime.progress import quiet
from tutelage.data.class_names import read_class_names
from tutelage.data.classes import Labelling, plain_label, require_training_images
from tutelage.data.entry import Entry, are_texts
from tutelage.data.folders import LEVELS
from tutelage.data.listing import absolute
from tutelage.data.overview import say_reading
from tutelage.data.sources import list_unlabelled, open_source
from tutelage.data.tables.manifests import Reading
from tutelage.data.tags import is_plainly_tagged, refuse_unclear_words, with_tags
from tutelage.errors import UserError
from tutelage.settings.settings import Settings

MOST_NAME_PARTS = 3


class Catalogue(NamedTuple):
    entries: list[Entry]
    multi_label: bool | None
    """None while the images themselves may still show it, by lying in several folders."""


def list_entries(settings: Settings, with_difficulty: bool) -> Catalogue:
    """Read the sources and check their classes, before any image is decoded."""
    if settings.data is None:
        raise UserError("no DATA: give a folder, a manifest or a data set's name, such as demo")
    root = Path(settings.root) if settings.root else None
    names = list(read_class_names(settings.classes))
    multi_label = settings.multi_label
    kinds: Any = {"multi_label": multi_label, "text_column": settings.text_column}
    reading = Reading(root, settings.label_column, with_difficulty, names, **kinds)
    source, tests = open_source(settings.data, reading), None
    speaks_of_texts.set(is_text := are_texts(source.entries))
    entries = source.entries
    if settings.test:
        known = {entry.label for entry in entries}.union(names)
        is_level = settings.label_column in LEVELS and Path(settings.test).is_file()
        column = None if is_level else settings.label_column
        of_tests = Reading(root, column, is_test=True, **kinds)
        tests = open_source(settings.test, of_tests, known)
        trained = {entry.path for entry in entries if entry.split != "test"}
        if root and all(entry.path in trained for entry in tests.entries):
            with suppress(UserError), quiet():  # --root may be for the training images alone.
                tests = open_source(settings.test, replace(of_tests, root=None), known)
        if are_texts(tests.entries) != is_text:
            raise UserError(f"--test {settings.test} is not of the same kind as {settings.data}")
        entries = _with_tests(entries, tests.entries, settings.test)
    if settings.unlabeled:
        column = settings.text_column if Path(settings.unlabeled).suffix != ".txt" else None
        if not (more := list_unlabelled(Path(settings.unlabeled), is_text, column)):
            raise UserError(f"--unlabeled {settings.unlabeled} holds no images")
        listed = {entry.path if is_text else entry.file for entry in entries}
        entries = entries + [entry for entry in more if entry.path not in listed]
    entries = without_others(entries, settings.others)
    if multi_label is None and is_plainly_tagged(entries):
        multi_label = True
    elif multi_label is None:
        refuse_unclear_words(entries)
    entries = with_tags(entries, names) if multi_label else entries
    labelling = Labelling(entries, names, bool(multi_label))
    say_reading(source, tests, entries, labelling)
    _refuse_groups_of_classes(entries, settings.data)
    training = {entry.label for entry in entries if entry.split == "train"}
    numbers = chain(labelling.named, *map(labelling.numbers, training))
    require_training_images(labelling.classes, numbers)
    return Catalogue(entries, multi_label)


def without_others(entries: list[Entry], folder: str | Path | None) -> list[Entry]:
    """The folder of --others may lie among the class folders, and is then no class."""
    if folder is None:
        return entries
    others = {it.file for it in list_unlabelled(absolute(Path(folder)), are_texts(entries))}
    if not (kept := [entry for entry in entries if entry.file not in others]):
        raise UserError(f"--others {folder} holds all of the data. Give only what to refuse.")
    return kept


def _with_tests(entries: list[Entry], tests: list[Entry], name: str) -> list[Entry]:
    tests = [entry for entry in tests if entry.split == "test"] or tests
    entries = [entry for entry in entries if entry.split != "test"]
    given = {(entry.path, plain_label(entry.label)) for entry in entries if entry.label}
    labelled = {path for path, _ in given}
    for test in tests:
        if (
            test.label
            and test.path in labelled
            and (test.path, plain_label(test.label)) not in given
        ):
            raise UserError(
                f"--test {name} calls {test.path} {test.label!r}, but that is a training image "
                "with another label. If it means another image of that name, write the folder "
                "in its paths, and give --root a folder that holds both."
            )
    return entries + [replace(entry, split="test") for entry in tests]


def _refuse_groups_of_classes(entries: list[Entry], data: str) -> None:
    groups = defaultdict(list)
    for entry in entries:
        if entry.label and entry.split == "train":
            groups[entry.label].append(entry.group)
    if groups and all(len(own) > 1 and own[0] and len(set(own)) == 1 for own in groups.values()):
        raise UserError(
            f"{data}: the column 'group' has one value for each whole class, so no image could be "
            "held out. It is meant for shots of one thing. If it holds kinds of classes, rename it."
        )


def short_names(entries: Sequence[Entry]) -> dict[str, str]:
    """Each path from its split's own folder on, without the user's folders above it."""
    sources: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for entry in entries:
        sources[entry.split, bool(entry.label)].append(entry.path)
    names: dict[str, str] = {}
    for paths in sources.values():
        # The first and last paths in sorted order share only the folders that all share.
        ends = [Path(path).parent.parts for path in (min(paths), max(paths))]
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*ends, strict=False))))
        names |= {path: "/".join(Path(path).parts[shared:][-MOST_NAME_PARTS:]) for path in paths}
    return names
