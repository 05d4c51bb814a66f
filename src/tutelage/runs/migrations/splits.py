"""The splits of a run that stored none, made again by the first release's rules."""

import numpy as np

from tutelage._runtime.digests import digest
from tutelage.data.groups import copy_groups, first_of_each
from tutelage.data.splits import Splits, places_in_class
from tutelage.runs.folder import Run
from tutelage.samples.sample_set import SampleSet


def recovered_splits(run: Run, images: SampleSet) -> tuple[Splits, str]:
    """With the fingerprint that the run has if they are its own, since that covered its splits."""
    # Such a run took every label as it was typed.
    classes = sorted({entry.label for entry in images.listed} - {""})
    number = {name: place for place, name in enumerate(classes)}
    labels = np.array([number.get(entry.label, -1) for entry in images.entries])
    splits = _splits(images.given_splits, labels, images.digests, run.settings.get("val_share"))
    rows = (splits.labels, splits.train, splits.val, splits.test)
    return splits, digest(b"".join(images.digests), classes, *rows, images.given_difficulty).hex()


def _splits(
    given: np.ndarray, labels: np.ndarray, digests: list[bytes], share: float | None
) -> Splits:
    """A share of each class's distinct images is held out."""
    groups, twins = copy_groups(digests), np.full(len(given), -1)
    later = np.full(groups.max() + 1, -1)
    for name in ("test", "val", "train"):
        rows = np.flatnonzero(given == name)
        twins[rows] = later[groups[rows]]
        later[groups[rows[twins[rows] < 0]]] = rows[twins[rows] < 0]
    found = Splits(given, labels, groups, twins)
    rows = found.train[labels[found.train] >= 0]
    if len(found.val) or not len(rows):
        return found
    if share is None or (share == 0 and not len(found.test)):
        share = min(0.1, max(2000, 10 * len(set(labels[rows].tolist()))) / len(rows))
    distinct = np.isin(rows, first_of_each(rows, groups))
    place, count, size = places_in_class(labels[rows], groups[rows], distinct)
    spare = np.maximum(count - 5, (size >= 5) & (count > 1))
    held = groups[rows[place < np.minimum(np.maximum(np.round(share * count), share > 0), spare)]]
    return Splits(
        np.where(np.isin(groups, held) & (twins < 0), "val", given), labels, groups, twins
    )
