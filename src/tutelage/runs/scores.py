"""scores.csv: the label review, which is itself a manifest of the data."""

import filecmp
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tutelage._runtime.files import replacing
from tutelage._runtime.progress import say
from tutelage.data.entry import Entry
from tutelage.data.splits import Splits
from tutelage.data.tables.safe_csv import write_table
from tutelage.teacher.lessons import Lessons

HEADER = (
    "path",
    "label",
    "split",
    "difficulty",
    "suggested_label",
    "suspicion",
    "suspect",
    "group",
)
"""The last is written only if the data has groups of its own."""


def write_scores(
    file: Path,
    entries: Sequence[Entry],
    classes: Sequence[str],
    splits: Splits,
    difficulty: np.ndarray,
    lessons: Lessons | None,
) -> None:
    """A different file of that name may hold the user's corrections, so it is kept."""
    with replacing(file) as scratch:
        # Without a byte-order mark, Excel reads UTF-8 as the local code page.
        rows = list(_rows(entries, classes, splits, difficulty, lessons))
        plain = all(cell.isascii() for row in rows for cell in row)
        with scratch.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as stream:
            width = len(HEADER) if any(entry.group for entry in entries) else -1
            write_table(stream, HEADER[:width], (row[:width] for row in rows))
        if file.exists() and not filecmp.cmp(file, scratch, shallow=False):
            names = (file.with_stem(f"{file.stem}.{number}") for number in itertools.count(1))
            kept = file.rename(next(name for name in names if not name.exists()))
            say(f"The earlier {file.name} is now {kept}")


def _rows(
    entries: Sequence[Entry],
    classes: Sequence[str],
    splits: Splits,
    difficulty: np.ndarray,
    lessons: Lessons | None,
) -> Iterator[tuple[str, ...]]:
    suggested, suspicion = splits.labels.tolist(), [0.0] * len(entries)
    suspect = [False] * len(entries)
    if lessons:
        suggested, suspicion = lessons.suggested.tolist(), lessons.suspicion.tolist()
        suspect = lessons.suspect.tolist()
    for row, entry in enumerate(entries):
        yield (
            entry.path,
            entry.label,
            str(splits.names[row]),
            "" if math.isnan(difficulty[row]) else f"{difficulty[row]:.8g}",
            classes[suggested[row]] if suggested[row] >= 0 else "",
            f"{suspicion[row]:.7g}",
            "true" if suspect[row] else "false",
            entry.group,
        )
