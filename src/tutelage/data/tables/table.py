"""A label file as text, whatever its format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Table:
    file: Path
    header: list[str]
    """Numbers from 1, if the file has no header."""
    rows: list[list[str]]
    numbers: list[int]
    """Each row's number, as an editor of the file shows it."""
    packed: dict[int, tuple[str, str]] = field(default_factory=dict)
    """For each row that holds its image itself, the image's name and its file in the cache."""
    declared_labels: list[int] = field(default_factory=list)
    """The columns that the file itself says hold classes."""
    emptied: list[set[str]] | None = None
    """Where a format tells an empty value from none: for each row, the columns that have one."""

    def is_emptied(self, row: int, column: int) -> bool:
        name = f"{self.header[column]}."
        return self.emptied is None or any(name.startswith(f"{it}.") for it in self.emptied[row])

    @cached_property
    def names(self) -> list[str]:
        return list(map(plain_name, self.header))

    @cached_property
    def leaves(self) -> list[str]:
        """The names, without the objects that a nested column lies in."""
        return [plain_name(header.rpartition(".")[2]) for header in self.header]

    @property
    def has_header(self) -> bool:
        return not all(map(str.isdecimal, self.header))

    def listed(self, places: Sequence[int] = ()) -> str:
        return ", ".join(repr(self.header[at]) for at in places or range(len(self.header)))

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def where(self, row: int) -> str:
        return f"{self.file}, row {self.numbers[row]}"


def plain_name(header: str) -> str:
    return re.sub(r"[\s_.:-]+", "_", header.strip().casefold())


def without_one_hot(values: list[Any]) -> list[Any]:
    """A list such as [0, 1, 1] stands for the places of its ones."""
    texts = [cell_text(it).removesuffix(".0") for it in values] if len(values) > 2 else [""]
    if not {"0", "1"}.issuperset(texts):
        return values
    return [type(values[0])(at) for at, text in enumerate(texts) if text == "1"]


def cell_text(value: object) -> str:
    """What a typed cell shows. pandas writes a gap among whole numbers as NaN, and 3 as 3.0."""
    if isinstance(value, list) and len(value) < 2:
        return cell_text(value[0]) if value else ""
    if isinstance(value, list):
        return "|".join(map(cell_text, value))
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)
