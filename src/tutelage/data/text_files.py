"""Texts that lie in files: one in each, one on each line, or a table for each split."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from tutelage._runtime.progress import quiet
from tutelage.data.class_names import read_loose
from tutelage.data.entry import Entry
from tutelage.data.folders import read_folders
from tutelage.data.listing import walk
from tutelage.data.split_names import split_mentioned
from tutelage.data.tables import text_columns
from tutelage.data.tables.formats import FASTTEXT_LABEL, TABLE_SUFFIXES
from tutelage.data.tables.manifests import Reading, open_table, read_manifest
from tutelage.data.tables.parquet import is_parquet
from tutelage.data.tables.table import Table, plain_name
from tutelage.data.tables.text import plain_text, read_text
from tutelage.errors import UserError

TEXT_SUFFIXES = (".txt", ".md", ".eml")


def read_text_folder(
    folder: Path, files: list[Path], reading: Reading, known: Collection[str]
) -> list[Entry]:
    """Class folders of text files, or tables that are named for splits. Empty if it has neither."""
    texts = [file for file in files if file.suffix.lower() in TEXT_SUFFIXES]
    if reading.names and texts:
        return _with_texts(read_loose(folder, texts, reading.names))
    if len({file.parent for file in texts} - {folder}) > 1:
        inside = [file for file in texts if file.parent != folder]
        return _with_texts(read_folders(folder, inside, known, reading.label_column))
    tables = {
        file: split_mentioned(file.stem) for file in files if file.suffix.lower() in TABLE_SUFFIXES
    }
    named = [(file, split) for file, split in tables.items() if split]
    if len({split for _, split in named}) < len(named):
        return []
    return [entry for file, split in named for entry in read_manifest(file, reading, split)]


def _with_texts(entries: list[Entry]) -> list[Entry]:
    return [replace(it, text=plain_text(read_text(Path(it.file)).strip())) for it in entries]


def unlabelled_texts(
    place: Path, column: str | None = None, usual: str | None = None
) -> list[Entry]:
    """A folder's files, a table's rows, or a plain file's lines. A `usual` column may be absent."""
    if place.is_dir():
        files = [str(it) for it in walk(place) if it.suffix.lower() in TEXT_SUFFIXES]
        return _with_texts([Entry(file, file) for file in files])
    if not place.exists():
        raise UserError(f"There is no file or folder {place}. Check its spelling.")
    suffix = place.suffix.lower()
    if not column and not is_parquet(place) and (suffix == ".txt" or suffix not in TABLE_SUFFIXES):
        lines = enumerate(read_text(place).split("\n"), 1)
        rows = [(at, FASTTEXT_LABEL.sub("", line).strip()) for at, line in lines if line.strip()]
    else:
        with quiet():
            table = open_table(place)
        if usual and not column and {*map(plain_name, usual.split(","))} <= {*table.names}:
            column = usual
        places = text_columns.asked_text_columns(table, column) or _text_places(table)
        texts = ("\n".join(filter(None, (cells[at] for at in places))) for cells in table.rows)
        rows = list(zip(table.numbers, texts, strict=True))
    return [Entry(f"{place}#{at}", str(place), text=plain_text(text)) for at, text in rows]


def _text_places(table: Table) -> list[int]:
    if wordy := text_columns.wordy_columns(table) or text_columns.lettered_columns(table):
        return text_columns.the_text_column(table, wordy)
    raise UserError(f"{table.file} has no column of texts. Name one with --text-column.")
