"""Linear heads for several labels a sample, solved at once for all tags and folds."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage._runtime.devices import send
from tutelage.data.hold_out import FOLDS
from tutelage.tasks.tag_noise import Evidence
from tutelage.teacher.calibration import sample_of
from tutelage.teacher.head import HEADS, HeadFitter

SPREADS = (0.7, 3.0)
"""Each tag has a head of its own, so their calibrations have little in common."""


@dataclass(frozen=True)
class TagFitter(HeadFitter):
    """By ridge regression, which tags that are missing at random only scale."""

    penalties: tuple[float, ...] = (30, 10, 3, 1, 0.3, 0.1, 0.03, 0.01)

    def held_out_logits(self, rows: Tensor, weights: Tensor, by_means: bool = False) -> Tensor:
        judged = rows[self.folds[rows] >= 0]
        some = sample_of(judged if len(judged) else rows, self.classes)
        tags, (squares, sums) = self.labels[some].float(), self._moments(rows)

        def solved(penalty: float) -> Tensor:
            ridge = torch.eye(squares.shape[1], device=self.device) * penalty * len(rows)
            ridge[-1, -1] = 1e-6
            return torch.linalg.solve(squares + ridge, sums).permute(1, 2, 0)

        def error(heads: Tensor) -> float:
            errors = (self._logits(heads, some) - tags).square().sum(0)
            return float((errors / (tags.sum(0) + 5)).sum())  # A rare tag counts as much.

        heads = min(map(solved, self.penalties), key=error)
        scale, shift = _to_logits(self._logits(heads, some), tags)
        return by_rows(
            lambda own: scale * self._logits(heads, own) + shift, len(self.features), self._width
        )

    def _moments(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """For each head, of the rows that it sees."""
        width = self.features.shape[1] + 1
        moments = torch.zeros(HEADS, width, width + self.classes, device=self.device)
        for fold in range(-1, FOLDS):
            for some in blocks(rows[self.folds[rows] == fold], width + self.classes):
                inputs = torch.nn.functional.pad(self._inputs(some), (0, 1), value=1)
                tags = send(self.labels[some], self.device).float()
                moments[fold] += inputs.T @ torch.cat([inputs, tags], 1)
        without = (
            moments.sum(0) - moments * (torch.arange(HEADS) < FOLDS).to(moments)[:, None, None]
        )
        return without[..., :width], without[..., width:]


def _to_logits(scores: Tensor, tags: Tensor) -> tuple[Tensor, Tensor]:
    """Each tag's scale and shift. The fit starts from a bend at the mean of its two kinds."""
    sizes = tags.sum(0)
    with_it = ((scores * tags).sum(0) + scores.amax(0)) / (sizes + 1)
    without = scores.mean(0)
    slope = ((with_it - without) / (scores.var(0, correction=0) + 1e-9)).clamp(min=0)
    slope = slope.minimum(8 / (with_it - without + 1e-6))
    start = ((sizes + 0.5) / (len(tags) - sizes + 0.5)).log() - slope * (with_it + without) / 2
    model = Evidence.of(slope * scores + start, tags, SPREADS).fit()
    return (model.scale * slope).float(), (model.scale * start + model.shift).float()


def fitter_for(labels: Tensor) -> type[HeadFitter]:
    return TagFitter if labels.ndim == 2 else HeadFitter
