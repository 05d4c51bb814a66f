"""Entries from a label file of any format."""

import math
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tutelage._runtime.progress import say, some_names
from tutelage.data.classes import NO_TAG
from tutelage.data.entry import Entry
from tutelage.data.split_names import split_mentioned
from tutelage.data.tables import columns, formats, parquet, text_columns
from tutelage.data.tables.locator import Found, Locator
from tutelage.data.tables.table import Table
from tutelage.data.tables.text import plain_text
from tutelage.errors import UserError

SPREADSHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!")


@dataclass(frozen=True)
class Reading:
    """How the user asked for label files to be read."""

    root: Path | None = None
    label_column: str | None = None
    with_difficulty: bool = False
    names: Sequence[str] = ()
    """Of the classes, if the user gave them. There need then be no labels."""
    is_test: bool = False
    """Whether the source was given as the test split."""
    multi_label: bool | None = None
    text_column: str | None = None


def read_manifest(
    file: Path, reading: Reading, split: str = "train", name: str = ""
) -> list[Entry]:
    """`split` is for the rows that give none. Packed images are called `name#ROW`."""
    table = open_table(file, name)
    if not table.rows:
        return []
    locator = Locator(file, reading.root)
    image = _image_or_text_column(table, locator, reading)
    uses = columns.find_uses(
        table, image, reading.label_column, not reading.names, reading.multi_label
    )
    return read_rows(table, uses, locator, reading, split, name)


def _image_or_text_column(table: Table, locator: Locator, reading: Reading) -> columns.ImageColumn:
    """Texts are taken only where the table cannot be about images."""
    places = text_columns.asked_text_columns(table, reading.text_column)
    if not places:
        may_be_text = not (reading.root or text_columns.speaks_of_images(table))
        if not (wordy := text_columns.wordy_columns(table) if may_be_text else []):
            return columns.image_column(table, locator)
        # Names of images may have spaces and no suffix, so only a known header spares the search.
        is_called_so = all(table.leaves[at] in text_columns.TEXT_HEADERS for at in wordy)
        with suppress(UserError):
            needs_search = not is_called_so or text_columns.has_ids(table, wordy)
            if needs_search and (image := columns.image_column(table, locator)).is_found:
                return image
        places = text_columns.the_text_column(table, wordy)
    return columns.ImageColumn(None, texts=tuple(places))


def open_table(file: Path, name: str = "") -> Table:
    try:
        is_parquet = parquet.is_parquet(file)
        return parquet.read_table(file, name) if is_parquet else formats.read_table(file)
    except PermissionError as error:
        raise UserError(f"Cannot open {error.filename}. Check its permissions.") from error


def read_rows(
    table: Table, uses: columns.Uses, locator: Locator, reading: Reading, split: str, name: str = ""
) -> list[Entry]:
    difficulty = columns.named(table, "difficulty") if reading.with_difficulty else None
    if reading.with_difficulty and difficulty is None:
        raise UserError(
            f"{table.file} has no 'difficulty' column. Add one, or use another --scorer."
        )
    _say_columns(table, uses, difficulty)
    texts = uses.image.texts
    place = (
        columns.named(table, "path") if texts and "suspicion" in table.names else uses.image.place
    )
    paths = [""] * len(table.rows) if place is None else table.cells(place)
    named_for = "test" if reading.is_test else split_mentioned(table.file.stem)
    # Where "no tag" is spelt out, as in our own scores file, an empty cell is unlabelled.
    spells_none = NO_TAG in uses.labels or "suspicion" in table.names
    may_be_untagged = bool(uses.labelling) and not spells_none
    entries = []
    for row, (cells, label) in enumerate(zip(table.rows, uses.labels, strict=True)):
        path, where, own_split = paths[row], table.where(row), uses.splits[row]
        if label in SPREADSHEET_ERRORS:
            raise UserError(f"{where}: {label} is a spreadsheet's error. Give the label, or none.")
        found: Found | None
        if texts:
            found = path or f"{name or table.file}#{table.numbers[row]}", str(table.file)
        elif row in table.packed:
            found = table.packed.get(row)
        elif uses.image.by_ending:
            hints = (own_split, named_for, label)
            found = locator.by_ending(path, where, hints, paths) or locator.as_written(path)
        else:
            found = locator.as_written(path)
        if not found:
            raise locator.not_found(path, where)
        entry = Entry(
            *found,
            unicodedata.normalize("NFC", label),
            own_split or split,
            None if difficulty is None else _difficulty(where, cells[difficulty]),
            "" if uses.group is None else cells[uses.group],
            may_be_untagged=may_be_untagged
            and not label
            and table.is_emptied(row, uses.labelling[0]),
            text=plain_text("\n".join(filter(None, (cells[at] for at in texts))))
            if texts
            else None,
        )
        entries.append(entry)
    return entries


def _say_columns(table: Table, uses: columns.Uses, difficulty: int | None) -> None:
    """Nothing is said of a table whose every column has one of our own names and its usual use."""
    if all(
        name in ("path", "text", "label", "split", "drop", *columns.OWN_HEADERS)
        for name in table.names
    ):
        return
    places: dict[str, Sequence[int | None]] = {
        "images from": [uses.image.place],
        "texts from": uses.image.texts,
        "labels from": uses.labelling,
        "splits from": uses.splitting,
        "groups from": [uses.group],
        "difficulty from": [difficulty],
    }
    taken = {at for own in places.values() for at in own}
    places["not used:"] = [at for at in range(len(table.header)) if at not in taken]
    names = {use: [table.header[at] for at in own if at is not None] for use, own in places.items()}
    parts = [f"{use} {some_names(own)}" for use, own in names.items() if own]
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
