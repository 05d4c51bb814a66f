"""The sample loss of Karakose and Bilgin (2020)."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage.errors import UserError

LUMA = (0.299, 0.587, 0.114)


def sample_loss(images: Any, features: Any) -> Tensor:
    """Pearson's correlation of each image's luma with its penultimate layer; shape (N,).

    Images are (N, 1 or 3, H, W), and are resized to the layer's square unless it has H x W units.
    A constant image or layer gives 0.
    """
    images, layer = torch.as_tensor(images).float(), torch.as_tensor(features).float().flatten(1)
    if images.ndim != 4 or images.shape[1] not in (1, 3) or len(images) != len(layer):
        raise UserError(f"expected ({len(layer)}, 1 or 3, H, W) images, not {tuple(images.shape)}")
    if images.shape[1] == 3:
        images = (images * images.new_tensor(LUMA).view(3, 1, 1)).sum(1, keepdim=True)
    # Subtracting one of its own values leaves a constant row exactly 0, even through a resize.
    images, layer = images - images[:, :, :1, :1], layer - layer[:, :1]
    if images[0].numel() != layer.shape[1]:
        side = math.isqrt(layer.shape[1])
        if side * side != layer.shape[1]:
            raise UserError(f"a layer of {layer.shape[1]} units is neither H x W nor a square")
        images = F.interpolate(images, (side, side), mode="bilinear", antialias=True)
    pixels, layer = (
        F.normalize(rows - rows.mean(1, keepdim=True), eps=1e-30)
        for rows in (images.flatten(1), layer)
    )
    return (pixels * layer).sum(1).clamp(-1, 1)
