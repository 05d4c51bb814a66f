"""When a model declines to answer, and why."""

from typing import Any, NamedTuple

import numpy as np

from tutelage.errors import UserError
from tutelage.export.model_file import ModelFile


class Limits(NamedTuple):
    min_confidence: float = 0.0
    unfamiliar_above: float = np.inf

    @classmethod
    def of(
        cls,
        model: ModelFile,
        min_confidence: float = 0.0,
        reject_unfamiliar: bool = False,
        unfamiliar_above: float | None = None,
    ) -> "Limits":
        """`reject_unfamiliar` takes the model's own limit, unless another is given."""
        if not 0 <= min_confidence <= 1:
            raise UserError(f"--min-confidence must be from 0 to 1, not {min_confidence}")
        if unfamiliar_above is None and not reject_unfamiliar:
            return cls(min_confidence)
        if model.unfamiliar_above is None:
            way = "`tutelage distill` makes one that can"
            if model.is_multi_label:
                way = "with several labels, it gives them no tag. Teach it some with --others"
            raise UserError(f"this model cannot tell unfamiliar images; {way}")
        if unfamiliar_above is not None and not unfamiliar_above > 0:
            raise UserError(f"--unfamiliar-above must be over 0, not {unfamiliar_above}")
        return cls(min_confidence, unfamiliar_above or model.unfamiliar_above)

    @classmethod
    def advised(
        cls,
        model: ModelFile,
        min_confidence: float | None = None,
        reject_unfamiliar: bool | None = None,
        unfamiliar_above: float | None = None,
    ) -> "Limits":
        """The model's own, where no other is given."""
        if min_confidence is None:
            min_confidence = model.metadata.get("recommended_confidence") or 0
        if reject_unfamiliar is None:
            reject_unfamiliar = model.unfamiliar_above is not None
        return cls.of(model, min_confidence, reject_unfamiliar, unfamiliar_above)

    def keep(self, confidence: Any, unfamiliarity: Any) -> Any:
        return (confidence >= self.min_confidence) & (unfamiliarity <= self.unfamiliar_above)

    def reason(self, confidence: float, unfamiliarity: float) -> str:
        """Empty for an answer that is kept."""
        if self.keep(confidence, unfamiliarity):
            return ""
        return "unfamiliar" if unfamiliarity > self.unfamiliar_above else "unsure"
