"""From a model's logits to its answers, for one label a sample or for several. Needs no PyTorch.

One label is a class's number. Several are a row of marks, with a column for each tag.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class OneLabel:
    def chances(self, logits: np.ndarray) -> np.ndarray:
        """SciPy's takes a quarter of a second to import, which one prediction would feel."""
        powers = np.exp(logits - logits.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)

    def answers(self, chances: np.ndarray) -> np.ndarray:
        return chances.argmax(1)

    def confidence(self, chances: np.ndarray) -> np.ndarray:
        return chances.max(1)

    def chosen(self, chances: np.ndarray) -> list[list[int]]:
        """The classes of each sample's answer."""
        return chances.argmax(1, keepdims=True).tolist()

    def log_odds(self, logits: np.ndarray, number: int) -> np.ndarray:
        return logits[:, number] - np.logaddexp.reduce(np.delete(logits, number, 1), 1)


@dataclass(frozen=True, eq=False)
class SeveralLabels:
    thresholds: np.ndarray

    def chances(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))

    def answers(self, chances: np.ndarray) -> np.ndarray:
        return chances >= self.thresholds

    def confidence(self, chances: np.ndarray) -> np.ndarray:
        """The chance that every tag is right, if the tags are independent."""
        return np.where(self.answers(chances), chances, 1 - chances).prod(1)

    def chosen(self, chances: np.ndarray) -> list[list[int]]:
        """The likeliest comes first."""
        given = map(np.flatnonzero, self.answers(chances))
        return [at[(-own[at]).argsort()].tolist() for own, at in zip(chances, given, strict=True)]

    def log_odds(self, logits: np.ndarray, number: int) -> np.ndarray:
        return logits[:, number]


Task = OneLabel | SeveralLabels


def task_with(thresholds: Sequence[float] | None) -> Task:
    return OneLabel() if thresholds is None else SeveralLabels(np.array(thresholds))


def are_right(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each sample. With tags, all of them must be."""
    return (answers == labels).reshape(len(labels), -1).all(1)


def as_marks(labels: np.ndarray, classes: int) -> np.ndarray:
    return labels > 0 if labels.ndim == 2 else labels[:, None] == np.arange(classes)


def count_classes(labels: np.ndarray, classes: int) -> np.ndarray:
    return (
        (labels > 0).sum(0)
        if labels.ndim == 2
        else np.bincount(labels[labels >= 0], minlength=classes)
    )


def share_right(answers: np.ndarray, labels: np.ndarray) -> float:
    """Of all the labels that were answered or given. That is accuracy, or micro F1 for tags."""
    if labels.ndim == 1:
        return float((answers == labels).mean())
    count = answers.sum() + labels.sum()
    return float(2 * (answers & (labels > 0)).sum() / count) if count else 1.0
