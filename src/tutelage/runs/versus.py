"""Two models' answers on the same images, and whether one is better."""

from collections.abc import Sequence

import numpy as np

from tutelage.data.classes import plain_label
from tutelage.runs.statistics import paired_interval
from tutelage.runs.summary import Against, Paired

MOST_CHANGES = 20


def places_of(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """Each name's place in `classes`, or -1."""
    number = {plain_label(name): at for at, name in enumerate(classes)}
    return np.array([number.get(plain_label(name), -1) for name in names], int)


def paired(new: np.ndarray, old: np.ndarray, groups: np.ndarray) -> Paired:
    """From whether each model is right on each image."""
    low, high = paired_interval(new, old, groups)
    return {
        "verdict": "better" if low > 0 else "worse" if high < 0 else "not distinguishable",
        "count": len(new),
        "accuracy": float(new.mean()),
        "old_accuracy": float(old.mean()),
        "interval": (low, high),
        "fixed": int((new & ~old).sum()),
        "broken": int((old & ~new).sum()),
    }


def versus(
    new: np.ndarray,
    old: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
    groups: np.ndarray,
    paths: Sequence[str],
    is_seen: np.ndarray,
) -> Against:
    """`is_seen` marks the images that either model was trained on."""
    marks = {"count": np.ones(len(new), bool), "fixed": new & ~old, "broken": old & ~new}
    counts = {key: np.bincount(labels[it], minlength=len(classes)) for key, it in marks.items()}
    unseen = ~is_seen
    return {
        **paired(new, old, groups),
        "classes": {
            classes[at]: {key: int(own[at]) for key, own in counts.items()}
            for at in np.flatnonzero(counts["count"]).tolist()
        },
        "broken_images": [paths[at] for at in np.flatnonzero(marks["broken"])[:MOST_CHANGES]],
        "trained_on": int(is_seen.sum()),
        "unseen": paired(new[unseen], old[unseen], groups[unseen])
        if is_seen.any() and unseen.any()
        else None,
    }
