"""A student's answers on held-out images, beside the one set of labels that every figure uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from tutelage._runtime.blocks import blocks
from tutelage.data.splits import Splits
from tutelage.tasks.decision import are_right
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.noise_rate import NoiseRate
from tutelage.teacher.true_labels import Clues, TrueLabels, infer_true_labels


class GivenTags(NamedTuple):
    """In the place of `TrueLabels`, where a sample has several."""

    given: np.ndarray
    missing: float = 0.0
    """The share of the true tags that they are estimated to lack."""
    expected_wrong: int = 0

    def chances_of(self, answers: np.ndarray) -> np.ndarray:
        return are_right(answers, self.given).astype(float)

    def likeliest(self, _: np.ndarray) -> np.ndarray:
        return self.given


class Judged(NamedTuple):
    answers: np.ndarray
    confidence: np.ndarray
    truth: Any
    """`TrueLabels` or `GivenTags`."""
    disputed: np.ndarray | None = None
    """The labels with the teacher's suggestions, if many are suspect and yet may all be right."""
    unfamiliarity: Any = None
    """For each image, if the logits were a shipped model's."""
    logits: Any = None
    """Only with tags, which are few enough to keep."""

    @property
    def right(self) -> np.ndarray:
        """The chance that each answer is. With no label in doubt, that is 0 or 1."""
        return self.truth.chances_of(self.answers)

    @property
    def labels(self) -> np.ndarray:
        return self.truth.likeliest(self.answers)


def count_suspects(
    lessons: Lessons | None, rows: np.ndarray, fewest: int = 3, least_share: float = 0.03
) -> int:
    """0 for under `fewest` or `least_share`, which clean labels reach too and no figure feels."""
    count = int(lessons.suspect[rows].sum()) if lessons else 0
    return count if count >= max(fewest, least_share * len(rows)) else 0


def _doubts_labels(lessons: Lessons, rows: np.ndarray) -> bool:
    """Without a sign of wrong labels from the review, a defect that both models miss is no slip."""
    is_noisy = (lessons.noise_interval or (0,))[0] > 0
    # A teacher that could not check these labels has no suspicion of them.
    return bool(lessons.suspicion[rows].any() and (is_noisy or count_suspects(lessons, rows)))


@dataclass(frozen=True)
class Judge:
    splits: Splits
    classes: int
    lessons: Lessons | None
    trusted: Sequence[int]
    """The rows whose labels a person has corrected or confirmed."""

    def __call__(
        self,
        rows: np.ndarray,
        logits_of: Callable[[np.ndarray], np.ndarray],
        calibrated_by: float = 1.0,
    ) -> Judged:
        """`logits_of` gives the student's for some rows, which were scaled by `calibrated_by`."""
        labels, trained = self.splits.labels, self.splits.labels[self.splits.train]
        sizes = np.bincount(trained[trained >= 0], minlength=self.classes)
        checker = self.lessons if self.lessons and _doubts_labels(self.lessons, rows) else None
        answers, confidence, means, clues = [], [], [], []
        for some in blocks(rows, self.classes):
            logits = logits_of(some)
            answers.append(logits.argmax(1))
            confidence.append(softmax(logits, 1).max(1))
            means.append(logits.mean(1))
            if checker:
                theirs = checker.logits[some].numpy()
                clues.append(Clues.of(theirs, logits / calibrated_by, labels[some], sizes))
        truth = TrueLabels.as_given(labels[rows])
        if checker:
            low, high = checker.noise_interval or (0, 1)
            truth = infer_true_labels(
                Clues(*map(np.concatenate, zip(*clues, strict=True))),
                np.isin(rows, self.trusted),
                self.splits.groups[rows],
                NoiseRate(low, checker.noise, high),
            )
        disputed = None
        if checker and not truth.expected_wrong and count_suspects(checker, rows):
            disputed = checker.suggested[rows].numpy()
        found = np.concatenate(answers), np.concatenate(confidence)
        return Judged(*found, truth, disputed, np.concatenate(means))
