"""Intervals and verdicts."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import stats

from tutelage.data.groups import effective_count
from tutelage.runs.summary import Difference, ModelFigures

ERROR_RATE = 0.05
POWER = 0.8
MOST_SEEDS = 1000


def paired_difference(
    arm: Sequence[float], reference: Sequence[float], comparisons: int, held_out: int
) -> Difference:
    """Student's t interval, with Bonferroni's correction for the number of comparisons."""
    gaps = np.subtract(arm, reference)
    mean, seeds = float(gaps.mean()), len(gaps)
    if seeds < 2:
        return Difference(mean=mean, interval=None, verdict="no verdict", seeds_needed=None)
    # Accuracy moves in whole images, so a few seeds can agree exactly by chance. The spread is
    # held at that of rounding two accuracies, or such an interval would have no width.
    spread = max(float(gaps.std(ddof=1)), 1 / (held_out * math.sqrt(6)))
    tail = ERROR_RATE / (2 * comparisons)
    margin = float(stats.t.isf(tail, seeds - 1)) * spread / math.sqrt(seeds)
    interval = (mean - margin, mean + margin)
    if abs(mean) > margin:
        verdict = "better" if mean > 0 else "worse"
        return Difference(mean=mean, interval=interval, verdict=verdict, seeds_needed=None)
    counts = np.arange(seeds + 1, max(seeds, MOST_SEEDS) + 1)
    detectable = (stats.t.isf(tail, counts - 1) + stats.t.ppf(POWER, counts - 1)) / np.sqrt(counts)
    enough = counts[detectable * spread <= abs(mean)]
    needed = int(enough[0]) if len(enough) else None
    return Difference(
        mean=mean, interval=interval, verdict="not distinguishable", seeds_needed=needed
    )


def accuracy_interval(accuracy: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval. `count` is of independent samples, and need not be whole."""
    pull = float(stats.norm.isf(ERROR_RATE / 2)) ** 2 / count
    centre = (accuracy + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4) / (1 + pull)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def figures_of(
    answers: np.ndarray, truth: np.ndarray, groups: np.ndarray, classes: int
) -> ModelFigures:
    """The interval counts groups, since the shots of one thing are right or wrong together."""
    right = np.bincount(truth[answers == truth], minlength=classes)
    sizes, given = (np.bincount(rows, minlength=classes) for rows in (truth, answers))
    accuracy = int(right.sum()) / len(truth)
    return {
        "accuracy": accuracy,
        "interval": accuracy_interval(accuracy, effective_count(groups)),
        "recall": [hits / size if size else None for hits, size in zip(right, sizes, strict=True)],
        "precision": [
            hits / size if size else None for hits, size in zip(right, given, strict=True)
        ],
        "mean_recall": float((right[sizes > 0] / sizes[sizes > 0]).mean()),
    }


def confusions_of(answers: np.ndarray, truth: np.ndarray) -> list[list[int]]:
    """[true class, answer, count], the commonest first."""
    pairs = Counter(zip(truth.tolist(), answers.tolist(), strict=True))
    return [[*pair, count] for pair, count in pairs.most_common()]
