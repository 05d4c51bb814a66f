"""What every student is: a body that gives features, and a layer of classes on them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tutelage._runtime.devices import send
from tutelage.images.augment import to_input
from tutelage.models.timm_models import blocks_of


class Student(nn.Module):
    """This one takes (batch, 3, side, side) images in [0, 1]."""

    def __init__(self, body: Any, width: int, classes: int) -> None:
        super().__init__()
        self.body = body
        self.classifier = nn.Linear(width, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier(self.body(images))

    def inputs(self, stored: np.ndarray, device: torch.device) -> Tensor:
        return to_input(send(stored, device))

    def rate_multiples(self) -> dict[Tensor, float]:
        """For the weights of the body that learn at a rate of their own."""
        return {}

    def finish(self) -> None:
        """After training, it takes the form that is shipped."""

    def facts(self) -> dict[str, Any]:
        """What is stored beside its weights."""
        return {}

    def blocks(self) -> list[list[nn.Parameter]]:
        """The body's weights that may learn, from the first block on."""
        network = self.body.network
        blocks = (map(network.get_parameter, names) for names in blocks_of(network))
        return [[weight for weight in block if weight.requires_grad] for block in blocks]

    def freeze_wide_filters(self) -> None:
        """Depthwise filters over 3x3 hold few weights, whose gradients take a third of a step."""
        for layer in self.body.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1 and min(layer.kernel_size) > 3:
                layer.weight.requires_grad_(False)
