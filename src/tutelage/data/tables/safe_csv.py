"""CSV that is safe for a spreadsheet to open, and that reads back exactly."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

FORMULA = re.compile(r"'*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# Text streams cannot carry a carriage return or the stray bytes of a non-UTF-8 file name. They
# are spelt as \uXXXX, and so is a backslash that would pass for the start of such a spelling.
CODE = "u(000d|005c|dc[89a-f][0-9a-f])"
SPELT = re.compile(rf"\\{CODE}")
TO_SPELL = re.compile(rf"[\r\udc80-\udcff]|\\(?={CODE})")


def write_table(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write CSV in which no cell is a formula."""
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
