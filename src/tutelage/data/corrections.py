"""A user's decisions about single images, which name them by content."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from tutelage._runtime.digests import KEY_BYTES, digest
from tutelage._runtime.files import write_json
from tutelage.data.classes import plain_label
from tutelage.data.entry import Entry
from tutelage.data.tables import columns
from tutelage.data.tables.table import Table
from tutelage.errors import UserError

CONTENT = re.compile(f"([0-9a-f]{{{2 * KEY_BYTES}}})(?:-([0-9a-f]+))?")


@dataclass(frozen=True)
class Correction:
    name: str
    """The image's file name when it was corrected, for people to read."""
    label: str
    drop: bool = False

    def agrees_with(self, other: "Correction") -> bool:
        if self.drop or other.drop:
            return self.drop == other.drop
        ours, theirs = ({*map(plain_label, it.label.split("|"))} for it in (self, other))
        return ours == theirs


Corrections = dict[bytes, Correction]
"""By the image's content. Every route by which a person decides ends in one of these."""


class Record(TypedDict):
    """A correction as corrections.json and decisions.json hold it."""

    content: str
    path: str
    label: str
    drop: bool


def as_records(corrections: Corrections) -> list[Record]:
    return [
        {"content": key.hex(), "path": it.name, "label": it.label, "drop": it.drop}
        for key, it in corrections.items()
    ]


def write_corrections(file: Path, corrections: Corrections) -> None:
    if corrections:
        write_json(file, as_records(corrections))


def beyond(corrections: Corrections, known: Corrections) -> Corrections:
    """Those that say something else than the `known` ones."""
    return {
        k: it for k, it in corrections.items() if k not in known or not it.agrees_with(known[k])
    }


def dropped_cells(corrections: Corrections, rows: int) -> list[str]:
    """A dropped image has no row, so other rows name it: many, since some may be deleted."""
    dropped = [key.hex() for key, it in corrections.items() if it.drop]
    spread = max(min(len(dropped), rows), 1)
    return [" ".join(f"#{it}" for it in dropped[row % spread :: spread]) for row in range(rows)]


def content_cell(pixels: bytes, entry: Entry) -> str:
    """A label that nobody has corrected leaves its mark, so that a later edit of it shows."""
    return pixels.hex() if entry.corrected else f"{pixels.hex()}-{_mark(entry.label)}"


def _mark(label: str) -> str:
    return digest(plain_label(label)).hex()[:6]


def corrections_in(table: Table, strict: bool = True) -> Corrections | None:
    """None if the table does not name images by content.

    Unless `strict`, it may be anyone's table, and a row that names no image is passed over.
    """
    if columns.named(table, "content") is None:
        return None
    if columns.named(table, "label") is None:
        if not strict:
            return None
        raise UserError(f"{table.file} has no 'label' column, so it corrects nothing")
    found: Corrections = {}
    dropped: Corrections = {}
    for row, cells in enumerate(table.rows):
        cell = dict(zip(table.names, cells, strict=True))
        content = CONTENT.fullmatch(cell["content"])
        drop = columns.TRUTHS.get(cell.get("drop", "").casefold())
        if not content or drop is None:
            if not strict:
                continue
            column = "drop" if content else "content"
            raise UserError(f"{table.where(row)}: {column} cannot be {cell[column]!r}")
        label = unicodedata.normalize("NFC", cell["label"])
        if drop or content[2] != _mark(label):
            correction = Correction(Path(cell.get("path", "")).name, label, drop)
            add(found, bytes.fromhex(content[1]), correction, table.file)
        for key, _ in CONTENT.findall(cell.get("dropped", "")):
            dropped[bytes.fromhex(key)] = Correction("a dropped image", "", drop=True)
    return dropped | found


def add(found: Corrections, pixels: bytes, new: Correction, file: Path) -> None:
    old = found.setdefault(pixels, new)
    if not old.agrees_with(new):
        raise UserError(
            f"{file}: {old.name} and {new.name} are one image, but are corrected differently"
        )
