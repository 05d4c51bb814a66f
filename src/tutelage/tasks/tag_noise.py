"""Calibrates each tag's logits, and measures how many tags were left out or given wrongly.

A model's surest samples show the share that is missing, since they would otherwise all have the
tag (Elkan and Noto 2008). In the same way, its least likely samples show the wrong tags.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

BINS = 48
MISSING_SHARES = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7)
WRONG_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4)
LEAST_EVIDENCE = 3.0
"""In log likelihood, by which another share must be worse to lie outside the interval."""


class Share(NamedTuple):
    low: float = 0.0
    best: float = 0.0
    high: float = 0.0

    @property
    def proven(self) -> float:
        """It grows with the evidence, from 0 where that is all a matter of luck."""
        return min(self.best, 2 * self.low)


class TagModel(NamedTuple):
    scale: Tensor
    shift: Tensor
    missing: float
    """The share of the true tags that were not given."""
    wrong: float
    """The share of the given tags that are not true."""
    frequency: Tensor
    """How often each tag is given."""

    def calibrated(self, logits: Tensor) -> Tensor:
        """The log odds of the true tags."""
        return (self.scale * logits + self.shift).float()

    @property
    def stray(self) -> Tensor:
        """The chance that a sample without a tag was given it."""
        true = (self.frequency * (1 - self.wrong) / (1 - self.missing)).clamp(max=0.9)
        return (self.wrong * self.frequency / (1 - true)).clamp(1e-9, 0.5)

    def beliefs(self, calibrated: Tensor, tags: Tensor) -> Tensor:
        """The chance that each tag is true, in view of what was given. -1 stands for nothing."""
        missing = torch.tensor(max(self.missing, 1e-9))
        if_given, if_not = (1 - missing) / self.stray, missing / (1 - self.stray)
        odds = torch.where(tags > 0, if_given, if_not).where(tags >= 0, 1)
        return (calibrated + odds.log()).sigmoid().float()


@dataclass(frozen=True)
class Evidence:
    """Some samples' logits in bins, as (tags, BINS), so that a fit takes no longer for many."""

    centres: Tensor
    given: Tensor
    counts: Tensor
    spreads: tuple[float, float]
    """How far a tag's log scale and its shift may be expected to lie from the other tags'."""

    @classmethod
    def of(cls, logits: Tensor, tags: Tensor, spreads: tuple[float, float]) -> "Evidence":
        logits = logits.T.float()
        low, high = logits.amin(1, True), logits.amax(1, True)
        bins = ((logits - low) / (high - low + 1e-6) * BINS).long().clamp(max=BINS - 1)
        sums, given, counts = (
            torch.zeros(len(logits), BINS).scatter_add_(1, bins, it).double()
            for it in (logits, tags.T.float(), torch.ones_like(logits))
        )
        return cls(sums / counts.clamp(min=1), given, counts, spreads)

    def fit(self, missing: float = 0, wrong: float = 0) -> TagModel:
        return self._fit(missing, wrong)[0]

    def shares(self) -> tuple[Share, Share]:
        """Of missing and of wrong tags. Either kind hides the other, so they are tried in turn."""
        wrong = self._profile(WRONG_SHARES, [(0.1, it) for it in WRONG_SHARES])
        missing = self.missing_share(MISSING_SHARES, wrong.best)
        return missing, self._profile(WRONG_SHARES, [(missing.best, it) for it in WRONG_SHARES])

    def missing_share(self, tried: Sequence[float], wrong: float) -> Share:
        return self._profile(tried, [(it, wrong) for it in tried])

    def _profile(self, shares: Sequence[float], pairs: list[tuple[float, float]]) -> Share:
        losses = np.array([self._fit(*pair)[1] for pair in pairs])
        plausible = np.array(shares)[losses <= losses.min() + LEAST_EVIDENCE].tolist()
        return Share(plausible[0], shares[int(losses.argmin())], plausible[-1])

    @torch.enable_grad()
    def _fit(self, missing: float, wrong: float) -> tuple[TagModel, float]:
        """The likeliest scales and shifts, and their negative log posterior."""
        sizes = self.given.sum(1)
        frequency = (sizes + 0.5) / (self.counts.sum(1) + 1)
        model = TagModel(sizes, sizes, missing, wrong, frequency)
        stray, spreads = model.stray[:, None], torch.tensor(self.spreads)[:, None]
        # The steps are scaled by each tag's evidence, so that rare and common ones settle together.
        steps = (sizes / 4 + spreads**-2).rsqrt()
        free = torch.zeros(2, len(sizes), dtype=torch.float64, requires_grad=True)
        optimizer = torch.optim.LBFGS(
            [free],
            max_iter=60,
            history_size=6,
            tolerance_change=1e-3,
            line_search_fn="strong_wolfe",
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            log_scale, shift = both = free * steps
            chances = (
                log_scale.clamp(-5, 5).exp()[:, None] * self.centres + shift[:, None]
            ).sigmoid()
            seen = (stray + (1 - missing - stray) * chances).clamp(1e-12, 1 - 1e-12)
            fit = self.given * seen.log() + (self.counts - self.given) * (-seen).log1p()
            usual = both.mean(1, True)
            prior = ((both - usual) / spreads).square().sum() + (usual / spreads / 3).square().sum()
            (total := prior / 2 - fit.sum()).backward()
            return total

        optimizer.step(loss)
        log_scale, shift = (free * steps).detach()
        found = model._replace(scale=log_scale.clamp(-5, 5).exp(), shift=shift)
        return found, loss().item()
