"""From a teacher's features to lessons, for several labels a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import by_rows, kept_on
from tutelage.curriculum.scorers import odds_against, rarity, to_ranks
from tutelage.data.hold_out import FOLDS
from tutelage.data.splits import Splits
from tutelage.tasks.decision import are_right
from tutelage.tasks.tag_figures import judged_precision
from tutelage.tasks.tag_noise import Evidence, Share, TagModel
from tutelage.teacher.calibration import sample_of
from tutelage.teacher.head_inputs import best_inputs, standardised
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.neighbours import find_neighbours
from tutelage.teacher.tag_head import SPREADS, TagFitter

SUSPECT_ABOVE = 0.3
LEAST_SHARES = (0.02, 0.005)
"""Of missing and of wrong tags. The review ranks by these even where it finds none."""


def fit_tag_lessons(
    raw_features: Any,
    splits: Splits,
    classes: int,
    device: torch.device,
    logits: Tensor | None = None,
    trusted: Sequence[int] = (),
    further: Mapping[str, Any] | None = None,
) -> Lessons:
    """As `fit_lessons`. The logits are those of the true tags, and not of the given ones."""
    train, tags = splits.train, torch.from_numpy(splits.targets)
    rows, reads = torch.from_numpy(train[splits.labels[train] >= 0]), tuple[str, ...]()

    def prepared(raw: Any) -> Tensor:
        return raw if torch.is_tensor(raw) else standardised(raw, train)

    features = prepared(raw_features)
    if logits is None:
        folds = torch.full((len(tags),), -1)
        folds[rows] = torch.from_numpy(tag_folds(splits.groups[rows.numpy()]))
        fitter, alike = TagFitter(features, tags, folds, classes, device), torch.ones(len(tags))
        tables = {name: prepared(raw) for name, raw in (further or {}).items()}
        inputs, reads = best_inputs(fitter, tables, train, alike)
        logits = replace(fitter, features=kept_on(device, inputs)).held_out_logits(rows, alike)
    some = sample_of(rows, classes)
    precision = judged_precision(logits[some].numpy(), tags[some].numpy())
    near_chance = len(some) > 0 and is_near_chance(logits[some], tags[some])
    evidence = Evidence.of(logits[some], tags[some], SPREADS) if len(some) else None
    is_judged, missing, wrong = (tags[rows].sum(0) >= FOLDS) & (not near_chance), Share(), Share()
    if is_judged.any():
        missing, wrong = Evidence.of(
            logits[some][:, is_judged], tags[some][:, is_judged], SPREADS
        ).shares()
    right = are_right((logits[some] > 0).numpy(), tags[some].numpy()) if len(some) else None
    doubts = torch.zeros(tags.shape, dtype=torch.float16)
    if evidence:
        model = evidence.fit(missing.proven, wrong.proven)
        logits = _calibrated(model, logits)
        doubts = _doubts(model, logits, tags, splits.test).mul_(is_judged)
        doubts[list(trusted)] = 0
    suspicion = doubts.amax(1).float()
    noise = [_share_at_fault(*ends) for ends in zip(missing, wrong, strict=True)]
    hardness = by_rows(lambda own: odds_against(logits[own], tags[own]), *tags.shape)
    return Lessons(
        logits=logits,
        features=features,
        labels=tags,
        difficulty=torch.from_numpy(to_ranks(hardness)),
        rarity=rarity(find_neighbours(features, train, splits.groups, device).similarity),
        suspicion=suspicion,
        suspect=suspicion > SUSPECT_ABOVE,
        suggested=torch.where(tags < 0, logits > 0, (tags > 0) ^ (doubts > SUSPECT_ABOVE)).char(),
        accuracy=None if right is None else float(right.mean()),
        noise=_share_at_fault(missing.proven, wrong.proven),
        near_chance=near_chance,
        noise_interval=(noise[0], noise[2]),
        relabelling_pays=noise[0] > 0,
        reads=reads,
        tag_suspicion=doubts,
        mean_average_precision=precision if evidence else None,
        missing_tags=missing.proven,
    )


def tag_folds(groups: np.ndarray) -> np.ndarray:
    """The groups are in an order as good as random, which spreads each tag well enough."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    return group_of % FOLDS if len(distinct) > 1 else np.full(len(groups), -1)


def is_near_chance(logits: Tensor, tags: Tensor) -> bool:
    """By the mean area under the tags' ROC curves, for which guessing gives a half."""
    sizes = tags.sum(0).double()
    pairs = sizes * (len(tags) - sizes)
    if not (both := (pairs > 0) & (sizes >= sizes.max().clamp(max=FOLDS))).any():
        return True
    ranks = np.stack([to_ranks(column) for column in logits.T], 1) * (len(tags) - 1)
    areas = ((torch.from_numpy(ranks) * tags).sum(0) - sizes * (sizes - 1) / 2)[both] / pairs[both]
    error = ((len(tags) + 1) / (12 * pairs[both])).sum().sqrt() / both.sum()
    return bool(areas.mean() < 0.5 + max(0.03, 2 * float(error)))


def _share_at_fault(missing: float, wrong: float) -> float:
    return 1 - (1 - missing) * (1 - wrong)


def _calibrated(model: TagModel, logits: Tensor) -> Tensor:
    return by_rows(lambda rows: model.calibrated(logits[rows]), *logits.shape)


def _doubts(model: TagModel, logits: Tensor, tags: Tensor, test: np.ndarray) -> Tensor:
    """The chance that each mark is wrong. A test split is often labelled with more care."""

    def by(model: TagModel, missing: float, wrong: float, rows: Any) -> Tensor:
        shares = map(max, (missing, wrong), LEAST_SHARES)
        model = model._replace(missing=next(shares), wrong=next(shares))
        gaps = model.beliefs(logits[rows], tags[rows]) - tags[rows]
        return gaps.abs().mul_(tags[rows] >= 0).half()

    doubts = by_rows(lambda rows: by(model, model.missing, model.wrong, rows), *tags.shape)
    if len(test) and (model.missing or model.wrong):
        missing, wrong = Evidence.of(logits[test], tags[test], (0.1, 0.3)).shares()
        doubts[test] = by(model, missing.proven, wrong.proven, test)
    return doubts
