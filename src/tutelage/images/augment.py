"""Augmentation of whole batches on the training device."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage._runtime.devices import send
from tutelage.recipe.probes import USUAL_CROP
from tutelage.recipe.students import is_small

Augmentation = Callable[[Tensor, np.ndarray, np.ndarray, int], Tensor]
"""((B, S, S, 3) bytes, whether to mirror each, (B, RANDOM_NUMBERS) in [0, 1), side) -> input"""

RANDOM_NUMBERS = 6


def to_input(pixels: Tensor) -> Tensor:
    """(B, S, S, 3) bytes as (B, 3, S, S) floats in [0, 1], channels-last in memory."""
    return pixels.permute(0, 3, 1, 2) / 255


def _shift(
    pixels: Tensor, mirrored: np.ndarray, chance: np.ndarray, side: int, share: float
) -> Tensor:
    """Mirror, and move by up to a share of the side."""
    reach = math.ceil(share * pixels.shape[1])
    images = _move(pixels, mirrored, (chance[:, :2] * (2 * reach + 1)).astype(int) - reach)
    if side == pixels.shape[1]:
        return images
    return F.interpolate(images, side, mode="bilinear", antialias=True)


mirror: Augmentation = partial(_shift, share=0)
nudge: Augmentation = partial(_shift, share=1 / 32)
shift: Augmentation = partial(_shift, share=1 / 16)


def crop(
    pixels: Tensor, mirrored: np.ndarray, chance: np.ndarray, side: int, least: float = USUAL_CROP
) -> Tensor:
    """Mirror, and enlarge a window. At under `least` of each side, it may miss the thing."""
    stored = pixels.shape[1]
    extents = np.rint(stored * (least + (1 - least) * chance[:, :2])).astype(int)
    corners = np.rint((stored - extents) * chance[:, 2:4]).astype(int)
    windows = []
    for image, (top, left), (height, width), flips in zip(
        pixels, corners, extents, mirrored, strict=True
    ):
        window = _resize(image[None, top : top + height, left : left + width].contiguous(), side)
        windows.append(window.flip(2) if flips else window)
    return to_input(torch.cat(windows))


def usual(
    pixels: Tensor, mirrored: np.ndarray, chance: np.ndarray, side: int, least: float = USUAL_CROP
) -> Tensor:
    """A crop of a photo, or a nudge of a small image."""
    if is_small(pixels.shape[1]):
        return nudge(pixels, mirrored, chance, side)
    return crop(pixels, mirrored, chance, side, least)


def relight(pixels: Tensor, mirrored: np.ndarray, chance: np.ndarray, side: int) -> Tensor:
    """Mirror, and give up to a fifth more or less light and contrast."""
    images = mirror(pixels, mirrored, chance, side)
    factors = send((0.8 + 0.4 * chance[:, 4:].T).astype(np.float32), images.device)
    contrast, brightness = factors[..., None, None, None]
    grey = images.mean((1, 2, 3), keepdim=True)
    return images.mul_(contrast * brightness).add_(grey * (1 - contrast) * brightness).clamp_(0, 1)


def left_to_right(images: Tensor) -> Tensor:
    return images.flip(3)


def upside_down(images: Tensor) -> Tensor:
    return images.flip(2)


def quarter_turned(images: Tensor) -> Tensor:
    return images.rot90(1, (2, 3))


def reoriented(images: Tensor, flipped: np.ndarray, turned: np.ndarray) -> Tensor:
    """Changes the images that each mask marks, in place."""
    for marks, change in ((flipped, upside_down), (turned, quarter_turned)):
        if marks.any():
            rows = send(np.flatnonzero(marks), images.device)
            images[rows] = change(images[rows])
    return images


def resized(pixels: Tensor, side: int) -> Tensor:
    return to_input(_resize(pixels, side))


def _resize(pixels: Tensor, side: int) -> Tensor:
    """A CPU resizes bytes several times as fast as floats. Other devices resize only floats."""
    images = (pixels if pixels.is_cpu else pixels.float()).permute(0, 3, 1, 2)
    return F.interpolate(images, side, mode="bilinear", antialias=True).permute(0, 2, 3, 1)


def _move(pixels: Tensor, mirrored: np.ndarray, offsets: np.ndarray) -> Tensor:
    """One gather does both, reflecting at the edges."""
    if not (mirrored.any() or offsets.any()):
        return to_input(pixels)
    count, side = pixels.shape[:2]
    lines = side - 1 - abs(side - 1 - abs(np.arange(side) + offsets.T[:, :, None]))
    lines[1, mirrored] = lines[1, mirrored, ::-1]
    lines[0] = (lines[0] + side * np.arange(count)[:, None]) * side
    rows, columns = send(lines, pixels.device)
    sources = (rows[:, :, None] + columns[:, None, :]).flatten()
    return to_input(pixels.reshape(-1, 3).index_select(0, sources).view_as(pixels))
