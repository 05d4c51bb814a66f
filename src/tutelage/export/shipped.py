"""What a trained student gets for shipping: calibrated confidence, and a sense of the unknown."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import optimize
from torch import Tensor, nn

from tutelage.export.guard import Guard
from tutelage.images.colour import Decoding


@dataclass(frozen=True)
class ModelFacts:
    """All that a program needs beside the network."""

    classes: list[str]
    side: int
    decoding: Decoding
    base_weights: dict[str, Any] | None = None
    """The name and licence of the weights that it started from, if any."""
    id: str = "0" * 16
    """It follows the trained weights, so every export of one student has the same."""
    date: str = "0000-00-00"
    """Of its training."""
    thresholds: list[float] | None = None
    """With several labels a sample, the probability from which each tag is given."""
    tokenizer: str | None = None
    """For texts, as JSON."""

    def metadata(self) -> dict[str, Any]:
        preprocessing = {
            "size": self.side,
            "resize": "stretch the upright RGB image to size x size with Pillow's bicubic filter",
            "input": "float32, (batch, 3, size, size), pixel values divided by 255",
            **vars(self.decoding),
        }
        if self.tokenizer:
            how = "int64, (batch, tokens), as the metadata's tokenizer pads and cuts the texts"
            preprocessing = {"kind": "text", "size": self.side, "input": how}
        tagging = {"multi_label": True, "thresholds": self.thresholds, "unfamiliar_above": None}
        return {
            "id": self.id,
            "date": self.date,
            "classes": self.classes,
            "preprocessing": preprocessing,
            "base_weights": self.base_weights,
            "unfamiliar_above": 1.0,
            "recommended_confidence": None,
            **(tagging if self.thresholds else {}),
            **({"tokenizer": json.loads(self.tokenizer)} if self.tokenizer else {}),
        }


class Shipped(nn.Module):
    """A student's logits, shifted so that their mean is the image's unfamiliarity.

    The shift changes no probability. It spares a second output, which some runtimes would take
    for the answer and others refuse. Tags' logits cannot be shifted, and have no guard.
    """

    def __init__(self, student: Any, guard: Guard | None) -> None:
        super().__init__()
        self.body, self.classifier, self.guard = student.body, student.classifier, guard

    def forward(self, images: Tensor) -> Tensor:
        features = self.body(images)
        logits = self.classifier(features)
        if self.guard is None:
            return logits
        return logits + (self.guard(images, features, logits) - logits.mean(1, keepdim=True))


@torch.no_grad()
def calibrate(classifier: nn.Linear, features: Tensor, labels: Tensor) -> float:
    """Scale the logits to fit held-out labels (Guo et al. 2017), and return the factor.

    One unseen mistake is allowed for, or a few right answers would prove certainty.
    """
    logits, doubt = classifier(features), 1 / (len(labels) + 2)

    def loss(log_scale: float) -> float:
        fit = F.cross_entropy(np.exp(log_scale) * logits, labels, label_smoothing=doubt / 4)
        return float(fit) + doubt * log_scale**2

    scale = float(np.exp(optimize.minimize_scalar(loss, bounds=(-2, 2)).x))
    for weight in classifier.parameters():
        weight.mul_(scale)
    return scale
