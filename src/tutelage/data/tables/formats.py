"""Reads CSV, plain lists, workbooks and JSON into a `Table`."""

import csv
import io
import json
import re
import tarfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from tutelage.data.listing import is_image
from tutelage.data.tables.columns import IMAGE_HEADERS, LABEL_HEADERS
from tutelage.data.tables.locator import names_an_image
from tutelage.data.tables.safe_csv import unescape
from tutelage.data.tables.table import Table, cell_text, plain_name
from tutelage.errors import UserError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_FILES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS, *JSON_FILES)
DELIMITERS = ",;\t| "
FIRST_ROWS = 120
"""The header, and enough rows to tell the delimiter by, are among these."""

Grid = list[list[str]]


def read_table(file: Path) -> Table:
    if file.suffix.lower() in WORKBOOKS:
        return _from_grid(file, _best_sheet(file))
    text = read_text(file)
    if file.suffix.lower() in JSON_FILES:
        return _from_records(file, text)
    start = text[: csv.field_size_limit()]
    delimiter = max(
        DELIMITERS, key=lambda it: _fitness(list(islice(_split(start, it), FIRST_ROWS)))
    )
    grid: Grid = []
    try:
        grid.extend(_split(text, delimiter, strict=True))
    except csv.Error as error:
        raise UserError(f"{file}, row {len(grid) + 1}: {error}. Check its double quotes.") from None
    return _from_grid(file, grid)


def read_text(file: Path) -> str:
    data = file.read_bytes()
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" not in text:
        return text
    if zipfile.is_zipfile(file) or tarfile.is_tarfile(file):
        raise UserError(f"{file} is an archive. Unpack it, and give the folder that comes out.")
    if is_image(file):
        raise UserError(f"{file} is one image. Give a folder of class folders, or a manifest.")
    raise UserError(
        f"{file} is not text in UTF-8, UTF-16 or Windows-1252. "
        "Give a folder of images, a workbook, a Parquet file, or a manifest saved as 'CSV UTF-8'."
    )


def _split(text: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    if delimiter == " ":
        return map(_split_at_spaces, lines)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ([unescape(cell) for cell in row] for row in rows)


def _split_at_spaces(line: str) -> list[str]:
    """In a plain list, a path may hold spaces up to its suffix, and a label after it."""
    words = line.split()
    end = next((at + 1 for at, word in enumerate(words) if names_an_image(word)), None)
    if end is None or end == len(words):
        return words
    path = re.match(rf"\s*((?:\S+\s+){{{end - 1}}}\S+)", line)
    assert path
    rest = words[end:]
    return [path[1], *(rest if all(map(str.isdecimal, rest)) else [" ".join(rest)])]


def _fitness(grid: Grid) -> tuple[bool, int, int]:
    """Whether it has a header that we know, and how many rows name images and are as wide."""
    rows = [row for row in grid if len(row) > 1]
    known = any(
        {*map(plain_name, row)} & {*IMAGE_HEADERS} and {*map(plain_name, row)} & {*LABEL_HEADERS}
        for row in rows
    )
    widths = Counter(map(len, rows))
    return (
        known,
        sum(any(map(names_an_image, row)) for row in rows),
        max(widths.values(), default=0),
    )


def _best_sheet(file: Path) -> Grid:
    try:
        book = CalamineWorkbook.from_path(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
        }
    except (CalamineError, OSError) as error:
        raise UserError(f"{file} cannot be read as a workbook: {error}") from None
    grids = {
        name: [[unescape(cell_text(cell)) for cell in row] for row in rows]
        for name, rows in sheets.items()
    }
    fitness = {name: _fitness(grid[:FIRST_ROWS]) for name, grid in grids.items()}
    if (
        len(listing := [name for name, (known, images, _) in fitness.items() if known or images])
        > 1
    ):
        raise UserError(
            f"{file} lists images on several sheets ({', '.join(listing)}). "
            "Put them on one, with a split column."
        )
    return grids[max(grids, key=fitness.__getitem__)]


def _from_records(file: Path, text: str) -> Table:
    is_whole = text.lstrip().startswith("[") or file.suffix.lower() == ".json"
    pieces = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    number = 0
    try:
        if is_whole and not (len(pieces) > 1 and pieces[0][1].rstrip().endswith("}")):
            whole = json.loads(text)
            if isinstance(whole, dict):
                whole = [{"path": path, "label": label} for path, label in whole.items()]
            records = dict(enumerate(whole, 1))
        else:
            records = {}
            for number, line in pieces:
                records[number] = json.loads(line)
        header = list(dict.fromkeys(key for record in records.values() for key in record.keys()))  # noqa: SIM118
    except (ValueError, TypeError, AttributeError) as error:
        where = f"{file}, row {number}" if number else file
        raise UserError(f"{where} is not JSON with one object for each image: {error}") from None
    rows = [[cell_text(record.get(key)).strip() for key in header] for record in records.values()]
    return Table(file, header, rows, list(records))


def _from_grid(file: Path, grid: Grid) -> Table:
    filled = [(number, row) for number, row in enumerate(grid, 1) if any(row)]
    if not filled:
        raise UserError(f"{file} is empty. Add a row for each image, with its path and label.")
    start, has_header = _first_row([row for _, row in filled[:FIRST_ROWS]])
    first = filled[start][1]
    header = first if has_header else [str(number + 1) for number in range(len(first))]
    names, rows, numbers = list(map(plain_name, header)), [], []
    for number, row in filled[start + has_header :]:
        if any(row[len(header) :]):
            raise UserError(
                f"{file}, row {number} has more cells than the first row. "
                "Put double quotes around any value that holds the delimiter."
            )
        row = (row + [""] * len(header))[: len(header)]
        if plain_name(row[-1]) != names[-1] or list(map(plain_name, row)) != names:
            rows.append(row)  # The header comes again where files were joined.
            numbers.append(number)
    return Table(file, header, rows, numbers)


def _first_row(rows: Grid) -> tuple[int, bool]:
    """Where the table starts, below any title, and whether that row is a header."""
    first_image = next((at for at, row in enumerate(rows) if any(map(names_an_image, row))), None)
    above = rows[:first_image]
    known = [at for at, row in enumerate(above) if {*map(plain_name, row)} & {*IMAGE_HEADERS}]
    if known:
        return max(known, key=lambda at: sum(map(bool, rows[at]))), True
    usual = Counter(sum(map(bool, row)) for row in rows).most_common(1)[0][0]
    start = next(at for at, row in enumerate(rows) if sum(map(bool, row)) >= min(usual, 2))
    if first_image is not None and first_image <= start:
        return first_image, False
    if first_image is not None:
        return max(range(start, first_image), key=lambda at: (sum(map(bool, rows[at])), at)), True
    later = {pair for row in rows[start + 1 :] for pair in enumerate(row)}
    is_data = any(
        cell.isdecimal() or (cell and (at, cell) in later) for at, cell in enumerate(rows[start])
    )
    return start, not is_data
