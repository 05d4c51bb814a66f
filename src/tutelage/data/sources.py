"""What DATA may be: class folders, a label file, Parquet shards, or the name of a data set."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tutelage.data.class_names import read_loose
from tutelage.data.entry import Entry
from tutelage.data.folders import read_folders
from tutelage.data.listing import absolute, is_image, keep_images, walk
from tutelage.data.named import NAMES, named_table
from tutelage.data.tables import in_folder
from tutelage.data.tables.manifests import Reading, read_manifest
from tutelage.data.tables.parquet import is_parquet
from tutelage.errors import UserError


def read_source(
    data: str | Path,
    root: Path | None = None,
    *,
    label_column: str | None = None,
    with_difficulty: bool = False,
    known_classes: Collection[str] = (),
    names: Sequence[str] = (),
) -> list[Entry]:
    """The images of a source, in a fixed order. A manifest's relative paths start from `root`.

    Given the classes' `names`, a source need have no labels.
    """
    path, reading = absolute(Path(data)), Reading(root, label_column, with_difficulty, names)
    if root is not None and not root.is_dir():
        raise UserError(f"--root {root} is not a folder. Give the one that paths start from.")
    if path.is_dir():
        entries = _read_folder(path, reading, known_classes)
    elif path.exists():
        entries = read_manifest(path, reading)
    elif (name := str(data)) in NAMES:
        _refuse_difficulty(name, with_difficulty)
        entries = read_manifest(named_table(name), Reading(), name=name)
    else:
        raise UserError(
            f"There is no file or folder {data}. Give a folder of class folders, "
            f"a label file, or one of {', '.join(NAMES)}."
        )
    if not entries:
        raise UserError(f"{data} lists no images. Add a row for each, with its path and label.")
    return entries


def list_images(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the images at any depth under the folders named."""
    images = []
    for path in paths:
        if not path.exists():
            raise UserError(f"There is no file or folder {path}. Check its spelling.")
        found = keep_images(walk(path)) if path.is_dir() else [path]
        if not found:
            raise UserError(f"There are no images in {path}. Give a folder that holds some.")
        images += found
    return images


def _read_folder(folder: Path, reading: Reading, known_classes: Collection[str]) -> list[Entry]:
    files = list(walk(folder))
    shards = list(filter(is_parquet, files))
    # A data set's repository may have a folder of pictures for its README beside the shards.
    if shards and len({file.parent for file in files if is_image(file)}) < 2:
        return in_folder.read_shards(folder, shards, reading)
    if not (images := keep_images(files)):
        packed = next(
            (file for file in files if file.suffix in (".zip", ".tar", ".gz", ".tgz")), None
        )
        hint = f"Unpack {packed.name} first." if packed else "Give a folder that holds some."
        raise UserError(f"{folder} holds no images. {hint}")
    label_files = in_folder.possible_label_files(files, images)
    if reading.names:
        labelled, _ = in_folder.read_label_files(folder, label_files, replace(reading, names=()))
        return labelled or read_loose(folder, images, reading.names)
    try:
        entries = read_folders(folder, images, known_classes)
    except UserError as problem:
        labelled, errors = in_folder.read_label_files(folder, label_files, reading)
        hint = f" Or give a label file in it as DATA; this one fails: {errors[0]}" if errors else ""
        if not labelled:
            raise UserError(f"{problem}{hint}") from None
        return labelled
    if reading.label_column or len({entry.label for entry in entries}) < 2:
        labelled, errors = in_folder.read_label_files(folder, label_files, reading)
        if errors and not labelled:
            raise errors[0]
        if labelled:
            return labelled
    in_folder.require_agreement(folder, label_files, reading, entries)
    _refuse_difficulty(folder, reading.with_difficulty)
    return entries


def _refuse_difficulty(source: str | Path, with_difficulty: bool) -> None:
    if with_difficulty:
        raise UserError(
            f"{source} has no 'difficulty' column. Give a manifest that has, or another --scorer."
        )
