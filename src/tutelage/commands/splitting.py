"""Decides what each image is used for, and says so."""

from dataclasses import replace

import numpy as np

from tutelage._runtime.progress import say, say_cases
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.data.groups import copy_groups
from tutelage.data.splits import Splits, has_scarce_labels, make_splits
from tutelage.images.image_set import ImageSet
from tutelage.images.look_alikes.grouping import Groups, group_images
from tutelage.runs import format1
from tutelage.runs.folder import Run


def split_by_copies(images: ImageSet, val_share: float | None) -> Splits:
    """By identical pixels alone, which is quick. Runs that stored no splits have these."""
    exact = copy_groups(images.digests)
    return _split(images, Groups(exact, exact), val_share)


def format1_splits(run: Run, images: ImageSet) -> tuple[Splits, str]:
    """The splits that a run which stored none would have made, and its fingerprint if it did."""
    # Such a run took every label as it was typed.
    classes = sorted({entry.label for entry in images.listed} - {""})
    number = {name: place for place, name in enumerate(classes)}
    labels = np.array([number.get(entry.label, -1) for entry in images.entries])
    images = replace(images, classes=classes, labels=labels)
    splits = split_by_copies(images, run.settings.get("val_share"))
    proof = format1.fingerprint(images.digests, images.classes, images.given_difficulty, splits)
    return splits, proof


def split_by_look_alikes(
    images: ImageSet, features: Rows | None, val_share: float | None, world: World
) -> Splits:
    given, labels = images.given_splits, images.labels
    has_test = ((given == "test") & (labels >= 0)).any()
    if val_share is None and has_test and has_scarce_labels(labels[given == "train"]):
        val_share = 0
    return _split(images, world.agree(world.is_first and group_images(images, features)), val_share)


def _split(images: ImageSet, groups: Groups, val_share: float | None) -> Splits:
    distinct = np.zeros(len(images.labels), bool)
    labelled = np.flatnonzero(images.labels >= 0)
    firsts = np.unique(copy_groups(images.digests)[labelled], return_index=True)[1]
    distinct[labelled[firsts]] = True
    return make_splits(images.given_splits, images.labels, *groups, val_share, distinct)


def twin_paths(images: ImageSet, splits: Splits) -> dict[str, str]:
    """For each image of which a later split holds a near-copy, the path of that."""
    rows = np.flatnonzero(splits.twins >= 0)
    return {images.entries[row].path: images.entries[splits.twins[row]].path for row in rows}


def say_splits(images: ImageSet, splits: Splits) -> None:
    say_cases(
        "identical or nearly so to one in another split, and left out of training",
        [f"{path} = {twin}" for path, twin in twin_paths(images, splits).items()],
    )
    homes: dict[str, set[str]] = {}
    for entry in images.entries:
        homes.setdefault(entry.group, set()).add(entry.split)
    if parted := [group for group, names in homes.items() if group and len(names) > 1]:
        say(
            f"{len(parted):,} of the manifest's groups, such as {parted[0]!r}, lie in several "
            "of its splits. They are kept as given, so held-out accuracy may be too high."
        )
    unlabeled = images.labels[splits.train] < 0
    rows = {"train": splits.train[~unlabeled], "unlabeled": splits.train[unlabeled]}
    sizes = []
    for name, own in (rows | {"val": splits.val, "test": splits.test}).items():
        groups = len(np.unique(splits.groups[own]))
        if len(own):
            sizes.append(f"{len(own):,} {name}" + f" in {groups:,} groups" * (groups < len(own)))
    say(f"Splits: {', '.join(sizes)}")
