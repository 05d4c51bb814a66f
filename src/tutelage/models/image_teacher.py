"""A frozen network that turns stored images into features."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tutelage._runtime.devices import image_layout, send
from tutelage._runtime.digests import digest
from tutelage._runtime.precision import mixed_precision
from tutelage.images.augment import to_input
from tutelage.models.normalised import Normalised
from tutelage.models.pooling import WithPooled
from tutelage.teacher.protocol import FEATURES, POOLED, RowLayout


@dataclass(frozen=True)
class ImageTeacher:
    module: Normalised
    identity: bytes
    """Of the weights and the input's side."""
    side: int
    stored_side: int
    """Small images are stored as they are, and enlarged only for the teacher."""
    width: int
    is_users_own: bool = False
    class_names: list[str] | None = None
    taps: Mapping[str, RowLayout] = field(default_factory=dict)
    """Layers, by name, whose inputs are further outputs."""
    pooled_width: int = 0
    """0 if it pools no layer."""

    @property
    def key(self) -> bytes:
        return digest(self.identity, self.stored_side)

    @property
    def layouts(self) -> Mapping[str, RowLayout]:
        pooled = {POOLED: RowLayout((self.pooled_width,))} if self.pooled_width else {}
        return {FEATURES: RowLayout((self.width,)), **pooled, **self.taps}

    def outputs(self, batch: np.ndarray, device: torch.device) -> Mapping[str, Tensor]:
        return self.outputs_of(self.to_input(batch, device))

    def outputs_of(self, images: Tensor) -> Mapping[str, Tensor]:
        with mixed_precision(images.device, enabled=not self.is_users_own):
            return run_tapped(self.module, images, self.taps, self.pooled_width > 0)

    def batch_size(self, device: torch.device) -> int:
        """On a CPU, a batch that stays in its caches is faster than a large one."""
        pixel_budget = 3e5 if device.type == "cpu" else 6e6
        return max(4, int(pixel_budget / self.side**2))

    def to_input(self, pixels: np.ndarray, device: torch.device) -> Tensor:
        images = to_input(send(pixels, device))
        if images.shape[-1] != self.side:
            # With antialias, torch's bicubic kernel is Pillow's, which timm's models were trained
            # on. As a matrix for each axis, it is three times as fast.
            lines = torch.eye(images.shape[-1])[None, None]
            shape = (self.side, images.shape[-1])
            stretch = send(
                F.interpolate(lines, shape, mode="bicubic", antialias=True)[0, 0], device
            )
            images = (stretch @ images @ stretch.T).clamp_(0, 1)
        # A user's module may call `view`, which channels-last would break.
        layout = torch.contiguous_format if self.is_users_own else image_layout(device)
        return images.contiguous(memory_format=layout)


def run_tapped(
    model: Normalised, images: Tensor, layers: Iterable[str], pools: bool = False
) -> dict[str, Tensor]:
    """A model's features, and what enters each of some layers of its network."""
    found: dict[str, Tensor] = {}

    def note(name: str, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        found.setdefault(name, inputs[0].clone())

    with ExitStack() as hooks:
        for name in layers:
            layer = model.network.get_submodule(name)
            hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
        outputs = WithPooled(model)(images) if pools else (model(images),)
    return dict(zip((FEATURES, POOLED), outputs, strict=False)) | found
