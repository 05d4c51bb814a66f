"""Checked conversions of what callers pass as difficulties and labels."""

import sys
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from tutelage.errors import UserError

Choice = TypeVar("Choice")


def as_array(values: Any) -> np.ndarray:
    torch = sys.modules.get("torch")  # Settings read the curricula's names, without PyTorch.
    if torch and isinstance(values, torch.Tensor):
        exact = values.float() if values.dtype == torch.bfloat16 else values
        return exact.detach().cpu().numpy()
    return np.asarray(values)


def as_scores(values: Any) -> np.ndarray:
    """One number a sample, in any range."""
    scores = as_array(values)
    if scores.ndim != 1:
        raise UserError(f"difficulty must hold one number a sample, not shape {scores.shape}")
    if scores.dtype.kind != "f":
        scores = scores.astype(np.float64)
    if np.isnan(scores).any():
        raise UserError(f"the difficulty of sample {np.isnan(scores).argmax()} is NaN")
    return scores


def as_difficulty(values: Any) -> np.ndarray:
    """One number a sample, in [0, 1]."""
    difficulty = as_scores(values)
    outside = (difficulty < 0) | (difficulty > 1)
    if outside.any():
        index = int(outside.argmax())
        check_difficulty(index, difficulty[index])
    return difficulty


def check_difficulty(index: int, difficulty: float) -> float:
    if not 0 <= difficulty <= 1:
        raise UserError(
            f"the difficulty of sample {index} is {difficulty}, but must be in [0, 1]; "
            "tutelage.to_ranks() converts scores of any range"
        )
    return float(difficulty)


def strata_of(labels: Any, counted: Any = slice(None)) -> np.ndarray:
    """One class a sample, by which to split and deal them: its label, or its rarest tag
    among the `counted` rows.

    The samples with no tag form one more class, and an unlabelled one has -1.
    """
    labels = as_array(labels)
    if labels.ndim != 2:
        return labels
    marks = labels > 0
    rarest_first = marks[counted].sum(0).argsort(kind="stable")
    strata = np.where(marks.any(1), rarest_first[marks[:, rarest_first].argmax(1)], marks.shape[1])
    return np.where(labels[:, 0] < 0, -1, strata)


def as_groups(labels: Any, count: int) -> np.ndarray:
    """Small non-negative integers that are equal where the labels are. None is one class."""
    if labels is None:
        return np.zeros(count, np.uint16)
    labels = as_array(labels)
    if labels.ndim == 2 and labels.shape[1] > 1 and labels.max(initial=0) <= 1:
        labels = strata_of(labels)
    if labels.shape != (count,):
        raise UserError(f"there are {count} difficulties, but the labels have shape {labels.shape}")
    # numpy sorts 16-bit integers in linear time, where finding the distinct values needs a sort.
    whole = np.can_cast(labels.dtype, np.int64)
    if whole and count and int(labels.max()) - int(labels.min()) < 2**16:
        return (labels.astype(np.int64, copy=False) - int(labels.min())).astype(np.uint16)
    return np.unique(labels, return_inverse=True)[1]


def look_up(table: Mapping[str, Choice], name: str, what: str) -> Choice:
    if name not in table:
        raise UserError(f"unknown {what} {name!r}; choose from {', '.join(table)}")
    return table[name]
