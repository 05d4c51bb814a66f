"""The entries of all a command's sources together, and their classes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tutelage.config.settings import Settings
from tutelage.data.class_names import read_class_names
from tutelage.data.classes import Labelling, require_training_images
from tutelage.data.entry import Entry
from tutelage.data.sources import list_images, read_source
from tutelage.errors import UserError

MOST_NAME_PARTS = 3


def list_entries(settings: Settings, with_difficulty: bool) -> list[Entry]:
    """Read the sources and check their classes, before any image is decoded."""
    if settings.data is None:
        raise UserError("no DATA: give a folder, a manifest or a data set's name, such as demo")
    root = Path(settings.root) if settings.root else None
    names = list(read_class_names(settings.classes))
    entries = read_source(
        settings.data,
        root,
        label_column=settings.label_column,
        with_difficulty=with_difficulty,
        names=names,
    )
    if settings.test:
        known = {entry.label for entry in entries}.union(names)
        column = settings.label_column if Path(settings.test).is_file() else None
        tests = read_source(settings.test, root, label_column=column, known_classes=known)
        tests = [entry for entry in tests if entry.split == "test"] or tests
        entries = [entry for entry in entries if entry.split != "test"]
        entries += [replace(entry, split="test") for entry in tests]
    if settings.unlabeled:
        files = [str(path.absolute()) for path in list_images([Path(settings.unlabeled)])]
        if not files:
            raise UserError(f"--unlabeled {settings.unlabeled} holds no images")
        listed = {entry.file for entry in entries}
        entries += [Entry(file, file) for file in files if file not in listed]
    labelling = Labelling(entries, names)
    training = (entry for entry in entries if entry.split == "train")
    require_training_images(labelling.classes, [*map(labelling.number, training), *labelling.named])
    return entries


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
