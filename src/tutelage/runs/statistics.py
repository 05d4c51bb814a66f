"""Intervals and verdicts."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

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
    margin = -float(stdtrit(seeds - 1, tail)) * spread / math.sqrt(seeds)
    base = float(np.mean(reference))
    interval = (max(mean - margin, -base), min(mean + margin, 1 - base))  # As accuracy is bounded.
    if abs(mean) > margin:
        verdict = "better" if mean > 0 else "worse"
        return Difference(mean=mean, interval=interval, verdict=verdict, seeds_needed=None)
    counts = np.arange(seeds + 1, max(seeds, MOST_SEEDS) + 1)
    detectable = (stdtrit(counts - 1, POWER) - stdtrit(counts - 1, tail)) / np.sqrt(counts)
    enough = counts[detectable * spread <= abs(mean)]
    needed = int(enough[0]) if len(enough) else None
    return Difference(
        mean=mean, interval=interval, verdict="not distinguishable", seeds_needed=needed
    )


def accuracy_interval(accuracy: float, count: float) -> tuple[float, float]:
    """Wilson's 95% interval. `count` is of independent samples, and need not be whole."""
    pull = NormalDist().inv_cdf(ERROR_RATE / 2) ** 2 / count
    centre = (accuracy + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * accuracy * (1 - accuracy) + pull**2 / 4) / (1 + pull)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def share_interval(right: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """It counts the shots of one thing for less, as far as they are right or wrong together."""
    return accuracy_interval(float(right.mean()), effective_count(groups, right.astype(float)))


def paired_interval(
    right: np.ndarray, before: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """Of the change in accuracy on the same images, by Agresti and Min (2005).

    Half an image more at each end keeps a few changes that all go one way from being a verdict.
    """
    worth = 1.0
    if groups is not None:
        worth = effective_count(groups, (1 + right.astype(float) - before) / 2) / len(right)
    count = worth * len(right) + 2
    fixed, broken = (worth * float(it.sum()) + 0.5 for it in (right & ~before, before & ~right))
    change = (fixed - broken) / count
    error = math.sqrt(((fixed + broken) / count - change**2) / count)
    margin = -NormalDist().inv_cdf(ERROR_RATE / 2) * error + 0.5 / count
    return max(change - margin, -1.0), min(change + margin, 1.0)


def estimated_figures(draws: np.ndarray, right: np.ndarray, groups: np.ndarray) -> ModelFigures:
    """From the chance that each answer is right, and from plausible `draws` of their mean.

    The interval adds the luck of the held-out images to that doubt, by Jeffreys's prior.
    """
    count = effective_count(groups, right)
    shares = np.random.default_rng(0).beta(count * draws + 0.5, count * (1 - draws) + 0.5)
    best, (low, high) = (
        float(right.mean()),
        np.quantile(shares, (ERROR_RATE / 2, 1 - ERROR_RATE / 2)),
    )
    return {
        "estimated_accuracy": best,
        "estimated_interval": (min(float(low), best), max(float(high), best)),
    }


def spanning_figures(
    as_given: np.ndarray, as_suggested: np.ndarray, groups: np.ndarray
) -> ModelFigures:
    """From whether each answer is right by two sets of labels, of which either may be true."""
    ends = [end for right in (as_given, as_suggested) for end in share_interval(right, groups)]
    middle = float(as_given.mean() + as_suggested.mean()) / 2
    return {"estimated_accuracy": middle, "estimated_interval": (min(ends), max(ends))}


def accuracy_figures(is_right: np.ndarray, groups: np.ndarray) -> ModelFigures:
    return {"accuracy": float(is_right.mean()), "interval": share_interval(is_right, groups)}


def class_figures(
    answers: np.ndarray, truth: np.ndarray, groups: np.ndarray, classes: int
) -> ModelFigures:
    is_right = answers == truth
    right = np.bincount(truth[is_right], minlength=classes)
    sizes, given = (np.bincount(rows, minlength=classes) for rows in (truth, answers))
    by_class = np.split(truth.argsort(kind="stable"), sizes.cumsum()[:-1])
    return {
        "recall": [hits / size if size else None for hits, size in zip(right, sizes, strict=True)],
        "recall_intervals": [
            share_interval(is_right[own], groups[own]) if len(own) else None for own in by_class
        ],
        "precision": [
            hits / size if size else None for hits, size in zip(right, given, strict=True)
        ],
        "mean_recall": float((right[sizes > 0] / sizes[sizes > 0]).mean()),
    }


def confusions_of(answers: np.ndarray, truth: np.ndarray) -> list[list[int]]:
    """[true class, answer, count], the commonest first."""
    pairs = Counter(zip(truth.tolist(), answers.tolist(), strict=True))
    return [[*pair, count] for pair, count in pairs.most_common()]
