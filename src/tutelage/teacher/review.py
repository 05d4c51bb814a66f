"""The label review: for each label, the chance that it is wrong, and what it should be."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage.teacher.calibration import sample_of
from tutelage.teacher.noise import NoiseModel
from tutelage.teacher.noise_rate import Disagreements, NoiseRate

SUSPECT_ABOVE = 0.3
OPTIMISM = 0.35
"""By how much, for each suspect, the forecast of labels mended less labels spoilt can be high."""
LEAST_SHARE_MENDED = 0.02


class Review(NamedTuple):
    suspicion: Tensor
    suspect: Tensor
    suggested: Tensor


@dataclass(frozen=True)
class Reviewer:
    labels: Tensor
    groups: np.ndarray
    judged: Tensor
    """The training rows whose logits are held out."""
    test: Tensor
    prior: Tensor
    """Added to the logits, so that a common class is as likely as it is common."""
    trusted: Tensor

    def noise_rate(self, logits: Tensor) -> NoiseRate:
        return self._evidence(logits, self.judged).noise_rate()

    def review(self, logits: Tensor, rate: float, calibrated: bool = False) -> Review:
        """`calibrated` logits were fitted on the trusted labels, and need no softening."""
        labels, (count, classes) = self.labels, logits.shape
        in_doubt = (labels >= 0) & torch.isin(labels, labels[self.judged])
        in_doubt[self.trusted] = False
        is_test = torch.isin(torch.arange(count), self.test)
        # A test split is often labelled with more care, so it gets a noise model of its own.
        tests = self.test[in_doubt[self.test]]
        test_noise = self._model(logits, tests, self._evidence(logits, tests).noise_rate().best)
        noise = self._model(logits, self.judged, rate, calibrated)
        suspicion, runner_up = torch.zeros(count), predicted(logits)
        for model, among in ((noise, in_doubt & ~is_test), (test_noise, in_doubt & is_test)):
            for rows in blocks(among.nonzero()[:, 0], classes):
                chances = model.posterior(logits[rows] + self.prior, labels[rows])
                others = chances.scatter(1, labels[rows, None], 0)
                suspicion[rows], runner_up[rows] = others.sum(1).clamp(max=1), others.argmax(1)
        suspect = suspicion > SUSPECT_ABOVE
        return Review(suspicion, suspect, torch.where(suspect | (labels < 0), runner_up, labels))

    def relabelling_pays(self, logits: Tensor, review: Review, rate: float) -> bool:
        """Whether it is expected to mend clearly more labels than it spoils.

        Refitted logits are too sure as they are, and too unsure once softened, so both forecast.
        """
        models = [
            self._model(logits, self.judged, rate, calibrated) for calibrated in (False, True)
        ]
        suspects, gain = self.judged[review.suspect[self.judged]], 0.0
        for model, rows in product(models, blocks(suspects, logits.shape[1])):
            chances = model.posterior(logits[rows] + self.prior, self.labels[rows])
            new, old = (chances.gather(1, y[rows, None]) for y in (review.suggested, self.labels))
            gain += float((new - old).sum()) / len(models)
        margin = max(LEAST_SHARE_MENDED * len(self.judged), math.sqrt(len(suspects)))
        return gain - OPTIMISM * len(suspects) > margin

    def _evidence(self, logits: Tensor, rows: Tensor) -> Disagreements:
        some = sample_of(rows, logits.shape[1])
        return Disagreements.of(
            logits[some] + self.prior, self.labels[some], self.groups[some.numpy()]
        )

    def _model(
        self, logits: Tensor, rows: Tensor, rate: float, calibrated: bool = False
    ) -> NoiseModel:
        return NoiseModel.fit(self._evidence(logits, rows), rate, least_scale=float(calibrated))


def predicted(logits: Tensor) -> Tensor:
    return by_rows(lambda rows: logits[rows].argmax(1), *logits.shape)
