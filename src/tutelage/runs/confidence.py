"""What a model's confidence is worth."""

import numpy as np

from tutelage.runs.summary import Threshold

THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
BINS = 10
WANTED_ACCURACY = 0.95
FEWEST_ANSWERS = 10


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over equal bins of confidence."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins))


def threshold_table(confidence: np.ndarray, is_right: np.ndarray) -> list[Threshold]:
    return [
        {
            "at_least": least,
            "answered": float(kept.mean()),
            "accuracy": float(is_right[kept].mean()),
        }
        for least in THRESHOLDS
        if (kept := confidence >= least).any()
    ]


def recommended_threshold(confidence: np.ndarray, is_right: np.ndarray) -> float | None:
    """The lowest that halves the share of mistakes, and has at most 1 in 20 if any does."""
    rows = threshold_table(confidence, is_right)
    rows = [row for row in rows if row["answered"] * len(confidence) >= FEWEST_ANSWERS]
    halved = (1 + float(is_right.mean())) / 2 if rows else 1
    for wanted in (max(halved, WANTED_ACCURACY), halved):
        if enough := [row["at_least"] for row in rows if row["accuracy"] >= wanted]:
            return enough[0]
    return None
