"""Which column of a table names the images, which the split, and which the label."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tutelage.data.split_names import split_called, split_mentioned
from tutelage.data.tables.locator import Locator, names_an_image
from tutelage.data.tables.table import Table, plain_name
from tutelage.errors import UserError

IMAGE_HEADERS = (
    "path", "image_path", "file_path", "filepath", "filepaths", "file_name", "filename", "fname",
    "image", "img", "image_name", "file", "image_id", "imageid", "img_id", "id", "id_code", "name",
)  # fmt: skip
LABEL_HEADERS = ("label", "fine_label", "labels", "class", "class_name", "target")
"""These outrank any other candidate."""
SPLIT_HEADERS = ("set", "subset", "dataset", "data_set", "usage", "phase")
OWN_HEADERS = ("group", "difficulty", "suggested_label", "suspicion", "suspect", "content")
TRUTHS = {"1": True, "1.0": True, "true": True, "yes": True, "y": True, "x": True}
TRUTHS |= dict.fromkeys(("0", "0.0", "false", "no", "n", ""), False)
MOST_SPLIT_SPELLINGS = 10
SAMPLE = 200


@dataclass(frozen=True)
class ImageColumn:
    place: int | None
    """None if every row holds its image."""
    by_ending: bool = False
    """Whether its cells lack the images' folder or suffix."""


def named(table: Table, name: str) -> int | None:
    places = [place for place, own in enumerate(table.names) if own == name]
    if len(places) > 1:
        raise UserError(f"{table.file} has more than one {name!r} column. Keep one.")
    return places[0] if places else None


def image_column(table: Table, locator: Locator) -> ImageColumn:
    path = named(table, "path")
    if len(table.packed) == len(table.rows):
        return ImageColumn(None)
    sample = table.rows[:: max(1, len(table.rows) // SAMPLE)]
    places = range(len(table.header)) if path is None else [path]
    cells = {place: {row[place] for row in sample} - {""} for place in places}
    for by_ending, find in ((False, locator.as_written), (True, locator.endings)):
        found = {place: sum(bool(find(cell)) for cell in own) for place, own in cells.items()}
        # A column of class numbers names a few images, by chance, again and again.
        most = max(found.values(), default=0)
        best = [at for at in found if 2 * found[at] > max(len(cells[at]), most)]
        if best and (path is not None or 4 * most > len(sample)):
            return ImageColumn(_likeliest(table, best), by_ending)
    lookalikes = [at for at in cells if at == path or any(map(names_an_image, cells[at]))]
    if lookalikes:  # Its first row will say which file is missing.
        return ImageColumn(lookalikes[0])
    raise UserError(
        f"{table.file} has no 'path' column, and none of {_listed(table, places)} names images "
        f"under {locator.root}. Give --root the folder that holds them."
    )


def _likeliest(table: Table, places: list[int]) -> int:
    with_suffix = [at for at in places if any(map(names_an_image, table.cells(at)[:SAMPLE]))]
    places = with_suffix or places
    for header in IMAGE_HEADERS:
        if place := [at for at in places if table.names[at] == header]:
            return place[0]
    places = [at for at in places if table.names[at] and "mask" not in table.names[at]] or places
    if len(places) > 1:
        raise UserError(f"{table.file}: {_listed(table, places)} all name images. Call one 'path'.")
    return places[0]


def read_splits(table: Table, free: Sequence[int]) -> tuple[list[str], list[int]]:
    """Each row's split, empty where none is given, and the columns that told."""
    place = named(table, "split")
    found = [place] if place is not None else [at for at in free if _holds_splits(table, at)]
    readings = [[_split(table, row, at) for row in range(len(table.rows))] for at in found]
    if any(reading != readings[0] for reading in readings):
        raise UserError(f"{table.file}: {_listed(table, found)} all hold splits. Call one 'split'.")
    if readings:
        return readings[0], found
    marks = {at: split for at in free if (split := _marked_split(table, at))}
    splits = []
    for row in table.rows:
        marked = {split for at, split in marks.items() if TRUTHS[row[at].casefold()]}
        marked = marked or ({"test"} if "train" in marks.values() else set())
        splits.append(next((name for name in ("test", "val", "train") if name in marked), ""))
    return splits, list(marks)


def _holds_splits(table: Table, place: int) -> bool:
    counts = Counter(filter(None, table.cells(place)))
    if not counts or len(counts) > MOST_SPLIT_SPELLINGS:
        return False
    splits = [split for cell in counts if (split := split_mentioned(cell))]
    # `train` beside `bus` is a class. Beside `test`, it is a split, whatever else stands there.
    has_pair = len(set(splits)) > 1 and any(map(split_called, counts))
    is_called_so = table.names[place] == "partition" or (
        table.names[place] in SPLIT_HEADERS and splits
    )
    return bool(has_pair or all(map(split_called, counts)) or is_called_so)


def _split(table: Table, row: int, place: int) -> str:
    cell = table.rows[row][place]
    split = cell and (split_called(cell) or split_mentioned(cell))
    if split is None:
        raise UserError(f"{table.where(row)}: {cell!r} is not a split. Use train, val or test.")
    return split


def _marked_split(table: Table, place: int) -> str | None:
    """A column such as `is_valid`. A bare `train` among other such columns is a one-hot class."""
    name = table.names[place]
    split = split_called(re.sub(r"^(is|in|for)_?|_(image|sample|row)$", "", name))
    if not (split and _is_binary(table, place)):
        return None
    binary = [at for at in range(len(table.names)) if _is_binary(table, at)]
    others = [at for at in binary if not split_called(table.names[at])]
    return None if name == "train" and others and _is_one_hot(table, binary) else split


def _is_binary(table: Table, place: int) -> bool:
    return all(row[place].casefold() in TRUTHS for row in table.rows)


def asked_label_columns(table: Table, asked: str | None) -> list[int]:
    """Those that the user or the file name as the label, if any."""
    if asked:
        for names in ([asked], asked.split(",")):
            places = [named(table, plain_name(name)) for name in names]
            if None not in places:
                return [place for place in places if place is not None]
        raise UserError(f"--label-column {asked}: {table.file} has only {_listed(table)}")
    for name in LABEL_HEADERS[:2]:
        if (place := named(table, name)) is not None:
            return [place]
    return table.declared_labels if len(table.declared_labels) == 1 else []


def label_columns(table: Table, free: Sequence[int]) -> list[int]:
    """One column, or several that are one-hot."""
    free = [at for at in free if table.names[at] not in ("path", *OWN_HEADERS[1:])]
    free = [at for at in free if table.names[at] != "group"] or free
    if len(free) == 1:
        return free
    binary = [at for at in free if _is_binary(table, at) and any(table.cells(at))]
    one_hot = binary if len(binary) > 1 and _is_one_hot(table, binary) else []
    singles = _distinct(
        [at for at in free if at not in one_hot and _may_be_label(table, at)], table
    )
    if len(called := [at for at in singles if table.names[at] in LABEL_HEADERS]) == 1:
        return called
    candidates = [[at] for at in singles] + ([one_hot] if one_hot else [])
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise UserError(
            f"{table.file} has no 'label' column, only {_listed(table)}. "
            "Add one, or name it with --label-column."
        )
    choices = [",".join(table.header[at] for at in places) for places in candidates]
    several = " Its rows may have several labels, but an image takes one." * (len(binary) > 2)
    raise UserError(
        f"{table.file}: the label may be {' or '.join(map(repr, choices))}. "
        f"Choose with --label-column.{'' if one_hot else several}"
    )


def read_labels(table: Table, places: list[int]) -> list[str]:
    """Several marks in a one-hot row are joined, as a cell of several labels would be."""
    if len(places) == 1:
        return table.cells(places[0])
    if stray := [at for at in places if not _is_binary(table, at)]:
        raise UserError(f"{table.file}: {_listed(table, stray)} must hold only 0 and 1")
    classes = [at for at in places if table.names[at] not in ("unlabeled", "unlabelled")]
    return [
        "|".join(table.header[at] for at in classes if TRUTHS[row[at].casefold()])
        for row in table.rows
    ]


def _is_one_hot(table: Table, places: list[int]) -> bool:
    marks = Counter(sum(TRUTHS[row[at].casefold()] for at in places) for row in table.rows)
    return marks[1] >= 0.9 * (marks.total() - marks[0]) and marks[1] > marks[0]


def _may_be_label(table: Table, place: int) -> bool:
    counts = Counter(filter(None, table.cells(place)))
    measures = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in counts)
    repeats = 2 * len(counts) <= counts.total() or table.names[place] in LABEL_HEADERS
    return len(counts) > 1 and repeats and not measures


def _distinct(places: list[int], table: Table) -> list[int]:
    """Of columns that say the same, such as a class's number and its name, the name."""
    by_pattern: dict[tuple[int, ...], int] = {}
    for place in sorted(
        places, key=lambda at: all(map(str.isdecimal, filter(None, table.cells(at))))
    ):
        numbers: dict[str, int] = {}
        pattern = tuple(numbers.setdefault(cell, len(numbers)) for cell in table.cells(place))
        by_pattern.setdefault(pattern, place)
    return sorted(by_pattern.values())


def _listed(table: Table, places: Sequence[int] = ()) -> str:
    return ", ".join(repr(table.header[at]) for at in places or range(len(table.header)))
