"""A user's decisions about single images, which name them by content."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from tutelage._runtime.digests import KEY_BYTES, digest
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


Corrections = dict[bytes, Correction]
"""By the digest of the image's pixels."""


def content_cell(pixels: bytes, entry: Entry) -> str:
    """A label that nobody has corrected leaves its mark, so that a later edit of it shows."""
    return pixels.hex() if entry.corrected else f"{pixels.hex()}-{_mark(entry.label)}"


def _mark(label: str) -> str:
    return digest(plain_label(label)).hex()[:6]


def corrections_in(table: Table) -> Corrections | None:
    """None if the table does not name images by content."""
    if columns.named(table, "content") is None:
        return None
    if columns.named(table, "label") is None:
        raise UserError(f"{table.file} has no 'label' column, so it corrects nothing")
    found: Corrections = {}
    for row, cells in enumerate(table.rows):
        cell = dict(zip(table.names, cells, strict=True))
        content = CONTENT.fullmatch(cell["content"])
        drop = columns.TRUTHS.get(cell.get("drop", "").casefold())
        if not content or drop is None:
            column = "drop" if content else "content"
            raise UserError(f"{table.where(row)}: {column} cannot be {cell[column]!r}")
        label = unicodedata.normalize("NFC", cell["label"])
        if drop or content[2] != _mark(label):
            correction = Correction(Path(cell.get("path", "")).name, label, drop)
            add(found, bytes.fromhex(content[1]), correction, table.file)
    return found


def add(found: Corrections, pixels: bytes, new: Correction, file: Path) -> None:
    old = found.setdefault(pixels, new)
    if (plain_label(old.label), old.drop) != (plain_label(new.label), new.drop):
        raise UserError(
            f"{file}: {old.name} and {new.name} are one image, but are corrected differently"
        )
