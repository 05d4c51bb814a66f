"""When the teacher and a label disagree, which of them is wrong?"""

import math
from dataclasses import dataclass

import torch
from scipy import sparse
from torch import Tensor

from tutelage.data.groups import alike_in
from tutelage.teacher.noise_rate import MOST_BLAME, Disagreements

LEAST_NOISE = 0.005
"""No label is beyond doubt, so that labels rank and blatant mistakes show on clean data too."""
PRIOR_COUNT = 50
"""The weight, in images, of evenly spread mistakes against a class's own confusions."""


@dataclass(frozen=True)
class NoiseModel:
    """The chance of each given label for each true class, without a dense table of both."""

    scale: float
    """Turns the teacher's logits into those of the true class."""
    confused: sparse.csr_array
    """[given, true]: the mistakes seen between two classes."""
    scattered: Tensor
    """For each true class, the chance of a label drawn at random."""
    kept: Tensor
    frequency: Tensor

    @classmethod
    def fit(cls, evidence: Disagreements, rate: float, least_scale: float) -> "NoiseModel":
        """Learn the labels' mistakes from the half of the rows that the teacher is surer of."""
        count, classes = evidence.logits.shape
        frequency = (evidence.given.bincount(minlength=classes) + 1) / (count + classes)
        least = LEAST_NOISE + 2 / (count + 50)  # Few rows are weak evidence of clean labels.
        scale = max(evidence.scale_at(max(rate, least)), least_scale)
        half = math.ceil(count / 2)
        given, guessed = evidence.given[:half], evidence.logits[:half].argmax(1)
        differs = given != guessed
        when_sure = float(differs.sum()) / max(half, 1)
        seen = guessed.bincount(minlength=classes) + PRIOR_COUNT
        share = rate / max(when_sure, 1e-9) / seen[guessed[differs]]
        pairs = (given[differs].numpy(), guessed[differs].numpy())
        # The shots of one thing show a confusion once, or they would vouch for their own.
        _, shots = alike_in(evidence.groups[:half][differs.numpy()], *pairs)
        share /= torch.from_numpy(shots)
        confused = sparse.csr_array((share.numpy(), pairs), shape=(classes, classes))
        scattered = least + rate * PRIOR_COUNT / seen
        kept = (1 - scattered - torch.from_numpy(confused.sum(0))).clamp(min=1 - MOST_BLAME)
        return cls(scale, confused, scattered, kept, frequency)

    def posterior(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The chance of each true class, from teacher and label together. -1 is no label."""
        given = labels.clamp(min=0)
        likelihood = torch.from_numpy(self.confused[given.numpy()].toarray())
        likelihood += self.scattered * self.frequency[given, None]
        likelihood[torch.arange(len(given)), given] += self.kept[given]
        return (self.scale * logits + likelihood.log() * (labels >= 0)[:, None]).softmax(1)
