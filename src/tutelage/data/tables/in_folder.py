"""Label files in a data set's folder. One that names its images is used, or stops the run."""

import re
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from tutelage._runtime.progress import quiet
from tutelage.data.classes import plain_label
from tutelage.data.entry import Entry
from tutelage.data.split_names import split_mentioned
from tutelage.data.tables import columns
from tutelage.data.tables.formats import TABLE_SUFFIXES, WORKBOOKS
from tutelage.data.tables.locator import ImageIndex, Locator
from tutelage.data.tables.manifests import Reading, open_table, read_rows
from tutelage.data.tables.parquet import is_parquet
from tutelage.data.tables.shards import split_name
from tutelage.data.tables.table import Table
from tutelage.errors import UserError

NOT_LABEL_FILES = re.compile(
    r"submission|readme|licen[cs]e|^~\$|^(scores|corrections|decisions)\b", re.IGNORECASE
)
OTHER_FORMATS = (".yaml", ".yml", ".toml", ".mat", ".pkl", ".db", ".sqlite")
"""These are not read, but must not be passed over if they name the images."""
FEWEST_MENTIONS = 10


@dataclass(frozen=True)
class LabelFile:
    file: Path
    label_column: str
    """Empty for a mere list of images, which may still give their split."""
    is_declared: bool
    """Whether the file itself calls that column a label or a class."""
    entries: list[Entry]
    """Their split is empty if the file gives none."""


def read_label_files(
    folder: Path, others: list[Path], images: list[Path], reading: Reading, needs_label: bool
) -> list[LabelFile]:
    """Those among the `others` that name some of the images."""
    index = ImageIndex(reading.root) if reading.root else ImageIndex(folder, images)
    found: list[LabelFile] = []
    main: Table | None = None
    lacking: list[UserError] = []
    for file in _candidates(folder, others, images):
        locator = Locator(file, reading.root, index)
        if not (listing := _naming_images(file, locator, len(images))):
            continue
        table, image = listing
        asked, has_label = reading.label_column, True
        # A data set's files share their columns, and its test file may just lack the label.
        if main and not asked and set(table.names) <= set(main.names):
            asked = next(it.label_column for it in found if it.label_column)
        try:
            columns.asked_label_columns(table, asked)
        except UserError as error:
            lacking.append(error)
            has_label = False
        uses = columns.find_uses(table, image, asked, needs_label, reading.multi_label, has_label)
        split = split_mentioned(split_name(folder, file) or "") or ""
        own = replace(reading, with_difficulty=reading.with_difficulty and any(uses.labels))
        with quiet() if main or not any(uses.labels) else nullcontext():
            entries = read_rows(table, uses, locator, own, split)
        column = ",".join(table.header[at] for at in uses.labelling) * any(uses.labels)
        is_declared = any(
            at in table.declared_labels or table.leaves[at] in columns.LABEL_HEADERS
            for at in uses.labelling
        )
        found.append(LabelFile(file, column and (asked or column), is_declared, entries))
        main = main or (table if column else None)
    if lacking and not main:
        raise lacking[0]
    return found


def merged(
    folder: Path, files: list[LabelFile], root: Path | None
) -> tuple[list[Entry], dict[str, str]]:
    """The rows of the files that have labels, and the split that any file gives each image."""
    said: dict[tuple[str, str], tuple[Path, set[str]]] = {}
    entries = []
    for it in sorted(files, key=lambda it: it.file):
        if it.label_column:
            entries += [e for e in it.entries if (e.path, "labels") not in said]
        own = defaultdict(set)
        for entry in it.entries:
            for kind, value in (("labels", plain_label(entry.label)), ("splits", entry.split)):
                if value:
                    own[entry.path, kind].add(value)
        for (path, kind), values in own.items():
            first, earlier = said.setdefault((path, kind), (it.file, values))
            if earlier != values:
                raise UserError(
                    f"{folder} holds several label files, and {first} and {it.file} give "
                    f"{Path(path).name} different {kind}. Give one as DATA.",
                    choices={
                        f"By {own.file.relative_to(folder)}": {
                            "data": str(own.file),
                            "root": str(root or folder),
                        }
                        for own in files[: columns.MOST_CHOICES]
                        if own.label_column
                    },
                )
    entries = [e for e in entries if e.label or (e.path, "labels") not in said]
    return entries, {path: min(it[1]) for (path, kind), it in said.items() if kind == "splits"}


def _candidates(folder: Path, others: list[Path], images: list[Path]) -> list[Path]:
    """The main label file comes first: the largest that is not of a held-out split."""
    runs = [file.parent for file in others if file.name == "fingerprint.txt"]
    files = [
        file
        for file in others
        if file.suffix.lower() in (*TABLE_SUFFIXES, *OTHER_FORMATS) or is_parquet(file)
        if not (NOT_LABEL_FILES.search(file.stem) or any(map(file.is_relative_to, runs)))
    ]
    stems = {image.stem for image in images} if files else set()
    beside = {
        file for file in files if file.stem in stems
    }  # One for each image: captions or boxes.
    files = [file for file in files if len(beside) == 1 or file not in beside]
    return sorted(
        files,
        key=lambda file: (
            split_mentioned(split_name(folder, file) or "") in ("val", "test"),
            -file.stat().st_size,
        ),
    )


def _naming_images(
    file: Path, locator: Locator, count: int
) -> tuple[Table, columns.ImageColumn] | None:
    """None for a file about something else. One that speaks of the images must be readable."""
    table = None
    try:
        if file.suffix.lower() in OTHER_FORMATS:
            raise UserError(
                f"{file} names these images, but its format is not read. Save it as CSV."
            )
        with quiet():
            table = open_table(file)
        if not table.rows or table.packed:
            return None
        image = columns.image_column(table, locator)
    except UserError:
        is_sealed = table is None and (file.suffix.lower() in WORKBOOKS or is_parquet(file))
        if is_sealed or _mentions(file, table, locator.index, count):
            raise
        return None
    if not image.is_found:
        return (table, image) if _mentions(file, table, locator.index, count) else None
    # The numbers of a log or of a list of classes may be those of images by chance.
    places = [at for at in range(len(table.header)) if at != image.place]
    is_by_chance = (
        places
        and all(row[image.place or 0].isdecimal() for row in table.rows)
        and not any(columns.may_be_label(table, at) for at in places)
    )
    return None if is_by_chance else (table, image)


def _mentions(file: Path, table: Table | None, index: ImageIndex, count: int) -> bool:
    """Whether many of its words are images' names. Bare numbers count only in a broken CSV."""
    if table and file.suffix.lower() in (*WORKBOOKS, ".parquet"):
        text = " ".join(cell for row in table.rows for cell in row)
    else:
        try:
            text = file.read_bytes().replace(b"\0", b"").decode(errors="replace")
        except OSError:
            return file.suffix.lower() == ".csv"
    takes_numbers = table is None and file.suffix.lower() == ".csv"
    words = {word for word in re.findall(r"[\w.-]+", text) if takes_numbers or not word.isdecimal()}
    names = (w for w in words if w in index.by_name or index.in_other_formats(w))
    return len(list(names)) >= min(FEWEST_MENTIONS, max(2, count / 2))
