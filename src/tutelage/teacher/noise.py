"""When the teacher and a label disagree, which of them is wrong?"""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import optimize, sparse
from torch import Tensor

from tutelage._runtime.blocks import by_rows
from tutelage.curriculum.ordering import order_samples
from tutelage.curriculum.scorers import doubt

LEAST_NOISE = 0.005
"""No label is beyond doubt, so that labels rank and blatant mistakes show on clean data too."""
MOST_BLAME = 0.9
"""Of all disagreements, at most this share is put down to the labels."""
PRIOR_COUNT = 50
"""The weight, in images, of evenly spread mistakes against a class's own confusions."""


def sample_of(rows: Tensor, classes: int) -> Tensor:
    """Enough rows to fit a number or two."""
    most = max(2_000, min(20_000, 2**22 // classes))
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:most]]


def best_scale(logits: Tensor, labels: Tensor, weights: Tensor) -> tuple[float, float]:
    """The factor that best calibrates some logits, and their cross-entropy with it."""
    if not len(labels):
        return 1.0, 0.0

    def loss(log_scale: float) -> float:
        losses = F.cross_entropy(math.exp(log_scale) * logits, labels, reduction="none")
        return float(losses @ weights / weights.sum())

    found = optimize.minimize_scalar(loss, bounds=(-3, 1.5), options={"xatol": 0.02})
    return math.exp(found.x), found.fun


def is_near_chance(predicted: Tensor, labels: Tensor) -> bool:
    """By mean recall, which guessing the commonest class does not raise."""
    sizes = labels.bincount()
    right = labels[predicted == labels].bincount(minlength=len(sizes))[sizes > 0]
    sizes = sizes[sizes > 0]
    if len(sizes) < 2:
        return bool(right.sum() <= sizes.sum() / 2)
    chance = 1 / len(sizes)
    error = chance * math.sqrt(chance * (1 - chance) * float((1 / sizes).sum()))
    return float((right / sizes).mean()) < chance + max(0.05, 2 * error)


@dataclass(frozen=True)
class NoiseModel:
    """The chance of each given label for each true class, without a dense table of both."""

    rate: float
    scale: float
    """Turns the teacher's logits into those of the true class."""
    confused: sparse.csr_array
    """[given, true]: the mistakes seen between two classes."""
    scattered: Tensor
    """For each true class, the chance of a label drawn at random."""
    kept: Tensor
    frequency: Tensor

    @classmethod
    def fit(
        cls, logits: Tensor, labels: Tensor, rows: Tensor, rate: float | None = None
    ) -> "NoiseModel":
        """Learn the labels' mistakes from the half of the rows that the teacher is surer of."""
        classes = logits.shape[1]
        given = labels[rows]
        frequency = (given.bincount(minlength=classes) + 1) / (len(rows) + classes)
        guessed = by_rows(lambda some: logits[some].argmax(1), *logits.shape)[rows]
        doubts = by_rows(lambda some: doubt(logits[some]), *logits.shape)[rows]
        surest_first = torch.from_numpy(order_samples(doubts, guessed, "cba"))
        given, guessed = given[surest_first], guessed[surest_first]
        differs = given != guessed
        half = math.ceil(len(rows) / 2)
        overall, when_sure = (float(d.sum()) / max(len(d), 1) for d in (differs, differs[:half]))
        some = sample_of(rows, classes)
        least = LEAST_NOISE + 2 / (len(rows) + 50)  # Few rows are weak evidence of clean labels.
        fits = _RandomLabelFits(logits[some], labels[some], frequency)
        # A known rate comes with logits that were calibrated on the trusted labels.
        least_scale = 0.0 if rate is None else 1.0
        if rate is None:
            rate = _noise_rate(fits.least_rate(), when_sure, overall)
        scale = max(fits.scale_at(max(rate, least)), least_scale)

        given, guessed, differs = given[:half], guessed[:half], differs[:half]
        seen = guessed.bincount(minlength=classes) + PRIOR_COUNT
        share = rate / max(when_sure, 1e-9) / seen[guessed[differs]]
        pairs = (given[differs].numpy(), guessed[differs].numpy())
        confused = sparse.csr_array((share.numpy(), pairs), shape=(classes, classes))
        scattered = least + rate * PRIOR_COUNT / seen
        kept = (1 - scattered - torch.from_numpy(confused.sum(0))).clamp(min=1 - MOST_BLAME)
        return cls(rate, scale, confused, scattered, kept, frequency)

    def posterior(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The chance of each true class, from teacher and label together. -1 is no label."""
        given = labels.clamp(min=0)
        likelihood = torch.from_numpy(self.confused[given.numpy()].toarray())
        likelihood += self.scattered * self.frequency[given, None]
        likelihood[torch.arange(len(given)), given] += self.kept[given]
        return (self.scale * logits + likelihood.log() * (labels >= 0)[:, None]).softmax(1)


def _noise_rate(random_rate: float, when_sure: float, overall: float) -> float:
    """The share of wrong labels, from how often they disagree with the teacher.

    People's mistakes follow patterns and gather on hard images, so a model of random labels
    finds only a part of them. Its rate is raised the more, the more of the disagreement it
    explains: that leaves a weak teacher's rate on clean labels near zero.
    """
    raised = random_rate * (1 + 10 * random_rate / max(overall, 1e-9))
    return min(raised, 1.5 * when_sure, MOST_BLAME * overall)


class _RandomLabelFits:
    """How well scaled logits, mixed with some rate of random labels, explain the given labels.

    A weak teacher errs where it is unsure, which a low scale explains. Only wrong labels
    contradict it where it is sure.
    """

    def __init__(self, logits: Tensor, labels: Tensor, frequency: Tensor) -> None:
        self.scales = np.geomspace(1 / 8, 8, 37)
        random_shares = torch.cat([torch.zeros(1), torch.logspace(-3, -0.05, 60)])
        self.rates = random_shares * (1 - frequency.square().sum())  # Some are right by luck.
        fits = []
        for scale in self.scales:
            chance = F.cross_entropy(scale * logits, labels, reduction="none").neg().exp()
            mixed = torch.lerp(chance, frequency[labels], random_shares[:, None])
            fits.append(mixed.clamp(min=1e-30).log().sum(1) - math.log(scale) ** 2)
        self.likelihood, self.best_scales = torch.stack(fits).max(0)

    def least_rate(self) -> float:
        """The low end of a 95% interval, so that a few sure errors do not condemn a small set."""
        plausible = self.likelihood >= self.likelihood.max() - 2
        return float(self.rates[plausible][0])

    def scale_at(self, rate: float) -> float:
        return float(self.scales[self.best_scales[(self.rates - rate).abs().argmin()]])
