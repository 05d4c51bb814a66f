"""Labels that go from one class to one other so often that a head learns them as doubt.

Such a head contradicts no label for sure, so the usual review sees nothing. The sign is that the
odd labels are as common among a class's most typical samples as at its border. But a difference
that the teacher cannot see looks just the same. So these labels are asked about, and never mended.
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from tutelage._runtime.blocks import by_rows
from tutelage.data.groups import effective_count
from tutelage.teacher.calibration import sample_of
from tutelage.teacher.head import HeadFitter
from tutelage.teacher.neighbours import Neighbours
from tutelage.teacher.noise_rate import SCALES, Disagreements
from tutelage.teacher.review import LabelReview, Reviewer

MIXES = (0.25, 0.5, 0.75, 1.0)
"""The shares of the labels that may have passed through the table of slips."""


class SteadySlips(NamedTuple):
    share: float
    """Of the training labels that are wrong, if the teacher sees all that matters."""
    review: LabelReview


def find_steady_slips(
    fitter: HeadFitter,
    reviewer: Reviewer,
    neighbours: Neighbours,
    logits: Tensor,
    balance: Tensor,
    least_evidence: float = 6.0,
    labels_to_blame: float = 0.5,
) -> SteadySlips | None:
    """None unless slips explain the held-out labels better than the head's own `logits` do.

    `least_evidence` is the gain in log-likelihood that luck does not reach on clean labels.
    `labels_to_blame` is the chance that the labels are at fault, and not the teacher's eyes.
    """
    judged, labels, prior = reviewer.judged, reviewer.labels, reviewer.prior
    if fitter.classes > fitter.most_classes_to_iterate or reviewer.is_from_few:
        return None  # The table of slips could not be counted.

    def with_neighbours(rows: Tensor) -> Tensor:
        theirs = (logits[neighbours.rows[rows]] + prior).softmax(2).mean(1)
        return ((logits[rows] + prior).softmax(1) + theirs).argmax(1)

    # The means of what looks like each class know nothing of the slips.
    by_looks = by_rows(with_neighbours, len(logits), neighbours.rows.shape[1] * fitter.classes)
    looks = replace(fitter, labels=by_looks).held_out_logits(judged, balance, by_means=True) + prior
    some = sample_of(judged, fitter.classes)
    groups = reviewer.groups[some.numpy()]
    seen = Disagreements.of(looks[some], labels[some], groups)
    fit, scale, mix = _best_explanation(seen)
    usual = Disagreements.of(logits[some] + prior, labels[some], groups)
    if fit - usual.best_likelihood() < least_evidence:
        return None
    table = torch.eye(fitter.classes).lerp(_table_of_slips(seen, torch.tensor(True)), mix)
    given = labels.clamp(min=0)
    others = (scale * looks + table[:, given].T.log()).softmax(1).scatter(1, given[:, None], 0)
    # A class that the teacher mostly cannot recognise is hidden from it, and is no slip.
    votes = torch.where(looks.argmax(1) == labels, 1.0, -1.0)
    is_seen = labels[judged].bincount(votes[judged], fitter.classes) > 0
    wrong = others.sum(1) * (reviewer.in_doubt & is_seen[given])
    suspect = labels_to_blame * wrong > reviewer.suspect_above
    review = LabelReview(labels_to_blame * wrong, suspect, others.argmax(1).where(suspect, labels))
    return SteadySlips(float(wrong[judged].mean()), review)


def _best_explanation(seen: Disagreements) -> tuple[float, float, float]:
    """Its log-likelihood, scale and mix. Each half of the groups is judged by the other's table."""
    is_odd = torch.from_numpy(seen.groups % 2 == 1)
    tables = (_table_of_slips(seen, half)[:, seen.given].T for half in (~is_odd, is_odd))
    slipped = torch.where(is_odd[:, None], *tables)
    worth = effective_count(seen.groups) / len(is_odd)
    fits = []
    for scale in SCALES.tolist():
        truth = (scale * seen.logits).softmax(1)
        kept, passed = truth.gather(1, seen.given[:, None])[:, 0], (truth * slipped).sum(1)
        for mix in MIXES:
            fits.append((worth * float((kept.lerp(passed, mix) + 1e-9).log().sum()), scale, mix))
    return max(fits)


def _table_of_slips(seen: Disagreements, among: Tensor, prior_count: float = 5) -> Tensor:
    """[true, given], from the more typical half of each class and some evenly spread slips."""
    classes, counted = seen.logits.shape[1], among & (torch.arange(len(seen.given)) < seen.half)
    pairs = seen.logits.argmax(1)[counted] * classes + seen.given[counted]
    counts = pairs.bincount(minlength=classes**2).view(classes, classes).float()
    kept = (counts.trace() + 1) / (counts.sum() + 2)
    even = torch.full_like(counts, float(1 - kept) / (classes - 1)).fill_diagonal_(float(kept))
    counts += prior_count * even
    return counts / counts.sum(1, keepdim=True)
