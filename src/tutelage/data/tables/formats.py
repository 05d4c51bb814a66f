"""Reads CSV, plain lists, workbooks, JSON and XML into a `Table`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from tutelage.data.tables.columns import IMAGE_HEADERS, LABEL_HEADERS
from tutelage.data.tables.documents import DOCUMENTS, read_document
from tutelage.data.tables.locator import names_an_image
from tutelage.data.tables.plain_list import split_at_spaces
from tutelage.data.tables.safe_csv import unescape
from tutelage.data.tables.table import Table, cell_text, plain_name
from tutelage.data.tables.text import read_text
from tutelage.data.tables.text_columns import TEXT_HEADERS
from tutelage.errors import UserError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".lst", *WORKBOOKS, *DOCUMENTS)
DELIMITERS = ",;\t| "
FIRST_ROWS = 120
"""The header, and enough rows to tell the delimiter by, are among these."""

START_CHARACTERS = 2**17
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")

Grid = list[list[str]]


def read_table(file: Path) -> Table:
    if file.suffix.lower() in WORKBOOKS:
        return _from_grid(file, _best_sheet(file))
    text = read_text(file)
    if file.suffix.lower() in DOCUMENTS:
        return read_document(file, text)
    if FASTTEXT_LABEL.search(text.lstrip().partition("\n")[0]):
        return _from_fasttext(file, text)
    start = text[:START_CHARACTERS]
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter = max(DELIMITERS, key=partial(_delimiters_fitness, start))
    grid: Grid = []
    try:
        grid.extend(_split(text, delimiter, strict=True))
    except csv.Error as error:
        raise UserError(f"{file}, row {len(grid) + 1}: {error}. Check its double quotes.") from None
    return _from_grid(file, grid)


def _from_fasttext(file: Path, text: str) -> Table:
    lines = {at: line for at, line in enumerate(text.split("\n"), 1) if line.strip()}
    rows = [
        [FASTTEXT_LABEL.sub("", line).strip(), "|".join(FASTTEXT_LABEL.findall(line))]
        for line in lines.values()
    ]
    return Table(file, ["text", "label"], rows, list(lines))


def _split(text: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    if delimiter == " ":
        return iter(split_at_spaces(list(lines)))
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ([unescape(cell) for cell in row] for row in rows)


def _delimiters_fitness(start: str, delimiter: str) -> tuple[int, bool, int]:
    """Texts hold any delimiter now and then, and spaces always, but not as many in each row."""
    grid = [row for row in islice(_split(start, delimiter), FIRST_ROWS) if any(row)]
    if delimiter != " " and _has_text_header(grid):  # Its texts may end in the names of images.
        return sum(len(row) == len(grid[0]) for row in grid), True, 0
    naming, known, alike = _fitness(grid)
    naming *= known or 2 * naming >= len(grid)
    return naming, known, alike * (alike >= (0.9 if delimiter == " " else 0.5) * len(grid))


def _fitness(grid: Grid) -> tuple[int, bool, int]:
    """How many rows name images, whether it has a header that we know, and how many are as wide."""
    rows = [row for row in grid if len(row) > 1]
    known = any(
        {*map(plain_name, row)} & {*IMAGE_HEADERS} and {*map(plain_name, row)} & {*LABEL_HEADERS}
        for row in rows
    )
    widths = Counter(map(len, rows))
    return (
        sum(any(map(names_an_image, row)) for row in rows),
        known,
        max(widths.values(), default=0),
    )


def _has_text_header(rows: Grid) -> bool:
    if not rows or len(rows[0]) < 2 or any(map(names_an_image, rows[0])):
        return False
    return not {*map(plain_name, rows[0])}.isdisjoint(TEXT_HEADERS)


def _best_sheet(file: Path) -> Grid:
    try:
        book = CalamineWorkbook.from_path(file)
        grids = {name: _sheet(book, name, file.suffix.lower()) for name in book.sheet_names}
    except (CalamineError, OSError) as error:
        raise UserError(f"{file} cannot be read as a workbook: {error}") from None
    fitness = {name: _fitness(grid[:FIRST_ROWS]) for name, grid in grids.items()}
    if (
        len(listing := [name for name, (images, known, _) in fitness.items() if known or images])
        > 1
    ):
        raise UserError(
            f"{file} lists images on several sheets ({', '.join(listing)}). "
            "Put them on one, with a split column."
        )
    return grids[max(grids, key=fitness.__getitem__)]


def _sheet(book: CalamineWorkbook, name: str, suffix: str) -> Grid:
    """A cell that is merged down over several rows counts for each."""
    tells_merges = suffix != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=tells_merges)
    rows = sheet.to_python(skip_empty_area=False)
    grid = [[unescape(cell_text(cell)) for cell in row] for row in rows]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if tells_merges else ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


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
    if _has_text_header(rows) or rows[0] == ["text"]:
        return 0, True
    naming = [at for at, row in enumerate(rows) if any(map(names_an_image, row))]
    # A few texts may end in the name of an image.
    first_image = naming[0] if naming and 2 * len(naming) > len(rows) - naming[0] else None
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
    # A row of data is like later rows, but for its numbers.
    shapes = [list(enumerate(re.sub(r"\d+", "0", cell) for cell in row)) for row in rows[start:]]
    later = {pair for row in shapes[1:] for pair in row}
    is_data = any(shape == "0" or (shape and (at, shape) in later) for at, shape in shapes[0])
    return start, not is_data
