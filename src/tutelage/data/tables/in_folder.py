"""Label files and shards that lie in a data set's folder."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tutelage._runtime.progress import quiet, say
from tutelage.data.entry import Entry
from tutelage.data.split_names import split_called, split_mentioned
from tutelage.data.tables.formats import TABLE_SUFFIXES
from tutelage.data.tables.manifests import Reading, read_manifest
from tutelage.errors import UserError

MOST_LABEL_FILES = 12
NOT_LABEL_FILES = re.compile(r"submission|readme|licen[cs]e|^scores(\.\d+)?$", re.IGNORECASE)
AGREEMENT = 0.8


def read_shards(folder: Path, shards: list[Path], reading: Reading) -> list[Entry]:
    """Splits come from the shards' names or else their folders', as on the Hugging Face hub."""
    sets: dict[str, dict[tuple[Path, str], list[Path]]] = {}
    for shard in shards:
        if name := _split_name(folder, shard):
            own = sets.setdefault(split_mentioned(name) or "", {})
            own.setdefault((shard.parent, name), []).append(shard)
    splits: dict[Path, str] = {}
    for split, candidates in sets.items():
        # `test_corrupted` is a split of its own, and is no part of `test`.
        plain = [key for key in candidates if split_called(key[1])] or list(candidates)
        if len(plain) > 1:
            first, second = (candidates[key][0] for key in plain[:2])
            raise UserError(
                f"Both {first} and {second} hold {split} shards, of two sets. "
                "Give the folder of one data set, or move one of them away."
            )
        splits |= dict.fromkeys(candidates[plain[0]], split)
    if splits and (others := [shard for shard in shards if shard not in splits]):
        say(f"Left out {len(others)} of the shards, such as {others[0]}: not train, val or test.")
    return _read_all(dict(sorted(splits.items())) or dict.fromkeys(shards, "train"), reading)


def _split_name(folder: Path, file: Path) -> str | None:
    """The part of a file's name or folders that speaks of a split, without a shard's numbers."""
    parts = file.relative_to(folder).with_suffix("").parts
    names = (re.sub(r"[-_.]\d+([-_].*)?$", "", part) for part in reversed(parts))
    return next(filter(split_mentioned, names), None)


def _read_all(splits: dict[Path, str], reading: Reading) -> list[Entry]:
    """Files of one data set have the same columns, so only the first one's are said."""
    first, *others = splits
    entries = read_manifest(first, reading, splits[first])
    with quiet():
        return entries + [e for file in others for e in read_manifest(file, reading, splits[file])]


def possible_label_files(files: list[Path], images: list[Path]) -> list[Path]:
    stems = {image.stem for image in images}  # A file beside each image is a caption or boxes.
    tables = (file for file in files if file.suffix.lower() in TABLE_SUFFIXES)
    found = [
        file for file in tables if not (file.stem in stems or NOT_LABEL_FILES.search(file.stem))
    ]
    return sorted(found, key=lambda file: len(file.parts))[:MOST_LABEL_FILES]


def read_label_files(
    folder: Path, files: list[Path], reading: Reading
) -> tuple[list[Entry], list[UserError]]:
    """For a folder whose layout gives no classes: the entries, or why its files give none."""
    labelled, errors = _tried(folder, files, reading)
    if not labelled:
        return [], errors
    splits = {
        file: split_mentioned(_split_name(folder, file) or "") or "train" for file in labelled
    }
    if len(set(splits.values())) < len(splits):
        names = ", ".join(map(str, labelled))
        raise UserError(f"{folder} holds several label files. Give one as DATA: {names}")
    say(f"Reading the labels in {', '.join(str(file.relative_to(folder)) for file in splits)}.")
    return _read_all(splits, _from_above(folder, next(iter(splits)), reading)), []


def require_agreement(
    folder: Path, files: list[Path], reading: Reading, by_folder: list[Entry]
) -> None:
    """Folders may be cameras or days, with the classes in a file beside them."""
    classes = {entry.file: entry.label for entry in by_folder}
    for file, entries in _tried(folder, files, reading)[0].items():
        pairs = Counter(
            (classes[e.file], e.label) for e in entries if e.file in classes and e.label
        )
        commonest: dict[str, int] = {}
        for (own, _), count in pairs.most_common():
            commonest.setdefault(own, count)
        if 2 * pairs.total() > len(classes) and sum(commonest.values()) < AGREEMENT * pairs.total():
            raise UserError(
                f"{file} gives other classes than the folders in {folder} do. "
                "Give that file as DATA to use its labels, or move it away to use the folders."
            )
        say(f"The classes are the folders. To use the labels in {file}, give that as DATA.")


def _tried(
    folder: Path, files: list[Path], reading: Reading
) -> tuple[dict[Path, list[Entry]], list[UserError]]:
    """The files that label some images, and why the others that name images do not."""
    labelled: dict[Path, list[Entry]] = {}
    errors: list[UserError] = []
    for file in files:
        with quiet(), suppress(OSError):
            try:
                entries = read_manifest(file, _from_above(folder, file, reading))
            except UserError as error:
                errors += [error] * (file.suffix.lower() not in (".txt", ".json"))
            else:
                labelled |= {file: entries} if any(entry.label for entry in entries) else {}
    return labelled, errors


def _from_above(folder: Path, file: Path, reading: Reading) -> Reading:
    """A label file in a folder of its own, such as `annotations/`, names images outside it."""
    beside = (
        child for child in file.parent.iterdir() if child.suffix.lower() not in TABLE_SUFFIXES
    )
    if reading.root or any(beside):
        return reading
    return Reading(folder, reading.label_column, reading.with_difficulty)
