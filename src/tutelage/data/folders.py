"""Classes and splits, from the names of the folders that images lie in."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from tutelage._runtime.progress import say
from tutelage.data.entry import Entry
from tutelage.data.split_names import split_called, split_mentioned
from tutelage.errors import UserError


def read_folders(root: Path, images: list[Path]) -> list[Entry]:
    """Label the images under `root`: CLASS/, SPLIT/CLASS/ or CLASS/SPLIT/."""
    folders = _by_subfolder(root, images)
    inner = {name: _subfolder_names(root / name, members) for name, members in folders.items()}
    if splits := _split_folders(root, inner):
        return [
            entry
            for name, split in splits.items()
            for entry in _read_split(root / name, folders[name], split)
        ]

    with_splits = [name for name in folders if any(map(split_called, inner[name]))]
    if len(folders) == len(with_splits) == 1:  # Unzipping leaves a folder around the splits.
        [(name, members)] = folders.items()
        if any(_subfolder_names(root / name / split, members) for split in inner[name]):
            return read_folders(root / name, members)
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
    for name in filter(split_called, folders):
        say(f"Reading {root / name} as a class, not a split: it holds no class folders.")
    return [_entry(image, name, "train") for name in folders for image in folders[name]]


def _read_split(folder: Path, images: list[Path], split: str) -> list[Entry]:
    classes = _by_subfolder(folder, images)
    if list(classes) == [folder.name] and _subfolder_names(folder / folder.name, images):
        return _read_split(folder / folder.name, classes[folder.name], split)  # train/train/cat
    return [_entry(image, name, split) for name in classes for image in classes[name]]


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


def _split_folders(root: Path, classes: dict[str, set[str]]) -> dict[str, str]:
    """Which folders are splits, given their subfolders. A folder called `train` may be a class."""
    # `seg_train` beside `seg_test` is a split. `freight train` beside `bus` is not.
    mentioned = {split_mentioned(name) for name in classes if classes[name]} - {None}
    read_name = split_mentioned if len(mentioned) > 1 else split_called
    splits = {name: split for name in classes if (split := read_name(name))}
    if not any(classes[name] for name in splits):
        if len(splits) > 1:
            raise UserError(
                f"The split folders in {root} ({', '.join(splits)}) hold no class folders. "
                "Put each class in a folder of its own, or give a manifest of paths and labels."
            )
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
