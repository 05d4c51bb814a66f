"""Which rows to hold out: whole groups, and about the same share of each class."""

from itertools import groupby

import numpy as np

from tutelage.data.groups import alike_in

FOLDS = 5
VAL_SHARE, MOST_VAL_IMAGES = 0.1, 2000
"""The default of --val-share. More images than these would hardly narrow an interval."""


def usual_share(labels: np.ndarray) -> float:
    return min(VAL_SHARE, max(MOST_VAL_IMAGES, 10 * len(set(labels.tolist()))) / len(labels))


def hold_out(
    labels: np.ndarray,
    groups: np.ndarray,
    share: float | None,
    distinct: np.ndarray,
    most: float = 1,
) -> np.ndarray:
    """Take each group, in their order, that brings its classes nearer to their share.

    A class keeps enough for the folds. Only the `distinct` rows count towards its size. A class
    that has some rows held out gives up no further group with over `most` of it.
    """
    if share is None:
        share = usual_share(labels)
    sizes = np.bincount(labels, distinct)
    spare = np.maximum(sizes - FOLDS, sizes >= FOLDS)
    wanted = np.minimum(np.maximum(np.round(share * sizes), share > 0), spare).tolist()
    # A copy that is not distinct still counts if its group has no other row of its class.
    pairs, which = np.unique(np.stack([groups, labels]), axis=1, return_inverse=True)
    counts = np.maximum(np.bincount(which, distinct), 1)
    left, held, taken = np.bincount(pairs[1], counts).tolist(), [0.0] * len(sizes), []
    members = {
        group: [(label, count) for _, label, count in own]
        for group, own in groupby(
            zip(*pairs.tolist(), counts.tolist(), strict=True), lambda it: it[0]
        )
    }

    def take(group: int) -> None:
        if all(count < left[label] and wanted[label] for label, count in members[group]):
            taken.append(group)
            for label, count in members.pop(group):
                held[label] += count
                left[label] -= count

    for group, own in list(members.items()):
        if sum(n * (held[c] + n / 2 - wanted[c]) / max(wanted[c], 1) for c, n in own) < 0:
            take(group)
    # A class that its groups did not suit gives up its smallest, until it has half its share.
    for at in counts.argsort(kind="stable").tolist():
        group, label = pairs[:, at].tolist()
        is_bearable = not held[label] or counts[at] <= most * sizes[label]
        if 2 * held[label] < wanted[label] and is_bearable and group in members:
            take(group)
    return np.isin(groups, taken)


def loosened(
    levels: np.ndarray,
    labels: np.ndarray,
    given: np.ndarray,
    distinct: np.ndarray,
    most: float = 0.8,
) -> np.ndarray:
    """The first level's groups, or the next one's where a class would have too few to measure on.

    A group is too large if it holds over `most` of a class in its split: by default, so much that
    its fold would leave too little to fit on. It is taken apart only if the class's other training
    images could not fill a fold.
    """
    groups, is_train = levels[0], given == "train"
    classes, _ = alike_in(np.unique(given, return_inverse=True)[1], labels)
    sizes, numbers = np.bincount(classes, distinct)[classes], labels + 1
    for finer in levels[1:]:
        parts, _ = alike_in(groups, labels)
        is_large = np.bincount(parts, distinct)[parts] > most * sizes
        whole, free = (np.bincount(numbers, distinct & is_train & it) for it in (True, ~is_large))
        is_crowded = ((FOLDS * free < whole) & (whole >= FOLDS))[numbers]
        parted = np.isin(groups, groups[is_large & is_crowded])
        # Each level's numbers are in random order, and stay so when the two are interleaved.
        places = np.where(parted, _spread(finer), _spread(groups))
        groups, _ = alike_in(places, parted)
    return groups


def _spread(groups: np.ndarray) -> np.ndarray:
    return groups / (groups.max() + 1)
