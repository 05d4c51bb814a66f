"""What DATA may be: class folders, a manifest, Parquet shards, or the name of a data set."""

from collections.abc import Iterable
from pathlib import Path

from tutelage.data.entry import Entry
from tutelage.data.folders import read_folders
from tutelage.data.listing import absolute, is_image, keep_images, walk
from tutelage.data.manifests import is_parquet, read_csv, read_parquet, read_shards
from tutelage.data.named import NAMES, named_table
from tutelage.errors import UserError


def read_source(
    data: str | Path, root: Path | None = None, *, with_difficulty: bool = False
) -> list[Entry]:
    """The images of a source, in a fixed order. A manifest's relative paths start from `root`."""
    path = absolute(Path(data))
    if root is not None and not root.is_dir():
        raise UserError(f"--root {root} is not a folder. Give the one that paths start from.")
    if path.is_dir():
        entries = _read_folder(path, root, with_difficulty)
    elif path.exists():
        read = read_parquet if is_parquet(path) else read_csv
        try:
            entries = read(path, root, with_difficulty)
        except PermissionError as error:
            raise UserError(f"Cannot open {error.filename}. Check its permissions.") from error
    elif (name := str(data)) in NAMES:
        _refuse_difficulty(name, with_difficulty)
        entries = read_parquet(named_table(name), None, with_difficulty=False, name=name)
    else:
        raise UserError(
            f"There is no file or folder {data}. Give a folder of class folders, "
            f"a CSV or Parquet manifest, or one of {', '.join(NAMES)}."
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


def _read_folder(folder: Path, root: Path | None, with_difficulty: bool) -> list[Entry]:
    files = list(walk(folder))
    shards = list(filter(is_parquet, files))
    # A data set's repository may have a folder of pictures for its README beside the shards.
    if shards and len({file.parent for file in files if is_image(file)}) < 2:
        return read_shards(folder, shards, root, with_difficulty)
    _refuse_difficulty(folder, with_difficulty)
    images = keep_images(files)
    if all(image.parent == folder for image in images):
        raise UserError(
            f"{folder} holds no {'class folders' if images else 'images'}. Put each class's images "
            "in a folder of its own, or give a manifest of paths and labels."
        )
    return read_folders(folder, images)


def _refuse_difficulty(source: str | Path, with_difficulty: bool) -> None:
    if with_difficulty:
        raise UserError(
            f"{source} has no 'difficulty' column. Give a manifest that has, or another --scorer."
        )
