"""A frozen timm network that turns images into features."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage._runtime.digests import digest, module_digest
from tutelage.config.settings import Settings
from tutelage.errors import UserError
from tutelage.images.augment import to_input
from tutelage.models.timm_models import (
    Normalised,
    architecture_of,
    create_backbone,
    describe,
    load_backbone_file,
)


@dataclass(frozen=True)
class Backbone:
    model: Normalised
    side: int
    width: int

    @cached_property
    def key(self) -> bytes:
        return digest(module_digest(self.model), self.side)

    def to_input(self, pixels: np.ndarray, device: torch.device) -> Tensor:
        """Small images are stored as they are, and enlarged only here."""
        images = to_input(torch.from_numpy(pixels).to(device))
        if images.shape[-1] == self.side:
            return images
        # With antialias, torch's bicubic kernel is Pillow's, which timm's models were trained on.
        # As a matrix for each axis, it is three times as fast.
        lines = torch.eye(images.shape[-1])[None, None]
        shape = (self.side, images.shape[-1])
        stretch = F.interpolate(lines, shape, mode="bicubic", antialias=True)[0, 0].to(device)
        enlarged = (stretch @ images @ stretch.T).clamp_(0, 1)
        return enlarged.contiguous(memory_format=torch.channels_last)


def load_backbone(settings: Settings, image_side: int) -> Backbone:
    name, file = settings.teacher, _weights_file(settings.teacher)
    published: dict[str, Any] = {}
    if file and settings.teacher_architecture:
        name = settings.teacher_architecture
    elif file:
        name, published = architecture_of(file)
    side = settings.teacher_size or _default_side(name, image_side)
    if file:
        model = load_backbone_file(file, name, side)
        if {"mean", "std"} <= published.keys():
            model = Normalised(model.network, published["mean"], published["std"])
    else:
        model = create_backbone(name, side, "--teacher")
    model.eval().requires_grad_(False)
    return Backbone(model, side, model.feature_width(side, f"--teacher {name}"))


def _weights_file(teacher: str) -> Path | None:
    path = Path(teacher).expanduser()
    if path.is_dir():
        path /= "model.safetensors"
    if path.suffix in (".pt", ".pth", ".bin", ".ckpt", ".pkl"):
        raise UserError(f"--teacher {path}: pickled weights are not read; save them as safetensors")
    if path.is_file():
        return path
    if path.suffix == ".safetensors":
        raise UserError(f"--teacher {path}: there is no such file")
    return None


def _default_side(name: str, image_side: int) -> int:
    """Pretrained networks see little in 32 px, and time grows with the square of the side."""
    published = describe(name, "--teacher")["input_size"][-1]
    side = min(max(3 * image_side, 96), 224, published)
    patch = int(found[1]) if (found := re.search(r"patch(\d+)", name)) else 1
    return patch * round(side / patch)
