"""What a teacher's heads read: its own features, and further ones as far as they prove to help."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage._runtime.devices import seeded
from tutelage.curriculum.arrays import strata_of
from tutelage.curriculum.ordering import from_every_class
from tutelage.losses import cross_entropy
from tutelage.teacher.calibration import sure_gain
from tutelage.teacher.head import HeadFitter


def standardised(raw: Any, train: np.ndarray) -> Tensor:
    count, width = raw.shape
    moments = np.zeros((2, width))
    for rows in blocks(train, width):
        block = raw[rows].astype(np.float64)
        moments += block.sum(0), np.square(block).sum(0)
    mean, mean_square = moments / len(train)
    variance = np.maximum(mean_square - mean**2, 0)
    spread = np.sqrt(variance + 1e-4 * variance.mean() + 1e-30)

    def scale(rows: Tensor) -> Tensor:
        return torch.from_numpy((raw[rows.numpy()] - mean) / spread).clamp(-30, 30).half()

    return by_rows(scale, count, width)


def condensed(
    parts: Sequence[Tensor], train: np.ndarray, width: int = 384, most_rows: int = 2048
) -> Tensor:
    """Centred tables, each counting the same, along the main directions of their `train` rows.

    A head on these does as well as one on them all, at a fraction of the cost.
    """

    def joined(rows: Any) -> Tensor:
        return torch.cat([part[rows].float() / part.shape[1] ** 0.5 for part in parts], 1)

    sample = joined(np.random.default_rng(0).permutation(train)[:most_rows])
    with seeded(0):
        _, sizes, directions = torch.svd_lowrank(sample, min(width, *sample.shape), niter=1)
    directions /= (sizes.square().mean() / len(sample)).sqrt() + 1e-12
    return by_rows(lambda rows: (joined(rows) @ directions).half(), len(parts[0]), sample.shape[1])


def all_in_one(outputs: Iterable[Any], train: np.ndarray) -> Tensor:
    return condensed([standardised(raw, train) for raw in outputs], train)


def best_inputs(
    fitter: HeadFitter,
    further: Mapping[str, Tensor],
    train: np.ndarray,
    weights: Tensor,
    most_rows: int = 3000,
) -> tuple[Tensor, tuple[str, ...]]:
    """The fitter's features, joined with the first few of the `further` ones, and their names.

    More inputs harm where labels are few, so they must surely raise the held-out likelihood.
    """
    own, judged = fitter.features, np.flatnonzero(fitter.folds >= 0)
    if not further or len(judged) < 2:
        return own, ()
    some = torch.from_numpy(from_every_class(judged, strata_of(fitter.labels), most_rows))
    labels, shares = fitter.labels[some], weights[some] / weights[some].mean()
    tables = [own.cpu(), *further.values()]

    def losses(inputs: Tensor) -> Tensor:
        trial = replace(fitter, features=inputs, labels=labels, folds=fitter.folds[some])
        logits = trial.held_out_logits(torch.arange(len(some)), shares)
        return shares * cross_entropy(logits, labels)

    plain, gains = losses(tables[0][some]), {0: 0.0}
    for count in range(1, len(tables)):
        parts = [table[some] for table in tables[: count + 1]]
        gains[count] = sure_gain(plain, losses(condensed(parts, np.arange(len(some)))))
    count = max(gains, key=gains.__getitem__)
    return (condensed(tables[: count + 1], train), tuple(further)[:count]) if count else (own, ())
