"""The figures of a model that gives several labels a sample, and its verdict against another."""

from collections.abc import Sequence

import numpy as np

from tutelage.runs.statistics import accuracy_figures, share_interval
from tutelage.runs.summary import ModelFigures
from tutelage.tasks.decision import are_right
from tutelage.tasks.tag_figures import (
    average_precisions,
    f1_scores,
    interval_around,
    macro_f1_draws,
    mean_of_tags,
)

NOTABLE_GAP = 0.02


def tag_figures(
    logits: np.ndarray,
    answers: np.ndarray,
    tags: np.ndarray,
    groups: np.ndarray,
    missing: float = 0,
) -> ModelFigures:
    """A figure is None for a tag that it cannot be worked out for."""
    precisions, scores = average_precisions(logits, tags), f1_scores(answers, tags)
    hits, macro_f1 = answers & (tags > 0), mean_of_tags(scores)

    def shares(among: np.ndarray) -> tuple[list[float | None], list[tuple[float, float] | None]]:
        each = [(own[rows], groups[rows]) for own, rows in zip(hits.T, among.T, strict=True)]
        return (
            [float(right.mean()) if len(right) else None for right, _ in each],
            [share_interval(right, own) if len(right) else None for right, own in each],
        )

    (recall, recall_intervals), (precision, precision_intervals) = shares(tags > 0), shares(answers)
    figures = accuracy_figures(are_right(answers, tags), groups) | {
        "macro_f1": macro_f1,
        "macro_f1_interval": interval_around(macro_f1, macro_f1_draws(answers, tags, groups)),
        "mean_average_precision": mean_of_tags(precisions),
        "f1": _listed(scores),
        "average_precision": _listed(precisions),
        "recall": recall,
        "recall_intervals": recall_intervals,
        "precision": precision,
        "precision_intervals": precision_intervals,
        "mean_recall": mean_of_tags(np.array(recall, float)),
    }
    if (estimate := mean_of_tags(f1_scores(answers, tags, missing))) > macro_f1 + NOTABLE_GAP:
        figures["estimated_macro_f1"] = estimate
    return figures


def _listed(figures: np.ndarray) -> list[float | None]:
    return [None if np.isnan(it) else float(it) for it in figures]


def in_columns(marks: np.ndarray, places: Sequence[int] | np.ndarray) -> np.ndarray:
    """The columns of `marks` at some `places`, and an empty one for each -1."""
    return np.pad(marks, ((0, 0), (0, 1)))[:, places]
