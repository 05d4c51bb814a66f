"""The label review: for each label, the chance that it is wrong, and what it should be."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage.data.groups import alike_in
from tutelage.teacher.calibration import sample_of
from tutelage.teacher.noise import NoiseModel
from tutelage.teacher.noise_rate import Disagreements, NoiseRate


class LabelReview(NamedTuple):
    suspicion: Tensor
    suspect: Tensor
    suggested: Tensor

    def or_else(self, other: "LabelReview") -> "LabelReview":
        """For each label, the review that doubts it more."""
        is_own = self.suspicion >= other.suspicion
        return LabelReview(*(own.where(is_own, its) for own, its in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Reviewer:
    labels: Tensor
    groups: np.ndarray
    judged: Tensor
    """The training rows whose logits are held out."""
    val: Tensor
    test: Tensor
    prior: Tensor
    """Added to the logits, so that a common class is as likely as it is common."""
    trusted: Tensor
    is_from_few: bool
    """The head was fitted on scarce labels. It then errs surely and steadily, as slips do, so only
    the noise that the training labels prove is believed in."""
    suspect_above: float = 0.3
    """Under a half, since a look at a right label costs less than a wrong one that is missed."""
    optimism: float = 0.25
    """How far, for each suspect, the forecast of labels mended less labels spoilt may be high."""
    least_share_mended: float = 0.02
    """A smaller gain is not worth overruling any of the given labels."""
    fewest_of_a_kind: int = 50
    least_shared: float = 0.25
    """Shared and lone labels get a noise rate each only if there are enough to measure both."""

    @cached_property
    def in_doubt(self) -> Tensor:
        """A mask of the labels that may be called wrong."""
        in_doubt = (self.labels >= 0) & torch.isin(self.labels, self.labels[self.judged])
        return in_doubt.index_fill(0, self.trusted, False)

    @cached_property
    def _kinds(self) -> list[Tensor]:
        """A mask of the rows for each noise model. If there are two, shared labels come first.

        A slip leaves a label alone among its look-alikes, while the teacher errs on all the shots
        of a thing together. So labels that look-alikes share are judged apart, if there are enough.
        """
        which, shots = alike_in(self.groups, self.labels.numpy())
        shared, judged = shots > 1, self.judged.numpy()
        things = (len(np.unique(which[judged[kind[judged]]])) for kind in (shared, ~shared))
        is_mixed = (
            min(things) >= self.fewest_of_a_kind and shared[judged].mean() >= self.least_shared
        )
        kinds = [shared, ~shared] if is_mixed else [np.ones_like(shared)]
        return [torch.from_numpy(kind) for kind in kinds]

    def noise_rates(self, logits: Tensor) -> list[NoiseRate]:
        rates = [self._evidence(logits, self._judged(kind)).noise_rate() for kind in self._kinds]
        return [it._replace(best=0.0) if self.is_from_few and not it.low else it for it in rates]

    def overall(self, rates: list[NoiseRate]) -> NoiseRate:
        sizes = [max(len(self._judged(kind)), 1) for kind in self._kinds]
        return NoiseRate(*np.average(rates, 0, sizes).tolist())

    def review(
        self, logits: Tensor, rates: list[NoiseRate], calibrated: bool = False
    ) -> LabelReview:
        """`calibrated` logits were fitted on the trusted labels, and need no softening."""
        labels, (count, classes) = self.labels, logits.shape
        in_doubt = self.in_doubt
        most = self.overall(rates).best if self.is_from_few else 1
        # A test split is often labelled with more care, so it gets a noise model of its own. A few
        # clean labels say little of how sure a head may be elsewhere, so validation then joins it.
        apart = self.test if most else torch.cat([self.test, self.val])
        is_apart, apart = torch.isin(torch.arange(count), apart), apart[in_doubt[apart]]
        own_rate = min(self._evidence(logits, apart).noise_rate().best, most)
        models = [
            (model, kind & ~is_apart) for model, kind in self._models(logits, rates, calibrated)
        ]
        suspicion, runner_up = torch.zeros(count), predicted(logits)
        for model, among in (*models, (self._model(logits, apart, own_rate), is_apart)):
            for rows in blocks((among & in_doubt).nonzero()[:, 0], classes):
                chances = model.posterior(logits[rows] + self.prior, labels[rows])
                others = chances.scatter(1, labels[rows, None], 0)
                suspicion[rows], runner_up[rows] = others.sum(1).clamp(max=1), others.argmax(1)
        suspect = suspicion > self.suspect_above
        return LabelReview(
            suspicion, suspect, torch.where(suspect | (labels < 0), runner_up, labels)
        )

    def relabelling_pays(self, logits: Tensor, review: LabelReview, rates: list[NoiseRate]) -> bool:
        """Whether it is expected to mend clearly more labels than it spoils.

        Refitted logits are too sure as they are, and too unsure once softened, so both forecast.
        """
        gain, suspects = 0.0, len(self._judged(review.suspect))
        for model, kind in self._models(logits, rates, False) + self._models(logits, rates, True):
            for rows in blocks(self._judged(kind & review.suspect), logits.shape[1]):
                chances = model.posterior(logits[rows] + self.prior, self.labels[rows])
                new, old = (
                    chances.gather(1, y[rows, None]) for y in (review.suggested, self.labels)
                )
                gain += float((new - old).sum()) / 2
        margin = max(self.least_share_mended * len(self.judged), math.sqrt(suspects))
        return gain - self.optimism * suspects > margin

    def _judged(self, mask: Tensor) -> Tensor:
        return self.judged[mask[self.judged]]

    def _models(
        self, logits: Tensor, rates: list[NoiseRate], calibrated: bool
    ) -> list[tuple[NoiseModel, Tensor]]:
        """Calibration on all rows is too sure of a wholly unseen thing, so shared labels soften."""
        flags = [False] * (len(rates) - 1) + [calibrated]
        return [
            (self._model(logits, self._judged(kind), rate.best, flag), kind)
            for kind, rate, flag in zip(self._kinds, rates, flags, strict=True)
        ]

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
