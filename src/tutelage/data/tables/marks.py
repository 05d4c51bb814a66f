"""Columns of yes and no: one-hot classes, and marks of a split such as `is_valid`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from tutelage.data.classes import NO_TAG
from tutelage.data.split_names import is_no_label, split_called
from tutelage.data.tables.table import Table
from tutelage.errors import UserError

TRUTHS = {"1": True, "1.0": True, "true": True, "yes": True, "y": True, "x": True}
TRUTHS |= dict.fromkeys(("0", "0.0", "false", "no", "n", ""), False)
ELSE = "else="
"""In --label-column, it comes before the class of the rows that have no mark."""


@lru_cache(maxsize=256)
def truth(cell: str) -> bool | None:
    """A spreadsheet may show 1 as `1,00` or `1E+00`."""
    plain = unicodedata.normalize("NFKC", cell).casefold()
    try:
        return {0.0: False, 1.0: True}.get(float(plain.replace(",", ".")))
    except ValueError:
        return TRUTHS.get(plain)


def is_binary(table: Table, place: int) -> bool:
    return all(truth(row[place]) is not None for row in table.rows)


def refuse_strays(table: Table, places: Sequence[int]) -> None:
    """A word such as `#N/A` must not hide a column of marks."""
    for at in places:
        strays = [row for row, cell in enumerate(table.cells(at)) if truth(cell) is None]
        words = [row for row in strays if not table.rows[row][at].isdecimal()]
        if words and 10 * len(strays) <= sum(map(bool, table.cells(at))):
            cell = table.rows[words[0]][at]
            raise UserError(
                f"{table.where(words[0])}: {table.header[at]!r} is {cell!r}, not 0 or 1."
            )


def is_one_hot(table: Table, places: Sequence[int]) -> bool:
    marks = Counter(sum(bool(truth(row[at])) for at in places) for row in table.rows)
    return marks[1] > 0 and marks[1] >= 0.9 * (marks.total() - marks[0])


def is_multi_hot(table: Table, places: Sequence[int]) -> bool:
    return not is_one_hot(table, places) and any(
        truth(row[at]) for row in table.rows for at in places
    )


def one_hot_labels(
    table: Table, places: list[int], otherwise: str | None, multi_label: bool | None
) -> list[str]:
    """Several marks in a row are joined, as a cell of several labels would be."""
    if stray := [at for at in places if not is_binary(table, at)]:
        raise UserError(f"{table.file}: {table.listed(stray)} must hold only 0 and 1")
    labels = []
    has_tags = is_multi_hot(table, places) if multi_label is None else multi_label
    for row, cells in enumerate(table.rows):
        marked = [table.header[at] for at in places if truth(cells[at])]
        if not marked and otherwise is None and any(cells[at] for at in places):
            if has_tags:
                labels.append(NO_TAG)
                continue
            asked = ",".join([*(table.header[at] for at in places), ELSE])
            raise UserError(
                f"{table.where(row)} has no mark under {table.listed(places)}. Such rows may be a "
                f"class, as sound parts are, or unlabelled. Use --label-column {asked}NAME.",
                choices={
                    "They are a class, here called none": {"label-column": f"{asked}none"},
                    "They are unlabelled": {"label-column": asked},
                    "The columns are tags, and an image may have any": {"multi-label": ""},
                },
            )
        names = [name for name in marked if not is_no_label(name)]
        labels.append("|".join(names) if marked else otherwise or "")
    return labels


def marked_splits(
    table: Table, free: Sequence[int], has_label: bool
) -> tuple[list[str], list[int]]:
    """Each row's split, and the columns that told. A class may be called `test` too."""
    bare = {at: re.sub(r"^(is|in|for)_?|_(image|sample|row)$", "", table.leaves[at]) for at in free}
    marks = {at: split for at, name in bare.items() if (split := split_called(name))}
    refuse_strays(table, list(marks))
    binary = [at for at in free if is_binary(table, at)]
    marks = {at: split for at, split in marks.items() if at in binary}
    if not has_label:
        others = [at for at in binary if at not in marks]
        marks = {
            at: split
            for at, split in marks.items()
            if len(free) > 1 and not _excludes(table, at, others)
        }
    splits = []
    for row in table.rows:
        marked = {split for at, split in marks.items() if truth(row[at])}
        marked = marked or ({"test"} if "train" in marks.values() else set())
        splits.append(next((name for name in ("test", "val", "train") if name in marked), ""))
    for at in (at for at in marks if marks[at] == "val" and len(marks) == 1):
        if table.leaves[at] == "valid" or 2 * splits.count("val") > len(splits):
            raise UserError(
                f"{table.file}: {table.header[at]!r} marks {splits.count('val'):,} of "
                f"{len(splits):,} rows, which may be checked rows or the validation split. "
                "Rename it 'checked', or make it a 'split' column of train and val."
            )
    return splits, list(marks)


def _excludes(table: Table, place: int, others: list[int]) -> bool:
    """A class's rows have no other class. A split's rows have."""
    own = [row for row in table.rows if truth(row[place])]
    shared = sum(any(truth(row[at]) for at in others) for row in own)
    return bool(others and split_called(table.leaves[place])) and 10 * shared <= len(own)
