"""Entries from a table of paths and labels: CSV, Parquet, or a folder of Parquet shards."""

import math
import os
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path, PureWindowsPath

from tutelage._runtime.progress import say
from tutelage.data import parquet
from tutelage.data.entry import Entry
from tutelage.data.listing import absolute
from tutelage.data.named import NAMES, named_table
from tutelage.data.split_names import split_called, split_mentioned
from tutelage.data.spreadsheet import read_table
from tutelage.errors import UserError

Locate = Callable[[str, str], tuple[str, str]]


def is_parquet(file: Path) -> bool:
    return file.suffix.lower() in (".parquet", ".parq", ".pq")


def read_csv(file: Path, root: Path | None, with_difficulty: bool) -> list[Entry]:
    required = ["path", "label", "difficulty"] if with_difficulty else ["path", "label"]
    locate = _locator(root, file)
    entries = []
    for number, cells in read_table(file, required, optional=["split", "group"]):
        where = f"{file}, row {number}"
        entries.append(_entry(where, *locate(where, cells["path"]), cells))
    return entries


def read_parquet(
    file: Path, root: Path | None, with_difficulty: bool, split: str = "train", name: str = ""
) -> list[Entry]:
    """Packed images are called `name#ROW`. `split` is for the rows that give none."""
    rows = list(parquet.read_rows(file, with_difficulty))
    unpacked, locate = parquet.unpack(file), _locator(root, file)
    entries = []
    for row, cells in enumerate(rows):
        where = f"{file}, row {row}"
        if row in unpacked:
            path, image = f"{name or file}#{row}", unpacked[row]
        else:
            path, image = locate(where, cells["path"])
        entries.append(_entry(where, path, image, cells, split))
    return entries


def read_shards(
    folder: Path, shards: list[Path], root: Path | None, with_difficulty: bool
) -> list[Entry]:
    """Splits come from the shards' names or else their folders', as on the Hugging Face hub."""
    splits = {}
    for shard in shards:
        mentions = map(split_mentioned, reversed(shard.relative_to(folder).parts))
        if split := next(filter(None, mentions), None):
            splits[shard] = split
    homes: dict[str, Path] = {}
    for shard, split in splits.items():
        if homes.setdefault(split, shard.parent) != shard.parent:
            raise UserError(
                f"Both {homes[split]} and {shard.parent} hold {split} shards. "
                "Give the folder of one data set."
            )
    if splits and (others := [shard for shard in shards if shard not in splits]):
        say(
            f"Left out {len(others)} of the shards, such as {others[0]}: their names give no split."
        )
    return [
        entry
        for shard, split in (splits or dict.fromkeys(shards, "train")).items()
        for entry in read_parquet(shard, root, with_difficulty, split)
    ]


def _entry(where: str, path: str, file: str, cells: dict[str, str], split: str = "train") -> Entry:
    spelt = cells.get("split") or split
    if not (known := split_called(spelt)):
        raise UserError(f"{where}: {spelt!r} is not a split. Use train, val or test.")
    label = unicodedata.normalize("NFC", cells["label"])
    difficulty = _difficulty(where, cells.get("difficulty", ""))
    return Entry(path, file, label, known, difficulty, cells.get("group", ""))


def _difficulty(where: str, cell: str) -> float | None:
    if not cell:
        return None
    try:
        value = float(unicodedata.normalize("NFKC", cell).replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise UserError(f"{where}: difficulty {cell!r} must be a number from 0 to 1, or empty.")
    return value


def _locator(given_root: Path | None, manifest: Path) -> Locate:
    """A function from a manifest's path to the image's absolute name and the file that holds it."""
    root = given_root or manifest.parent

    def existing(path: str) -> Path | None:
        # As written comes first: a backslash or a decomposed accent may be part of the name.
        slashed = path.replace("\\", "/")
        accents = (unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))
        files = (root / spelling for spelling in (path, slashed, *accents))
        # Unlike Path.is_file, this is simply false for a cell too long to be a file name.
        return next((absolute(file) for file in files if os.path.isfile(file)), None)  # noqa: PTH113

    def moved(path: str) -> Path | None:
        """An absolute path that is gone is sought under --root, by its longest ending."""
        whole = PureWindowsPath(path)  # It reads both kinds of slash.
        endings = range(1, len(whole.parts)) if given_root and whole.root else ()
        return next(filter(None, (existing("/".join(whole.parts[at:])) for at in endings)), None)

    @cache
    def packed(source: str) -> tuple[str, dict[int, str]]:
        if source in NAMES:
            return source, parquet.unpack(named_table(source))
        table = existing(source) or moved(source)
        return str(table), parquet.unpack(table) if table and is_parquet(table) else {}

    def locate(where: str, path: str) -> tuple[str, str]:
        if not path:
            raise UserError(f"{where} has no path. Fill it in, or delete the row.")
        if file := existing(path) or moved(path):
            return str(file), str(file)
        source, _, row = path.rpartition("#")
        if source and row.isdecimal():
            name, files = packed(source)
            if int(row) in files:
                return f"{name}#{int(row)}", files[int(row)]
        if given_root:
            raise UserError(f"{where}: there is no image {path} in --root {root}. Correct either.")
        raise UserError(
            f"{where}: there is no image {root / path}. Correct or delete the row, "
            "or give --root the folder that the images are in now."
        )

    return locate
