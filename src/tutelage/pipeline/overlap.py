"""What some images have in common with each other, and with those that a run was made from."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tutelage._runtime.progress import say
from tutelage.curriculum.arrays import strata_of
from tutelage.data.groups import connected, copy_groups, first_of_each, pairs_within
from tutelage.data.hold_out import loosened
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.export.model_file import ModelFile
from tutelage.images.look_alikes.near_copies import find_near_copies
from tutelage.images.store import Pixels
from tutelage.pipeline.run_images import load_run_images, rows_among, splits_of
from tutelage.runs.folder import Run
from tutelage.runs.lineage import read_ancestry
from tutelage.samples.grouping import group_samples
from tutelage.samples.sample_set import SampleSet
from tutelage.text.near_copies import near_copy_pairs


class Overlap(NamedTuple):
    groups: np.ndarray
    is_seen: np.ndarray | None
    """Whether each image, or a near-copy of it, was trained on. None if that cannot be known."""
    is_the_hold_out: bool = False
    """Whether these are the images and the labels that the run was measured on."""


def find_overlap(
    samples: SampleSet, labels: np.ndarray, model: ModelFile, run: Run | None
) -> Overlap:
    """The run's own images are taken as the run took them, so that both give one interval."""
    stored, targets = run and splits_of(run, model), labels
    labels = strata_of(targets)
    if not (run and stored):
        return Overlap(_own_groups(samples), None)
    digests, splits = stored
    rows = rows_among(samples.digests, digests)
    trained = read_ancestry(run).train | {digests[row] for row in splits.train}
    is_new = rows < 0
    is_seen = (
        np.array([it in trained for it in samples.digests]) | (splits.seen_as[rows] >= 0) & ~is_new
    )
    pairs = [pairs_within(np.where(is_new, -1 - np.arange(len(rows)), splits.groups[rows]))]
    if is_new.any():
        found = pairs_within(_own_groups(samples))
        pairs.append(found[is_new[found].any(1)])
        is_seen[is_new] |= _have_copies(samples, labels, np.flatnonzero(is_new), run, model, stored)
    counted = sorted(it for it in zip(samples.digests, labels.tolist(), strict=True) if it[1] >= 0)
    is_the_hold_out = targets.ndim == 1 and any(
        counted == sorted((digests[row], int(splits.labels[row])) for row in own)
        for own in (splits.held_out, splits.held_out_with_copies)
    )
    return Overlap(connected(len(rows), np.concatenate(pairs)), is_seen, is_the_hold_out)


def _own_groups(samples: SampleSet) -> np.ndarray:
    """As if all were in one split."""
    samples = replace(samples, entries=[replace(entry, split="train") for entry in samples.entries])
    rows = np.arange(len(samples.labels))
    distinct = np.isin(rows, first_of_each(rows, copy_groups(samples.digests)))
    levels = group_samples(samples, None).levels
    return loosened(levels, samples.labels, samples.given_splits, distinct)


@dataclass(frozen=True)
class _SideBySide:
    """Some rows of one store, and then some of another."""

    stores: tuple[Pixels, Pixels]
    rows: tuple[np.ndarray, np.ndarray]

    def __getitem__(self, ids: Any) -> np.ndarray:
        count = len(self.rows[0])
        places = [np.flatnonzero(ids < count), np.flatnonzero(ids >= count)]
        rows = np.concatenate(self.rows)[ids]
        parts = [it[rows[at]] for it, at in zip(self.stores, places, strict=True) if len(at)]
        return np.concatenate(parts)[np.concatenate(places).argsort()]


def _have_copies(
    samples: SampleSet,
    labels: np.ndarray,
    new: np.ndarray,
    run: Run,
    model: ModelFile,
    stored: tuple[list[bytes], Splits],
) -> np.ndarray:
    digests, splits = stored
    try:
        theirs = load_run_images(run, None, model)
    except UserError:
        say("The run's training images have moved, so only identical copies of them are noticed.")
        return np.zeros(len(new), bool)
    rows = rows_among([digests[row] for row in splits.train], theirs.digests)
    if lost := int((rows < 0).sum()):
        say(f"{lost:,} training images are gone, so only identical copies of those are noticed.")
    both = np.append(splits.labels[splits.train][rows >= 0], labels[new])
    pixels = _SideBySide(
        (theirs.views[model.side], samples.views[model.side]), (rows[rows >= 0], new)
    )
    every = np.arange(len(both))
    train, asked = np.split(every, [len(both) - len(new)])
    if samples.is_text:
        pairs = near_copy_pairs(pixels[every])
    else:
        pairs = find_near_copies(pixels, every, every, both, new=asked).copies
    groups = connected(len(both), pairs)
    return np.isin(groups[asked], groups[train])
