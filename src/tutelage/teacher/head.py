"""Linear heads on frozen features, fitted at once: one without each fold, and one on every row."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage._runtime.devices import send
from tutelage._runtime.progress import progress
from tutelage.data.hold_out import FOLDS
from tutelage.teacher.calibration import best_scale, sample_of

HEADS = FOLDS + 1


@dataclass(frozen=True)
class HeadFitter:
    features: Tensor
    labels: Tensor
    folds: Tensor
    """The fold that holds each row out, or -1 if none does."""
    classes: int
    device: torch.device
    penalties: tuple[float, ...] = (1e-1, 1e-2, 1e-3, 1e-4)
    """L2 penalties, tried from the strongest until held-out likelihood stops improving."""
    iterations: int = 20
    """Of each fit. It starts from the last penalty's heads, and so needs few."""
    few_per_class: int = 10
    most_few: int = 200
    """So few rows get four times the iterations, and twice as many get no more. They are soon told
    apart, and the widest margin takes longer to find. With more, it would learn their slips."""
    most_classes_to_iterate: int = 200
    """With more, class means in whitened features do nearly as well, in a tenth of the time."""

    def held_out_logits(self, rows: Tensor, weights: Tensor, by_means: bool = False) -> Tensor:
        """Fit on weighted rows. A row in a fold gets that fold's head; others get the last."""
        heads = torch.zeros(self.features.shape[1] + 1, self.classes, HEADS, device=self.device)
        judged = sample_of(rows[self.folds[rows] >= 0], self.classes)
        best = (torch.inf, heads)
        fit = self._solve if by_means or self.classes > self.most_classes_to_iterate else self._fit
        with progress("Fitting the teacher's head", len(self.penalties)) as advance:
            for penalty in self.penalties:
                heads = fit(heads, rows, weights, penalty)
                logits = self._logits(heads, judged)
                scale, loss = best_scale(logits, self.labels[judged], weights[judged])
                if loss >= best[0]:
                    break
                best = (loss, scale * heads)
                advance(1)
        return by_rows(lambda some: self._logits(best[1], some), len(self.features), self._width)

    @property
    def _width(self) -> int:
        return self.features.shape[1] + self.classes * HEADS

    def _inputs(self, rows: Tensor) -> Tensor:
        return send(
            self.features.index_select(0, send(rows, self.features.device)), self.device
        ).float()

    def _logits(self, heads: Tensor, rows: Tensor) -> Tensor:
        logits = torch.empty(len(rows), self.classes)
        for fold in self.folds[rows].unique().tolist():
            own, head = self.folds[rows] == fold, heads[:, :, fold]
            logits[own] = torch.addmm(head[-1], self._inputs(rows[own]), head[:-1]).cpu()
        return logits

    def _solve(self, start: Tensor, rows: Tensor, weights: Tensor, penalty: float) -> Tensor:
        """Linear discriminants, with the covariance shrunk towards the identity."""
        width = self.features.shape[1]
        sizes = start.new_zeros(HEADS, self.classes)
        sums = start.new_zeros(HEADS, self.classes, width)
        squares = start.new_zeros(HEADS, width, width)
        for fold in range(-1, FOLDS):
            for some in blocks(rows[self.folds[rows] == fold], width):
                inputs = self._inputs(some)
                labels, shares = (send(part[some], self.device) for part in (self.labels, weights))
                sizes[fold].index_add_(0, labels, shares)
                sums[fold].index_add_(0, labels, inputs * shares[:, None])
                squares[fold] += (inputs * shares[:, None]).T @ inputs
        heads = torch.empty_like(start)
        for fold in range(HEADS):
            size, total, square = (
                part.sum(0) - (fold < FOLDS) * part[fold] for part in (sizes, sums, squares)
            )
            means = total / size.clamp(min=1e-6)[:, None]
            covariance = (square - means.T @ total) / size.sum()
            covariance.diagonal().add_(10 * penalty**0.5 * covariance.diagonal().mean() + 1e-6)
            directions = torch.linalg.solve(covariance, means.T) / width**0.5
            heads[:-1, :, fold], heads[-1, :, fold] = directions, -(means.T * directions).sum(0) / 2
        return heads

    @torch.enable_grad()
    def _fit(self, start: Tensor, rows: Tensor, weights: Tensor, penalty: float) -> Tensor:
        """A bounded number of L-BFGS passes, so time is linear in the number of rows."""
        heads = start.clone().requires_grad_()
        few = min(self.few_per_class * self.classes, self.most_few)
        iterations = round(self.iterations * np.interp(len(rows), (few, 2 * few), (4, 1)))
        optimizer = torch.optim.LBFGS(
            [heads], max_iter=iterations, history_size=8, line_search_fn="strong_wolfe"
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
        labels = send(self.labels[rows, None], self.device).expand(-1, HEADS)
        logits = torch.addmm(heads[-1].flatten(), self._inputs(rows), heads[:-1].flatten(1))
        losses = F.cross_entropy(logits.view(len(rows), -1, HEADS), labels, reduction="none")
        counted = (self.folds[rows, None] != torch.arange(HEADS)) * shares[rows, None]
        return (losses * send(counted, self.device)).sum()
