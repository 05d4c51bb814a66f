"""Entries from a label file of any format."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tutelage._runtime.progress import say, some_names
from tutelage.data.entry import Entry
from tutelage.data.tables import columns, formats, parquet
from tutelage.data.tables.locator import Locator
from tutelage.data.tables.table import Table
from tutelage.errors import UserError


@dataclass(frozen=True)
class Reading:
    """How the user asked for label files to be read."""

    root: Path | None = None
    label_column: str | None = None
    with_difficulty: bool = False
    names: Sequence[str] = ()
    """Of the classes, if the user gave them. There need then be no labels."""


def read_manifest(
    file: Path, reading: Reading, split: str = "train", name: str = ""
) -> list[Entry]:
    """`split` is for the rows that give none. Packed images are called `name#ROW`."""
    try:
        is_parquet = parquet.is_parquet(file)
        table = parquet.read_table(file, name) if is_parquet else formats.read_table(file)
    except PermissionError as error:
        raise UserError(f"Cannot open {error.filename}. Check its permissions.") from error
    difficulty = columns.named(table, "difficulty") if reading.with_difficulty else None
    if reading.with_difficulty and difficulty is None:
        raise UserError(f"{file} has no 'difficulty' column. Add one, or use another --scorer.")
    if not table.rows:
        return []
    locator = Locator(file, reading.root)
    image = columns.image_column(table, locator)
    labelling = columns.asked_label_columns(table, reading.label_column)
    free = [at for at in range(len(table.header)) if at != image.place and at not in labelling]
    splits, splitting = columns.read_splits(table, free)
    free = [at for at in free if at not in splitting]
    if not labelling and (free or not reading.names):
        labelling = columns.label_columns(table, free)
    group = columns.named(table, "group")
    group = None if group in (*labelling, *splitting) else group
    uses: dict[str, list] = {
        "images": [image.place],
        "labels": labelling,
        "splits": splitting,
        "groups": [group],
    }
    _say_columns(table, uses | {"difficulty": [difficulty]})

    entries = []
    labels = columns.read_labels(table, labelling)
    for row, (cells, label) in enumerate(zip(table.rows, labels, strict=True)):
        path, where = "" if image.place is None else cells[image.place], table.where(row)
        found = table.packed.get(row) or locator.as_written(path)
        if not found and image.by_ending:
            found = locator.by_ending(path, where, splits[row], label)
        if not found:
            raise locator.not_found(path, where)
        entry = Entry(
            *found,
            unicodedata.normalize("NFC", label),
            splits[row] or split,
            None if difficulty is None else _difficulty(where, cells[difficulty]),
            "" if group is None else cells[group],
        )
        entries.append(entry)
    return entries


def _say_columns(table: Table, uses: dict[str, list]) -> None:
    """Nothing is said of a table whose every column has one of our own names and its usual use."""
    used = {use: [at for at in places if at is not None] for use, places in uses.items()}
    taken = {at for places in used.values() for at in places}
    ours = ("path", "label", "split", *columns.OWN_HEADERS)
    if all(name in ours for name in table.names):
        return

    def listed(places: list[int]) -> str:
        return some_names([table.header[at] for at in places])

    parts = [f"{use} from {listed(places)}" for use, places in used.items() if places]
    if unused := [at for at in range(len(table.header)) if at not in taken]:
        parts.append(f"not used: {listed(unused)}")
    say(f"Columns of {table.file.name}: {'; '.join(parts)}.")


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
