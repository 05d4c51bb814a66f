"""Images as version 1 of the decoder gave them, by which earlier runs and corrections name them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tutelage._runtime.ranks import World
from tutelage.data.corrections import Corrections
from tutelage.data.entry import Entry, are_texts
from tutelage.images.store import build_store
from tutelage.runs.folder import IMAGES, Run
from tutelage.runs.migrations.splits import recovered_splits
from tutelage.samples.sample_set import SampleSet


def as_first_read(run: Run, images: SampleSet, may_reorder: bool, world: World) -> SampleSet:
    """Work that an earlier release began goes on with its pixels and its order of classes."""

    def fits(images: SampleSet) -> bool:
        has_splits = run.splits_file.exists()
        proof = images.fingerprint.hex() if has_splits else recovered_splits(run, images)[1]
        return proof == run.fingerprints[IMAGES]

    if not run.config.exists() or images.is_text or fits(images):
        return images
    decoded = [images, as_released(images, world)]
    if may_reorder:
        decoded += map(_in_alphabetical_order, list(decoded))
    return next(filter(fits, decoded), images)


def _in_alphabetical_order(images: SampleSet) -> SampleSet:
    classes = sorted(images.classes)
    place = {name: at for at, name in enumerate(classes)}
    numbers = np.array([*map(place.__getitem__, images.classes), -1])
    return replace(images, classes=classes, labels=numbers[images.labels])


def by_todays_contents(
    found: Corrections, entries: list[Entry], contents: list[bytes], world: World
) -> Corrections:
    """Earlier releases named a high-depth image by its pixels at the data set's scale."""
    if found.keys() <= set(contents) or are_texts(entries):
        return found
    is_training = np.array([entry.split != "test" for entry in entries])
    earlier = released_contents([entry.file for entry in entries], is_training, world)
    today = dict(zip(earlier, contents, strict=True))
    return {today.get(key, key): correction for key, correction in found.items()}


def released_contents(files: Sequence[str], is_training: np.ndarray, world: World) -> list[bytes]:
    """Each file's digest in this data set, and an empty one if it is unreadable."""
    store = build_store(files, [], world)
    readable = np.setdiff1d(np.arange(len(files)), list(store.unreadable))
    found = dict(zip(readable, store.contents, strict=True))
    if len(deep := readable[store.is_deep]):
        own = [files[row] for row in deep]
        earlier = build_store(own, [], world, None, np.asarray(is_training)[deep], version=1)
        found.update(zip(deep, earlier.digests, strict=True))
    return [found.get(row, b"") for row in range(len(files))]


def as_released(images: SampleSet, world: World) -> SampleSet:
    """The same images with the pixels, and so the fingerprint, that version 1 gave them."""
    if images.digests == images.contents:
        return images
    files = [entry.file for entry in images.entries]
    store = build_store(files, images.views, world, None, images.given_splits != "test", version=1)
    return replace(images, digests=store.digests, views=store.views, decoding=store.decoding)
