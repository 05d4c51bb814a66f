"""scores.csv: the label review, which is itself a manifest of the data."""

import filecmp
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tutelage._runtime.files import replacing, set_aside
from tutelage.data.classes import label_text
from tutelage.data.corrections import Corrections, content_cell, dropped_cells
from tutelage.data.entry import Entry
from tutelage.data.splits import Splits
from tutelage.data.tables.safe_csv import write_table

if TYPE_CHECKING:  # The review server reads HEADER, and needs no PyTorch.
    from tutelage.teacher.lessons import Lessons

HEADER = (
    "path",
    "label",
    "split",
    "difficulty",
    "suggested_label",
    "suspicion",
    "suspect",
    "content",
)


def write_scores(
    file: Path,
    entries: Sequence[Entry],
    contents: Sequence[bytes],
    classes: Sequence[str],
    splits: Splits,
    difficulty: np.ndarray,
    lessons: "Lessons | None",
    corrections: Corrections,
) -> None:
    """A different file of that name may hold the user's corrections, so it is kept."""
    further = {
        "text": [entry.text or "" for entry in entries],
        "group": [entry.group for entry in entries],
        "dropped": dropped_cells(corrections, len(entries)),
    }
    further = {name: cells for name, cells in further.items() if any(cells)}
    usual = _rows(entries, contents, classes, splits, difficulty, lessons)
    rows = [(*row, *more) for row, *more in zip(usual, *further.values(), strict=True)]
    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    plain = all(cell.isascii() for row in rows for cell in row)
    with replacing(file) as scratch:
        with scratch.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as stream:
            write_table(stream, (*HEADER, *further), rows)
        if file.exists() and not filecmp.cmp(file, scratch, shallow=False):
            set_aside(file)


def _rows(
    entries: Sequence[Entry],
    contents: Sequence[bytes],
    classes: Sequence[str],
    splits: Splits,
    difficulty: np.ndarray,
    lessons: "Lessons | None",
) -> Iterator[tuple[str, ...]]:
    suggested, suspicion = splits.targets, [0.0] * len(entries)
    suspect = [False] * len(entries)
    if lessons:
        suggested, suspicion = lessons.suggested.numpy(), lessons.suspicion.tolist()
        suspect = lessons.suspect.tolist()
    for row, entry in enumerate(entries):
        yield (
            entry.path,
            entry.label,
            str(splits.names[row]),
            "" if math.isnan(difficulty[row]) else f"{difficulty[row]:.8g}",
            label_text(suggested[row], classes),
            f"{suspicion[row]:.7g}",
            "true" if suspect[row] else "false",
            content_cell(contents[row], entry),
        )
