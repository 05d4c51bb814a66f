"""From any depth, colour space and transparency to 8-bit sRGB."""

import io
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

NEARLY_WHITE = 245


@dataclass(frozen=True)
class Decoding:
    """What must be alike in a model's training and in its predictions."""

    deep_range: tuple[float, float] | None = None
    """The values of a high-depth image that are black and white. By default its type's ends."""
    applies_profiles: bool = True


def to_rgb(image: Image.Image, deep: np.ndarray | None, decoding: Decoding) -> Image.Image:
    profile = image.info.get("icc_profile") if decoding.applies_profiles else None
    if deep is not None:
        image = _to_eight_bits(image, deep, decoding.deep_range)
    if image.has_transparency_data:
        image = _laid_down(image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if profile and (transform := _to_srgb(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def type_range(image: Image.Image) -> tuple[float, float]:
    return 0, 1 if image.mode == "F" else 2**16


def value_range(deep: np.ndarray) -> tuple[float, float]:
    """Without the few dead or hot pixels that a sensor has."""
    finite = deep[np.isfinite(deep)] if deep.dtype.kind == "f" else deep
    low, high = np.quantile(finite, (0.001, 0.999), method="nearest") if finite.size else (0, 0)
    return float(low), float(high)


def range_of_set(ranges: np.ndarray) -> tuple[float, float] | None:
    """One range for all these (low, high) ones, rounded so that a new image seldom moves it."""
    if not len(ranges):
        return None
    low, high = np.quantile(ranges[:, 0], 0.01), np.quantile(ranges[:, 1], 0.99)
    if 0 <= low <= high / 2 or high <= low:
        return 0.0, 2.0 ** math.ceil(math.log2(high)) if high > 0 else 1.0
    step = 2.0 ** math.ceil(math.log2(high - low)) / 8
    return step * math.floor(low / step), step * math.ceil(high / step)


def _to_eight_bits(
    image: Image.Image, deep: np.ndarray, ends: tuple[float, float] | None
) -> Image.Image:
    if ends is None:
        ends = type_range(image)
        if not ends[0] <= deep.min() <= deep.max() <= ends[1]:
            raise ValueError(f"its pixel values lie outside 0 to {ends[1]}")
    scaled = np.nan_to_num((deep.astype(np.float32) - ends[0]) * (256 / (ends[1] - ends[0])))
    levels = scaled.clip(0, 255).astype(np.uint8)
    if deep.ndim == 2 and "transparency" in image.info:
        levels[deep == image.info["transparency"]] = 255
    return Image.fromarray(levels)


def _laid_down(layer: Image.Image) -> Image.Image:
    """On white or, if it is a white shape that would vanish there, on black."""
    for background in ("white", "black"):
        image = Image.new("RGB", layer.size, background)
        image.paste(layer, mask=layer)
        if np.asarray(image).min() < NEARLY_WHITE or not np.ptp(np.asarray(layer)[..., 3]):
            break
    return image


@lru_cache(32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is damaged or of another colour space."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in ImageCms.getProfileDescription(source).casefold():
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
