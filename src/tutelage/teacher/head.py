"""Linear heads on frozen features: one for each fold, all fitted at once."""

import itertools
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage._runtime.progress import progress
from tutelage.data.splits import FOLDS
from tutelage.teacher.calibration import best_scale, sample_of

PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4)
"""L2 penalties, tried from the strongest until held-out likelihood stops improving."""
ITERATIONS = 20


@dataclass(frozen=True)
class HeadFitter:
    features: Tensor
    labels: Tensor
    folds: Tensor
    """The fold that holds each row out, or -1 if none does."""
    classes: int
    device: torch.device

    def held_out_logits(self, rows: Tensor, weights: Tensor) -> Tensor:
        """Fit on weighted rows. A row in a fold gets that fold's head; others get their mean."""
        heads = torch.zeros(self.features.shape[1] + 1, self.classes, FOLDS, device=self.device)
        judged = sample_of(rows[self.folds[rows] >= 0], self.classes)
        best = (torch.inf, heads)
        with progress("Fitting the teacher's head", len(PENALTIES)) as advance:
            for penalty in PENALTIES:
                heads = self._fit(heads, rows, weights, penalty)
                logits = self._logits(heads, judged)
                scale, loss = best_scale(logits, self.labels[judged], weights[judged])
                if loss >= best[0]:
                    break
                best = (loss, scale * heads)
                advance(1)
        return by_rows(lambda some: self._logits(best[1], some), len(self.features), self._width)

    @property
    def _width(self) -> int:
        return self.features.shape[1] + self.classes * FOLDS

    def _all_logits(self, heads: Tensor, rows: Tensor) -> Tensor:
        inputs = self.features.index_select(0, rows).to(self.device).float()
        return torch.addmm(heads[-1].flatten(), inputs, heads[:-1].flatten(1)).view(
            len(rows), self.classes, FOLDS
        )

    def _logits(self, heads: Tensor, rows: Tensor) -> Tensor:
        fold = self.folds[rows, None]
        share = torch.where(fold < 0, 1 / FOLDS, (fold == torch.arange(FOLDS)).float())
        return (self._all_logits(heads, rows) * share[:, None].to(self.device)).sum(2).cpu()

    @torch.enable_grad()
    def _fit(self, start: Tensor, rows: Tensor, weights: Tensor, penalty: float) -> Tensor:
        """A fixed number of L-BFGS passes, so time is linear in the number of rows."""
        heads = start.clone().requires_grad_()
        optimizer = torch.optim.LBFGS(
            [heads], max_iter=ITERATIONS, history_size=8, line_search_fn="strong_wolfe"
        )
        shares = weights / weights[rows].sum()

        def objective() -> Tensor:
            optimizer.zero_grad()
            terms = (self._loss(heads, some, shares) for some in blocks(rows, self._width))
            total = heads.new_zeros(())
            for term in itertools.chain([penalty / 2 * heads[:-1].square().sum()], terms):
                term.backward()
                total += term.detach()
            return total

        optimizer.step(objective)
        return heads.detach()

    def _loss(self, heads: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
        labels = self.labels[rows, None].to(self.device).expand(-1, FOLDS)
        losses = F.cross_entropy(self._all_logits(heads, rows), labels, reduction="none")
        counted = (self.folds[rows, None] != torch.arange(FOLDS)) * shares[rows, None]
        return (losses * counted.to(self.device)).sum()
