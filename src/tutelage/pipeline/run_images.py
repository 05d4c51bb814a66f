"""A finished run's own images, found again by their content."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from tutelage._runtime.progress import quiet
from tutelage._runtime.ranks import World
from tutelage.curriculum.arrays import strata_of
from tutelage.data.catalogue import list_entries
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.export.model_file import ModelFile
from tutelage.images.store import Pixels
from tutelage.runs.decision import stored_splits
from tutelage.runs.folder import IMAGES, Run
from tutelage.runs.migrations.configs import readings_of
from tutelage.runs.migrations.splits import recovered_splits
from tutelage.samples.sample_set import SampleSet, load_samples
from tutelage.settings.settings import parse_settings

WAY_OUT = "this needs the images that the run was made from; give their place as --data"


@dataclass(frozen=True)
class RunImages:
    """Rows of `pixels`, with the labels and uses that they had in the run."""

    pixels: Pixels
    targets: np.ndarray
    train: np.ndarray
    val: np.ndarray
    held_out: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return strata_of(self.targets)


def find_run_images(run: Run, moved: str | Path | None, model: ModelFile) -> RunImages:
    """Images may have come and gone since, but every held-out one must still be there."""
    images = load_run_images(run, moved, model)
    digests, splits = stored_splits(run) or _recover(run, images)
    now = rows_among(digests, images.digests)
    train, val, held_out = (now[rows] for rows in (splits.train, splits.val, splits.held_out))
    if (held_out < 0).any() or (train < 0).all():
        gone = f"{(held_out < 0).sum():,} held-out and {(train < 0).sum():,} training images"
        raise UserError(f"the data lacks {gone} of this run: {WAY_OUT}")
    labels = np.full((len(images.digests), *splits.targets.shape[1:]), -1, splits.targets.dtype)
    for rows in (splits.train, splits.val, splits.held_out):
        labels[now[rows][now[rows] >= 0]] = splits.targets[rows][now[rows] >= 0]
    return RunImages(images.views[model.side], labels, train[train >= 0], val[val >= 0], held_out)


def rows_among(wanted: list[bytes], digests: list[bytes]) -> np.ndarray:
    """A row of each wanted digest, or -1."""
    row_of = {digest: row for row, digest in enumerate(digests)}
    return np.array([row_of.get(digest, -1) for digest in wanted], int)


def splits_of(run: Run, model: ModelFile) -> tuple[list[bytes], Splits] | None:
    """None for a run that stored no splits, if its images are no longer as they were."""
    try:
        return stored_splits(run) or _recover(run, load_run_images(run, None, model))
    except UserError:
        return None


def load_run_images(run: Run, moved: str | Path | None, model: ModelFile) -> SampleSet:
    problems = []
    for reading in readings_of(run.settings | ({"data": moved} if moved else {})):
        settings = parse_settings(reading | {"multi_label": model.is_multi_label})
        try:
            with quiet():
                entries = list_entries(settings, settings.scorer == "column").entries
                cpu, tagged = World(torch.device("cpu")), model.is_multi_label
                return load_samples(entries, [model.side], cpu, model.decoding, multi_label=tagged)
        except UserError as error:
            problems.append(error)
    raise UserError(f"{WAY_OUT}. {problems[0]}")


def _recover(run: Run, images: SampleSet) -> tuple[list[bytes], Splits]:
    splits, proof = recovered_splits(run, images)
    if proof != run.fingerprints[IMAGES]:
        raise UserError(f"the data has other images or labels now: {WAY_OUT}")
    return images.digests, splits
