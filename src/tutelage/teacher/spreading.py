"""Lessons from a model's labels for a few samples, which stay unlabelled to all that follows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import by_rows, kept_on
from tutelage.data.splits import Splits, assign_folds
from tutelage.teacher.calibration import sample_of
from tutelage.teacher.fit import fit_lessons
from tutelage.teacher.head import HeadFitter
from tutelage.teacher.head_inputs import standardised
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.review import predicted
from tutelage.teacher.self_training import with_clusters
from tutelage.teacher.zero_shot import mended_fits


class Named(NamedTuple):
    """The unlabelled samples that the slow model saw."""

    rows: Tensor
    fits: Tensor
    """(rows, classes) its logits."""

    def and_also(self, rows: list[int], fits: Tensor) -> "Named":
        return Named(torch.cat([self.rows, torch.tensor(rows)]), torch.cat([self.fits, fits]))


def spread_lessons(raw: Any, splits: Splits, named: Named, device: torch.device) -> Lessons:
    """The user's training labels are final. Named samples keep their answers, mended."""
    logits = None
    if len(named.rows):
        logits, mended = _spread(raw, splits, named, device)
        logits[named.rows] = mended
    labels = torch.from_numpy(splits.labels)
    trusted = splits.train[splits.labels[splits.train] >= 0].tolist()
    lessons = fit_lessons(raw, splits, named.fits.shape[1], device, logits, trusted)
    # What was measured is agreement between two models, which says nothing of accuracy.
    return replace(
        lessons,
        suggested=torch.where(labels >= 0, labels, predicted(lessons.logits)),
        suspicion=torch.zeros_like(lessons.suspicion),
        suspect=torch.zeros_like(lessons.suspect),
        accuracy=None,
        mean_recall=None,
        near_chance=False,
        noise=0.0,
        noise_interval=None,
        relabelling_pays=False,
        unchecked=len(trusted),
        unseen_accuracy=None,
        scattered=False,
    )


def left_in_doubt(
    raw: Any,
    splits: Splits,
    named: Named,
    device: torch.device,
    most_loss: float = 0.01,
    unseen_losses: int = 2,
    least_growth: float = 0.2,
) -> list[int]:
    """The least sure of the other unlabelled rows, until the rest should lose under `most_loss`.

    That is the accuracy given up against the slow model's on every sample. A row's loss is taken
    from the named rows of which the teacher, out of fold, is as sure. Some `unseen_losses` are
    added, since a small sample may show none by luck. A round that names any more grows the named
    rows by `least_growth`, so that the rounds are few.
    """
    rest = np.setdiff1d(np.flatnonzero(splits.labels < 0), named.rows)
    if not len(rest) or not len(named.rows):
        return []
    logits, mended = _spread(raw, splits, named, device)
    sureness = by_rows(lambda some: logits[some].log_softmax(1).amax(1), *logits.shape).numpy()
    chances, each = mended.softmax(1), torch.arange(len(mended))
    losses = chances[each, named.fits.argmax(1)] - chances[each, logits[named.rows].argmax(1)]
    order, rest = sureness[named.rows].argsort(), rest[sureness[rest].argsort()]
    expected = np.interp(sureness[rest], sureness[named.rows][order], losses.numpy()[order])
    left = np.append((expected + unseen_losses / len(mended))[::-1].cumsum()[::-1], 0)
    count = int((left <= most_loss * (len(rest) + len(named.rows))).argmax())
    return rest[: count and max(count, round(least_growth * len(named.rows)))].tolist()


def _spread(raw: Any, splits: Splits, named: Named, device: torch.device) -> tuple[Tensor, Tensor]:
    """The teacher's out-of-fold logits for every row, and the mended fits that it learnt from."""
    features, classes = standardised(raw, splits.train), named.fits.shape[1]
    train, given = torch.from_numpy(splits.train), torch.from_numpy(splits.labels)
    known = sample_of(train[given[train] >= 0], classes)
    mended = mended_fits(named.fits, features[named.rows], features[known], given[known])
    if len(own := given[known].unique()) > 1:
        # The user's labels decide among their own classes, and take nothing from the others.
        by_the_user = _head(features, splits, given, classes, device)[named.rows]
        joint = (mended + by_the_user)[:, own].log_softmax(1)
        mended[:, own] = joint + mended[:, own].logsumexp(1, keepdim=True)
    labels = given.index_put((named.rows,), mended.argmax(1))
    logits = _head(features, splits, labels, classes, device)
    return with_clusters(logits, features, given, sample_of(train, classes))[0], mended


def _head(
    features: Tensor, splits: Splits, labels: Tensor, classes: int, device: torch.device
) -> Tensor:
    train = torch.from_numpy(splits.train)
    rows, folds = train[labels[train] >= 0], torch.full_like(labels, -1)
    folds[rows] = torch.from_numpy(assign_folds(labels[rows].numpy(), splits.groups[rows.numpy()]))
    fitter = HeadFitter(kept_on(device, features), labels, folds, classes, device)
    # Halfway to equal classes, so that a rare one is not shrunk away.
    balance = labels[rows].bincount(minlength=classes).clamp(min=1)[labels].rsqrt()
    return fitter.held_out_logits(rows, balance)
