"""Classes and splits, from the names of the folders that images lie in."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from tutelage._runtime.progress import say, some_names
from tutelage.data.entry import Entry
from tutelage.data.split_names import split_called, split_mentioned
from tutelage.errors import UserError

NOT_A_CLASS = re.compile(
    r"(part|shard|batch|chunk|fold|folder|dir|data|set|subset|vol|volume|images?|imgs?)[ _-]?\d+"
    r"|images|imgs|masks|annotations|jpegimages|unknown|unlabell?ed",
    re.IGNORECASE,
)
"""If every folder is called so, they are shards or kinds of file."""


def read_folders(
    root: Path, images: list[Path], known_classes: Collection[str] = ()
) -> list[Entry]:
    """Label the images under `root`: CLASS/, SPLIT/CLASS/ or CLASS/SPLIT/."""
    if all(image.parent == root for image in images):
        raise _no_class_folders(f"{root} holds", images)
    folders = _by_subfolder(root, images)
    inner = {name: _subfolder_names(root / name, members) for name, members in folders.items()}
    if splits := _split_folders(root, inner, images):
        return _read_splits(root, folders, splits)
    if _are_containers(inner, known_classes):
        return [
            entry
            for name, members in folders.items()
            for entry in read_folders(root / name, members, known_classes)
        ]

    with_splits = [name for name in folders if any(map(split_called, inner[name]))]
    if len(with_splits) == len(folders):
        return [
            entry for name in folders for entry in _read_class_of_splits(root / name, folders[name])
        ]
    for name in with_splits:
        if len(set(map(split_called, inner[name])) - {None}) > 1:
            raise UserError(
                f"{root / name} holds split folders, but not all the folders beside it do. "
                "If it is the data set, give it as DATA. If it is a class, split the others too."
            )
    for name in filter(split_called, folders if len(folders) > 1 else ()):
        say(f"Reading {root / name} as a class, not a split: it holds no class folders.")
    return _read_classes(root, folders, "train", known_classes)


def _are_containers(inner: dict[str, set[str]], known_classes: Collection[str]) -> bool:
    """A lone folder of folders, as unzipping leaves, or shards that each hold class folders."""
    is_plain = len(inner) == 1 or all(map(NOT_A_CLASS.fullmatch, inner))
    return is_plain and all(inner.values()) and not inner.keys() & set(known_classes)


def _read_splits(root: Path, folders: dict[str, list[Path]], splits: dict[str, str]) -> list[Entry]:
    found: dict[str, list[Entry]] = {}
    trained: set[str] = set()
    for name in sorted(splits, key=lambda name: splits[name] != "train"):
        found[name] = _read_split(root / name, folders[name], splits[name], trained)
        trained = trained or {entry.label for entry in found[name]}
    return [entry for name in splits for entry in found[name]]


def _read_split(folder: Path, images: list[Path], split: str, trained: set[str]) -> list[Entry]:
    folders = _by_subfolder(folder, images)
    inner = {name: _subfolder_names(folder / name, members) for name, members in folders.items()}
    if _are_containers(inner, trained):
        parts = (_read_split(folder / name, folders[name], split, trained) for name in folders)
        return [entry for part in parts for entry in part]
    is_flat = all(split_mentioned(name) or NOT_A_CLASS.fullmatch(name) for name in folders)
    if trained and folders and is_flat and not trained & folders.keys():
        say(f"Left out {folder}: its images lie in no class folders.")
        return []
    return _read_classes(folder, folders, split, trained)


def _read_classes(
    folder: Path, classes: dict[str, list[Path]], split: str, known: Collection[str]
) -> list[Entry]:
    if classes and all(NOT_A_CLASS.fullmatch(name) and name not in known for name in classes):
        images = [image for members in classes.values() for image in members]
        raise _no_class_folders(f"{folder} holds {some_names(list(classes))}, but", images)
    return [_entry(image, name, split) for name in classes for image in classes[name]]


def _no_class_folders(subject: str, images: list[Path]) -> UserError:
    starts = Counter(re.split(r"[\d._-]", image.stem)[0] for image in images)
    names = [name for name, count in starts.items() if name and count > 1]
    hint = f" The files' names start with {some_names(names)}, which may be classes." * (
        len(names) > 1
    )
    return UserError(
        f"{subject} no class folders.{hint} Put each class's images in a folder of its own, "
        "give a manifest of paths and labels, or name the classes with --classes."
    )


def _entry(image: Path, label: str, split: str) -> Entry:
    # macOS and other systems spell the same accented name with different code points.
    return Entry(str(image), str(image), unicodedata.normalize("NFC", label), split)


def _by_subfolder(folder: Path, images: list[Path]) -> dict[str, list[Path]]:
    """Group images by the subfolder they lie under. Those in no subfolder are left out, aloud."""
    depth = len(folder.parts)
    groups = defaultdict(list)
    for image in images:
        groups[image.parts[depth] if len(image.parts) > depth + 1 else ""].append(image)
    if loose := groups.pop("", None):
        say(
            f"Left out {len(loose):,} of the images, such as {loose[0].name}: they lie directly "
            f"in {folder}, not in a folder that gives their class or split."
        )
    return groups


def _subfolder_names(folder: Path, images: list[Path]) -> set[str]:
    above, depth = folder.parts, len(folder.parts)
    paths = (image.parts for image in images)
    return {parts[depth] for parts in paths if len(parts) > depth + 1 and parts[:depth] == above}


def _split_folders(root: Path, classes: dict[str, set[str]], images: list[Path]) -> dict[str, str]:
    """Which folders are splits, given their subfolders. A folder called `train` may be a class."""
    # `seg_train` beside `seg_test` is a split. `freight train` beside `bus` is not.
    mentioned = {split_mentioned(name) for name in classes if classes[name]} - {None}
    read_name = split_mentioned if len(mentioned) > 1 else split_called
    splits = {name: split for name in classes if (split := read_name(name))}
    if not any(classes[name] for name in splits):
        if len(splits) > 1:
            raise _no_class_folders(f"The splits in {root} ({', '.join(splits)}) hold", images)
        return {}

    _refuse_two_for_one(root, splits)
    for name, split in splits.items():
        if split == "train" and not classes[name]:
            raise UserError(f"{root / name} holds no class folders. Give each class its own.")
    known_classes = {label for name in splits for label in classes[name]}
    others = sorted(classes.keys() - splits.keys())
    for name in others:
        if len(others) >= len(splits) or name in known_classes:
            raise UserError(
                f"{root} holds both split folders ({', '.join(splits)}) and what may be a class "
                f"({name}). Move one or the other away, or give a manifest of paths and labels."
            )
        say(f"Left out {root / name}: it is not a train, val or test folder.")
    return splits


def _read_class_of_splits(folder: Path, images: list[Path]) -> list[Entry]:
    folders = _by_subfolder(folder, images)
    splits = {name: split for name in folders if (split := split_called(name))}
    if others := folders.keys() - splits.keys():
        raise UserError(
            f"{folder / min(others)} lies beside split folders but is not one. "
            "Move it into one of them, or give a manifest of paths and labels."
        )
    _refuse_two_for_one(folder, splits)
    return [_entry(image, folder.name, splits[name]) for name in folders for image in folders[name]]


def _refuse_two_for_one(folder: Path, splits: dict[str, str]) -> None:
    first: dict[str, str] = {}
    for name, split in splits.items():
        if first.setdefault(split, name) != name:
            raise UserError(
                f"{folder} holds two folders for the {split} split, {first[split]} and {name}. "
                "Merge them, or move one away."
            )
