"""A heat map as a picture: what mattered glows, and the rest is darkened."""

import numpy as np
from PIL import Image

LEVELS = (0, 0.35, 0.7, 1)
COLOURS = ((0, 0, 30, 150), (60, 0, 90, 90), (255, 110, 0, 80), (255, 235, 0, 110))


def heat_layer(heat: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """It is translucent, to lie over the image."""
    levels = Image.fromarray(np.rint(255 * heat).astype(np.uint8))
    smooth = np.asarray(levels.resize(size, Image.Resampling.BICUBIC))
    palette = [np.interp(np.arange(256) / 255, LEVELS, band) for band in np.transpose(COLOURS)]
    return Image.fromarray(np.stack(palette, 1).astype(np.uint8)[smooth])


def with_heat(picture: Image.Image, heat: np.ndarray, side: int = 640) -> Image.Image:
    """In its true shape, with its longer side at `side`."""
    scale = side / max(picture.size)
    size = max(round(scale * picture.width), 1), max(round(scale * picture.height), 1)
    below = picture.resize(size).convert("RGBA")
    return Image.alpha_composite(below, heat_layer(heat, size)).convert("RGB")
