"""The layers that give an image's unfamiliarity. Above 1, it belongs to none of the classes.

They use only operations that every runtime has, in float and in integers.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

GRID, LEAST_CELL = 16, 4
"""Detail is measured between the cells of a coarse grid, in which a sensor's noise evens out."""
SHARPNESS = 20.0
"""Makes a softmax pick the likeliest class."""
FLAT_SCORE = 4.0


class Guard(nn.Module):
    """The highest of up to three scores: for novel features, for a flat frame, and for the user's
    examples of other things. `export.guard_fit` makes its weights."""

    mean: Tensor
    directions: Tensor
    centres: Tensor
    spreads: Tensor
    scales: Tensor
    others: Tensor
    others_bias: Tensor
    flat_slope: Tensor

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.knows_flat, self.knows_others = "flat_slope" in weights, "others" in weights
        for name, tensor in weights.items():
            self.register_buffer(name, tensor.float().contiguous())

    def forward(self, images: Tensor, features: Tensor, logits: Tensor) -> Tensor:
        """(batch, 1)"""
        units, chosen = unit_length(features), (SHARPNESS * logits).softmax(1)
        score = self.distance(units, chosen) * F.linear(chosen, self.scales)
        if self.knows_flat:
            score = torch.maximum(score, F.relu(dullness(images) * self.flat_slope + FLAT_SCORE))
        if self.knows_others:
            score = torch.maximum(score, F.relu(F.linear(units, self.others, self.others_bias)))
        return score

    def distance(self, units: Tensor, chosen: Tensor) -> Tensor:
        """From the `chosen` class: by Mahalanobis along the training images' main directions (Lee
        et al. 2018), plus what lies outside those (Wang et al. 2022)."""
        centred = units - self.mean
        along = F.linear(centred, self.directions)
        outside = _squares(centred) - _squares(along)
        return _squares((along - F.linear(chosen, self.centres)) * self.spreads) + outside


def unit_length(features: Tensor) -> Tensor:
    return features * torch.rsqrt(_squares(features) + 1e-6)


def dullness(images: Tensor) -> Tensor:
    """Minus the most by which the cells' values bend both across and down, in any colour.

    So a gradient and a vignette give about 0.
    """
    cells = F.avg_pool2d(images, max(int(images.shape[-1]) // GRID, LEAST_CELL))
    return F.conv2d(cells, _CONTRASTS.to(cells.device)).flatten(1).amin(1, keepdim=True)


def _squares(values: Tensor) -> Tensor:
    """As a product of matrices, which sums in 32 bits where squares in 8 would round to 0."""
    width = int(values.shape[1])
    return (values.reshape(-1, 1, width) @ values.reshape(-1, width, 1)).reshape(-1, 1)


_BEND = torch.tensor([-0.5, 1, -0.5])
_CONTRASTS = torch.cat([torch.eye(3), -torch.eye(3)])[..., None, None] * _BEND.outer(_BEND)
