"""What a network's own features leave out: how each channel varies over the places of an image."""

from contextlib import ExitStack
from typing import Any

import torch
from timm.models import EfficientNet, MobileNetV3, VisionTransformer
from torch import Tensor, nn

from tutelage.models.normalised import Normalised


def layers_to_pool(network: Any) -> list[nn.Module]:
    """A transformer's last tokens, or the inner stages of a small convolutional network."""
    if isinstance(network, VisionTransformer):
        return [network.norm]
    return list(network.blocks)[1:-1] if isinstance(network, MobileNetV3 | EfficientNet) else []


class WithPooled(nn.Module):
    """Gives a model's features and, if it has layers to pool, their pooled outputs."""

    def __init__(self, model: Normalised) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        pooled: list[Tensor] = []
        with ExitStack() as hooks:
            for layer in layers_to_pool(self.model.network):
                hook = layer.register_forward_hook(lambda *call: pooled.extend(_pool(call[2])))
                hooks.enter_context(hook)
            features = self.model(images)
        return (features, torch.cat(pooled, 1)) if pooled else (features,)


def _pool(output: Tensor) -> list[Tensor]:
    """The extremes keep a small defect that a mean would drown."""
    is_map = output.ndim == 4
    places = (output.flatten(2).transpose(1, 2) if is_map else output[:, 1:]).float()
    mean = places.mean(1)
    spread = (places - mean[:, None]).square().mean(1).sqrt()
    return [mean, spread, places.amax(1), *([] if is_map else [places.amin(1)])]
