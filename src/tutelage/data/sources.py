"""What DATA may be: class folders, a label file, Parquet shards, or the name of a data set."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tutelage._runtime.progress import some_names
from tutelage.data.entry import Entry
from tutelage.data.labelled_folder import read_labelled_folder
from tutelage.data.listing import absolute, is_image, keep_images, say_passed_over, walk
from tutelage.data.named import NAMES, named_table
from tutelage.data.tables.manifests import Reading, read_manifest
from tutelage.data.tables.parquet import is_parquet
from tutelage.data.tables.shards import read_shards
from tutelage.data.text_files import read_text_folder, unlabelled_texts
from tutelage.errors import UserError


@dataclass(frozen=True)
class Source:
    entries: list[Entry]
    origin: str
    """Where the labels come from, in words."""
    listed_from: Path | None = None
    """If label files list the images, the folder in which they may have missed some."""


def read_source(
    data: str | Path,
    root: Path | None = None,
    *,
    label_column: str | None = None,
    with_difficulty: bool = False,
    known_classes: Collection[str] = (),
    names: Sequence[str] = (),
    multi_label: bool | None = None,
    text_column: str | None = None,
) -> list[Entry]:
    """The images of a source, in a fixed order. A manifest's relative paths start from `root`.

    Given the classes' `names`, a source need have no labels.
    """
    reading = Reading(
        root, label_column, with_difficulty, names, multi_label=multi_label, text_column=text_column
    )
    return open_source(data, reading, known_classes).entries


def open_source(data: str | Path, reading: Reading, known_classes: Collection[str] = ()) -> Source:
    path, root = absolute(Path(data)), reading.root
    if root is not None and not root.is_dir():
        raise UserError(f"--root {root} is not a folder. Give the one that paths start from.")
    if path.is_dir():
        source = _read_folder(path, reading, known_classes)
    elif path.exists():
        source = Source(read_manifest(path, reading), str(path), absolute(root or path.parent))
    elif (name := str(data)) in NAMES:
        _refuse_difficulty(name, reading.with_difficulty)
        entries = read_manifest(named_table(name), Reading(), name=name)
        source = Source(entries, f"the data set {name}")
    else:
        raise UserError(
            f"There is no file or folder {data}. Give a folder of class folders, "
            f"a label file, or one of {', '.join(NAMES)}."
        )
    if not source.entries:
        raise UserError(f"{data} lists no images. Add a row for each, with its path and label.")
    return source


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


def list_unlabelled(place: Path, is_text: bool, text_column: str | None = None) -> list[Entry]:
    if is_text:
        return unlabelled_texts(place.absolute(), text_column)
    files = (str(file.absolute()) for file in list_images([place]))
    return [Entry(file, file) for file in files]


def _read_folder(folder: Path, reading: Reading, known_classes: Collection[str]) -> Source:
    images: list[Path] = []
    others: list[Path] = []
    for file in walk(folder):
        (images if is_image(file) else others).append(file)
    shards = list(filter(is_parquet, others))
    # A data set's repository may have a folder of pictures for its README beside the shards.
    if shards and len({image.parent for image in images}) < 2:
        return Source(read_shards(folder, shards, reading), f"the Parquet files in {folder}")
    if not images and (texts := read_text_folder(folder, others, reading, known_classes)):
        return Source(texts, str(folder))
    if not images:
        packed = next((it for it in others if it.suffix in (".zip", ".tar", ".gz", ".tgz")), None)
        hint = f"Unpack {packed.name} first." if packed else "Give a folder that holds some."
        raise UserError(f"{folder} holds no images. {hint}")
    entries, files = read_labelled_folder(folder, images, others, reading, known_classes)
    say_passed_over(sorted(set(others).difference(it.file for it in files)))
    if not (used := sorted(it.file for it in files if it.label_column)):
        _refuse_difficulty(folder, reading.with_difficulty)
        return Source(entries, f"the names of the folders in {folder}")
    names = some_names([str(file.relative_to(folder)) for file in used])
    return Source(entries, f"{names} in {folder}", absolute(reading.root or folder))


def _refuse_difficulty(source: str | Path, with_difficulty: bool) -> None:
    if with_difficulty:
        raise UserError(
            f"{source} has no 'difficulty' column. Give a manifest that has, or another --scorer."
        )
