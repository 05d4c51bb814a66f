"""CSV as spreadsheets save it, and CSV that is safe for them to open."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

import charset_normalizer

from tutelage.errors import UserError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = ",;\t|"
MAX_ROWS_ABOVE_HEADER = 100

FORMULA = re.compile(r"'*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# Text streams cannot carry a carriage return or the stray bytes of a non-UTF-8 file name. They
# are spelt as \uXXXX, and so is a backslash that would pass for the start of such a spelling.
CODE = "u(000d|005c|dc[89a-f][0-9a-f])"
SPELT = re.compile(rf"\\{CODE}")
TO_SPELL = re.compile(rf"[\r\udc80-\udcff]|\\(?={CODE})")


def write_table(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write CSV in which no cell is a formula, and which `read_table` reads back exactly."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(escape, header))
    writer.writerows(map(escape, row) for row in rows)


def escape(text: str) -> str:
    """An apostrophe goes before a would-be formula, and a pair of them around outer spaces."""
    text = TO_SPELL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    if _has_outer_spaces(text):
        return f"'{text}'"
    return f"'{text}" if FORMULA.match(text) else text


def unescape(cell: str) -> str:
    """Undo `escape`, and drop stray spaces."""
    cell = cell.strip()
    if cell.startswith("'"):
        if cell.endswith("'") and _has_outer_spaces(cell):
            cell = cell[1:-1]
        elif FORMULA.match(cell):
            cell = cell[1:]
    return SPELT.sub(lambda found: chr(int(found[1], 16)), cell)


def _has_outer_spaces(text: str) -> bool:
    core = text.strip("'")
    return core != core.strip()


def read_table(
    file: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's number, as a spreadsheet shows it, and its cells in the named columns."""
    text = _read_text(file)
    delimiter, header_number, header = _find_header(file, text, required)
    columns = {name: header.index(name) for name in (*required, *optional) if name in header}
    for name in columns:
        if header.count(name) > 1:
            raise UserError(f"{file} has more than one {name!r} column. Keep one.")

    number = header_number
    try:
        for row in islice(_rows(text, delimiter, strict=True), header_number, None):
            number += 1
            cells = [unescape(cell) for cell in row] + [""] * (len(header) - len(row))
            if any(cells[len(header) :]):
                raise UserError(
                    f"{file}, row {number} has more cells than the header. "
                    f"Put double quotes around any value that holds {delimiter!r}."
                )
            is_repeated_header = all(cells[i].casefold() == name for name, i in columns.items())
            if any(cells) and not is_repeated_header:
                yield number, {name: cells[i] for name, i in columns.items()}
    except csv.Error as error:
        raise UserError(f"{file}, row {number + 1}: {error}. Check its double quotes.") from error


def _read_text(file: Path) -> str:
    # File names look like noise to the library's ranking, which can then take UTF-8 for
    # Windows-1252. So every encoding that fits is kept, and the strictest wins.
    fits = charset_normalizer.from_bytes(
        file.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf
    )
    text = str(min(fits, key=lambda fit: ENCODINGS.index(fit.encoding), default="\0"))
    if "\0" in text:
        raise UserError(
            f"{file} is not text in UTF-8, UTF-16 or Windows-1252. "
            "Give a folder of images, a Parquet file, or a manifest saved as 'CSV UTF-8'."
        )
    return text


def _rows(text: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_header(file: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The header is the first row that some delimiter splits into the required names."""
    start = text[: csv.field_size_limit()]
    closest: list[str] = []
    for delimiter in DELIMITERS:
        for number, row in enumerate(islice(_rows(start, delimiter), MAX_ROWS_ABOVE_HEADER), 1):
            names = [cell.strip().casefold() for cell in row]
            if set(required) <= set(names):
                return delimiter, number, names
            closest = max(closest, names, key=lambda found: len(set(required) & set(found)))
    missing = " or ".join(repr(name) for name in required if name not in closest)
    raise UserError(
        f"{file} has no {missing} column. Its header row must name {', '.join(required)}."
    )
