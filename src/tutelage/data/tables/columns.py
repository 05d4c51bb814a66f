"""Which column of a table names the images, which the split, and which the label."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tutelage.data.split_names import split_called, split_mentioned
from tutelage.data.tables import marks
from tutelage.data.tables.locator import Locator, names_an_image
from tutelage.data.tables.marks import TRUTHS as TRUTHS
from tutelage.data.tables.table import Table, plain_name
from tutelage.errors import UserError

IMAGE_HEADERS = (
    "path", "image_path", "file_path", "filepath", "filepaths", "file_name", "filename", "fname",
    "image", "img", "image_name", "file", "image_id", "imageid", "img_id", "id", "id_code", "name",
)  # fmt: skip
LABEL_HEADERS = (
    "label", "fine_label", "labels", "class", "class_name", "target", "choice", "choices",
)  # fmt: skip
"""These outrank any other candidate."""
SPLIT_HEADERS = ("set", "subset", "dataset", "data_set", "usage", "phase")
OWN_HEADERS = (
    "group",
    "difficulty",
    "suggested_label",
    "suspicion",
    "suspect",
    "content",
    "dropped",
)
BOOKKEEPING = re.compile(
    r"^(predictions?|drafts)\.|(^|\.)(annotator|lead_time|width|height)$|ed_(at|by)(\.|$)",
    re.IGNORECASE,
)
"""A model's guesses, and who labelled what and when, are the label only if the user says so."""
NO_SPLIT = ("", "split", "unassigned")
"""What tools write where the split is left to chance."""
MOST_SPLIT_SPELLINGS = 10
MOST_CHOICES = 8
SAMPLE = 200


@dataclass(frozen=True)
class ImageColumn:
    place: int | None
    """None if every row holds its image."""
    by_ending: bool = False
    """Whether its cells are not the images' paths as they stand."""
    is_found: bool = True
    """If not, its cells only look like images' names."""
    texts: tuple[int, ...] = ()
    """In a table of texts, the columns that hold them."""


@dataclass(frozen=True)
class Uses:
    """The columns that give each thing, and each row's label and split, which may be empty."""

    image: ImageColumn
    labelling: list[int]
    labels: list[str]
    splitting: list[int]
    splits: list[str]
    group: int | None


def find_uses(
    table: Table,
    image: ImageColumn,
    asked: str | None,
    needs_label: bool,
    multi_label: bool | None,
    has_label: bool = True,
) -> Uses:
    """Without `has_label`, the table is known to be a mere list of images."""
    labelling, otherwise = asked_label_columns(table, asked) if has_label else ([], None)
    free = [
        at for at in range(len(table.header)) if at not in (image.place, *image.texts, *labelling)
    ]
    splits, splitting = _read_splits(table, free, bool(labelling) or not has_label)
    if has_label and not labelling:
        labelling = _label_columns(
            table, [at for at in free if at not in splitting], needs_label, multi_label
        )
    if len(labelling) == 1 and otherwise is None:
        labels = table.cells(labelling[0])
    elif multi_label and not any(marks.is_binary(table, at) for at in labelling) and labelling:
        labels = ["|".join(filter(None, (row[at] for at in labelling))) for row in table.rows]
    else:
        labels = marks.one_hot_labels(table, labelling, otherwise, multi_label)
    group = named(table, "group")
    group = None if group in (*labelling, *splitting) else group
    return Uses(image, labelling, labels, splitting, splits, group)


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
    lookalikes = [at for at in cells if at == path or any(map(names_an_image, cells[at]))]
    # Row numbers must not stand in for files that are missing. A download may go by its number.
    if any(not cell.startswith("http") for at in lookalikes for cell in cells[at]):
        cells = {at: own for at, own in cells.items() if at in lookalikes or not _are_numbers(own)}
    for by_ending, find in ((False, locator.as_written), (True, locator.index.endings)):
        found = {place: sum(bool(find(cell)) for cell in own) for place, own in cells.items()}
        # A column of class numbers names a few images, by chance, again and again.
        most = max(found.values(), default=0)
        best = [at for at in found if 2 * found[at] > max(len(cells[at]), most)]
        if best and (set(best) & set(lookalikes) or 4 * most > len(sample)):
            alike = {tuple(str(find(row[at])) for row in sample): at for at in best}
            return ImageColumn(_likeliest(table, best, len(alike) == 1), by_ending)
    if lookalikes:  # Its first row will say which file is missing.
        return ImageColumn(_likeliest(table, lookalikes, True), is_found=False)
    raise UserError(
        f"{table.file} has no 'path' column, and none of {table.listed(places)} names images "
        f"under {locator.root}. Give --root the folder that holds them."
    )


def _likeliest(table: Table, places: list[int], any_will_do: bool) -> int:
    with_suffix = [at for at in places if any(map(names_an_image, table.cells(at)[:SAMPLE]))]
    places = [at for at in with_suffix or places if "mask" not in table.names[at]] or places
    for header in IMAGE_HEADERS:
        if place := [at for at in places if table.leaves[at] == header]:
            return place[0]
    places = [at for at in places if table.names[at]] or places
    if len(places) > 1 and not any_will_do:
        raise UserError(f"{table.file}: {table.listed(places)} all name images. Call one 'path'.")
    return places[0]


def _read_splits(table: Table, free: list[int], has_label: bool) -> tuple[list[str], list[int]]:
    place = named(table, "split")
    found = [place] if place is not None else [at for at in free if _holds_splits(table, at)]
    readings = [[_split(table, row, at) for row in range(len(table.rows))] for at in found]
    if any(reading != readings[0] for reading in readings):
        raise UserError(f"{table.file}: {table.listed(found)} all hold splits. Call one 'split'.")
    if not readings:
        return marks.marked_splits(table, free, has_label)
    splits = readings[0]
    for name in ("test", "val") if "train" in splits else ():
        if splits.count(name) == 1 and splits[(row := splits.index(name)) + 1 :][:2] == ["", ""]:
            raise UserError(
                f"{table.where(row)} is the only {name} row, and has empty splits below it, as "
                "merged cells leave. Fill in the split of every row."
            )
    return splits, found


def _holds_splits(table: Table, place: int) -> bool:
    cells = {cell for cell in set(table.cells(place)) if cell.casefold() not in NO_SPLIT}
    if not cells or len(cells) > MOST_SPLIT_SPELLINGS:
        return False
    splits = [split for cell in cells if (split := split_mentioned(cell))]
    # `train` beside `bus` is a class. Beside `test`, it is a split, whatever else stands there.
    has_pair = len(set(splits)) > 1 and any(map(split_called, cells))
    is_called_so = table.leaves[place] == "partition" or (
        table.leaves[place] in SPLIT_HEADERS and splits
    )
    return bool(has_pair or all(map(split_called, cells)) or is_called_so)


def _split(table: Table, row: int, place: int) -> str:
    cell = table.rows[row][place]
    split = "" if cell.casefold() in NO_SPLIT else split_called(cell) or split_mentioned(cell)
    if split is None:
        raise UserError(f"{table.where(row)}: {cell!r} is not a split. Use train, val or test.")
    return split


def asked_label_columns(table: Table, asked: str | None) -> tuple[list[int], str | None]:
    """Those that the user or the file name as the label, and the class of rows with no mark."""
    if asked:
        own, has_else, otherwise = asked.partition(f",{marks.ELSE}")
        for names in ([own], own.split(",")):
            places = [_called(table, plain_name(name)) for name in names]
            if None not in places:
                return [at for at in places if at is not None], otherwise if has_else else None
        raise UserError(f"--label-column {asked}: {table.file} has only {table.listed()}")
    for name in LABEL_HEADERS[:2]:
        if (place := named(table, name)) is not None:
            return [place], None
    declared = [at for at in table.declared_labels if not BOOKKEEPING.search(table.header[at])]
    return declared if len(declared) == 1 else [], None


def _called(table: Table, name: str) -> int | None:
    """A nested column also goes by any part of its name that no other has."""
    if (place := named(table, name)) is not None:
        return place
    places = [at for at, own in enumerate(table.header) if name in map(plain_name, own.split("."))]
    places = places if len(places) == 1 else [at for at in places if may_be_label(table, at)]
    places = [at for at in places if table.leaves[at] in LABEL_HEADERS] or places
    return places[0] if len(places) == 1 else None


def _label_columns(
    table: Table, free: list[int], is_needed: bool, multi_label: bool | None
) -> list[int]:
    """One column, or several of marks."""
    free = [at for at in free if table.names[at] not in ("path", *OWN_HEADERS[1:])]
    free = [at for at in free if not BOOKKEEPING.search(table.header[at])]
    free = [at for at in free if table.names[at] != "group"] or free
    if len(free) == 1 and is_needed:
        return free
    binary = [at for at in free if marks.is_binary(table, at) and any(table.cells(at))]
    is_tags = len(binary) > 1 and multi_label is not False and marks.is_multi_hot(table, binary)
    if is_tags:  # A column that marks every row, such as `reviewed`, is no tag.
        binary = [at for at in binary if not all(map(marks.truth, table.cells(at)))]
    one_hot = binary if is_tags or (len(binary) > 1 and marks.is_one_hot(table, binary)) else []
    # Of two columns of marks, one may be the label and the other a note.
    taken = [] if is_tags and len(binary) == 2 else one_hot
    singles = _distinct([at for at in free if at not in taken and may_be_label(table, at)], table)
    if called := [at for at in singles if table.leaves[at] in LABEL_HEADERS]:
        singles, one_hot = called, []
    elif one_hot and multi_label:
        return one_hot
    candidates = [[at] for at in singles] + ([one_hot] if one_hot else [])
    candidates += [singles] if multi_label and singles[1:] else []
    if len(candidates) == 1 or not (candidates or is_needed):
        return candidates[0] if candidates else []
    if not candidates:
        raise UserError(
            f"{table.file} has no 'label' column, only {table.listed()}. "
            "Add one, or name it with --label-column."
        )
    marks.refuse_strays(table, singles)
    names = [",".join(table.header[at] for at in places) for places in candidates]
    raise UserError(
        f"{table.file}: the label may be {' or '.join(map(repr, names))}. "
        "Choose with --label-column.",
        choices={
            _described(table, name, places): {"label-column": name}
            for name, places in zip(names[:MOST_CHOICES], candidates, strict=False)
        },
    )


def _described(table: Table, name: str, places: list[int]) -> str:
    are_marks = len(places) > 1 and marks.is_binary(table, places[0])
    cells = {row[at] for row in table.rows for at in places}
    classes = name.split(",") if are_marks else sorted(cells - {""})
    return f"{name!r} has {len(classes):,} classes, such as {', '.join(map(repr, classes[:3]))}"


def may_be_label(table: Table, place: int) -> bool:
    """Its values repeat. Fractions are measures, unless no header tells what they are."""
    counts = Counter(filter(None, table.cells(place)))
    if table.leaves[place] in LABEL_HEADERS and len(counts) > 1:
        return True
    measures = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in counts)
    return 2 < 2 * len(counts) <= counts.total() and not (measures and table.has_header)


def _distinct(places: list[int], table: Table) -> list[int]:
    """Of columns that say the same, such as a class's number and its name, the name."""

    def rank(at: int) -> tuple[bool, bool, bool]:
        is_id = bool(re.search(r"(^|_)id$", table.leaves[at])) and at not in table.declared_labels
        return _are_numbers(table.cells(at)), is_id, table.leaves[at] not in LABEL_HEADERS

    by_pattern: dict[tuple[int, ...], int] = {}
    for place in sorted(places, key=rank):
        numbers: dict[str, int] = {}
        pattern = tuple(numbers.setdefault(cell, len(numbers)) for cell in table.cells(place))
        by_pattern.setdefault(pattern, place)
    return sorted(by_pattern.values())


def _are_numbers(cells: Sequence[str] | set[str]) -> bool:
    return all(map(str.isdecimal, filter(None, cells)))
