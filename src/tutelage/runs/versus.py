"""Two models' answers on the same images, and whether one is better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tutelage.data.classes import plain_label
from tutelage.runs.statistics import paired_interval
from tutelage.runs.summary import Against, Paired
from tutelage.runs.tag_statistics import in_columns
from tutelage.tasks.decision import are_right, as_marks
from tutelage.tasks.tag_figures import f1_scores, interval_around, macro_f1_draws, mean_of_tags

MOST_CHANGES = 20
FEWEST_CHANGES = 6
"""Fewer may all go one way by luck, which a bootstrap cannot show."""


def places_of(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """Each name's place in `classes`, or -1."""
    number = {plain_label(name): at for at, name in enumerate(classes)}
    return np.array([number.get(plain_label(name), -1) for name in names], int)


def in_other_classes(
    answers: np.ndarray, own: Sequence[str], labels: np.ndarray, classes: Sequence[str]
) -> np.ndarray:
    """A model's answers in its `own` classes, in the form of some `labels` of other `classes`."""
    if labels.ndim == 2:
        return in_columns(as_marks(answers, len(own)), places_of(classes, own))
    if answers.ndim == 2:  # Only a single tag can be right.
        return np.where(answers.sum(1) == 1, places_of(own, classes)[answers.argmax(1)], -1)
    return places_of(own, classes)[answers]


def with_changed_classes(found: Against, new: Sequence[str], old: Sequence[str]) -> Against:
    added, removed = (
        [name for name, place in zip(own, places_of(own, other), strict=True) if place < 0]
        for own, other in ((new, old), (old, new))
    )
    return found | {"added_classes": added, "removed_classes": removed}


def paired(new: np.ndarray, old: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Paired:
    """From two models' answers. It goes by accuracy or, with tags, by macro F1."""
    is_right, was_right = (are_right(answers, labels) for answers in (new, old))
    scores: Any = {}
    if labels.ndim == 1:
        low, high = paired_interval(is_right, was_right, groups)
    else:
        now, before = (mean_of_tags(f1_scores(answers, labels)) for answers in (new, old))
        gaps = macro_f1_draws(new, labels, groups) - macro_f1_draws(old, labels, groups)
        low, high = interval_around(now - before, gaps)
        scores = {"macro_f1": now, "old_macro_f1": before}
        if (new != old).any(1).sum() < FEWEST_CHANGES:
            least, most = paired_interval(is_right, was_right, groups)
            low, high = min(low, least), max(high, most)
    return {
        "verdict": "better" if low > 0 else "worse" if high < 0 else "not distinguishable",
        "count": len(new),
        "accuracy": float(is_right.mean()),
        "old_accuracy": float(was_right.mean()),
        **scores,
        "interval": (low, high),
        "fixed": int(((new == labels) & (old != labels)).sum()),
        "broken": int(((old == labels) & (new != labels)).sum()),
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
    """From two models' answers. `is_seen` marks the images that either was trained on."""
    fixed, broken = (new == labels) & (old != labels), (old == labels) & (new != labels)
    if labels.ndim == 1:
        marks = {"count": np.ones(len(new), bool), "fixed": fixed, "broken": broken}
        counts = {key: np.bincount(labels[it], minlength=len(classes)) for key, it in marks.items()}
    else:
        counts = {"count": labels.sum(0), "fixed": fixed.sum(0), "broken": broken.sum(0)}
        broken = broken.any(1)
    unseen = ~is_seen
    return {
        **paired(new, old, labels, groups),
        "classes": {
            classes[at]: {key: int(own[at]) for key, own in counts.items()}
            for at in np.flatnonzero(counts["count"]).tolist()
        },
        "broken_images": [paths[at] for at in np.flatnonzero(broken)[:MOST_CHANGES]],
        "trained_on": int(is_seen.sum()),
        "unseen": paired(*(it[unseen] for it in (new, old, labels, groups)))
        if is_seen.any() and unseen.any()
        else None,
    }
