"""From any depth, colour space and transparency to 8-bit sRGB."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from tutelage.images import profiles
from tutelage.images.depth import Curve, Range, to_levels

NEARLY_WHITE = 245
DECODER_VERSION = 2
"""Rises when some file would give other pixels. A model is fed by the version that trained it."""


@dataclass(frozen=True)
class Decoding:
    """What must be alike in a model's training and in its predictions."""

    deep_range: Range | None = None
    """The values of a high-depth image that are black and white. By default its type's ends."""
    applies_profiles: bool = True
    deep_curve: Curve | None = None
    """Takes the place of the range in a set that has values beyond it."""
    decoder_version: int = DECODER_VERSION

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Decoding":
        """From JSON. What an earlier release's model lacks has the value that it meant."""
        ends, curve = stored.get("deep_range"), stored.get("deep_curve")
        return cls(
            ends and tuple(ends),
            stored.get("applies_profiles", False),
            curve and tuple(map(tuple, curve)),
            stored.get("decoder_version", 1),
        )


def to_rgb(image: Image.Image, deep: np.ndarray | None, decoding: Decoding) -> Image.Image:
    convert = conversion_for(image, deep, decoding)
    if deep is not None:
        image = _to_eight_bits(image, deep, decoding)
    if image.has_transparency_data:
        image = _laid_down(image.convert("RGBA"))
    if image.mode != "RGB" and not (convert and image.mode == "CMYK"):
        image = image.convert("RGB")
    return convert(image) if convert else image


def conversion_for(
    image: Image.Image, deep: np.ndarray | None, decoding: Decoding
) -> profiles.Conversion | None:
    if not decoding.applies_profiles:
        return None
    mode = "CMYK" if image.mode == "CMYK" else "RGB"
    if decoding.decoder_version == 1:
        profile = image.info.get("icc_profile")
        return profiles.version_1_conversion(profile, mode) if profile else None
    is_grey = image.mode in ("L", "LA") if deep is None else deep.ndim == 2
    return profiles.conversion(image.info, "L" if is_grey else mode)


def type_range(image: Image.Image) -> Range:
    return 0, 1 if image.mode == "F" else 2**16


def _to_eight_bits(image: Image.Image, deep: np.ndarray, decoding: Decoding) -> Image.Image:
    if (ends := decoding.deep_range) is None:
        ends = type_range(image)
        if not ends[0] <= deep.min() <= deep.max() <= ends[1]:
            raise ValueError(f"its pixel values lie outside 0 to {ends[1]}")
    levels = to_levels(deep, ends, decoding.deep_curve)
    if deep.ndim == 2 and "transparency" in image.info:
        levels[deep == image.info["transparency"]] = 255
    result = Image.fromarray(levels)
    if image.mode == "RGBA":
        result.putalpha(image.getchannel("A"))
    return result


def _laid_down(layer: Image.Image) -> Image.Image:
    """On white or, if it is a white shape that would vanish there, on black."""
    for background in ("white", "black"):
        image = Image.new("RGB", layer.size, background)
        image.paste(layer, mask=layer)
        if np.asarray(image).min() < NEARLY_WHITE or not np.ptp(np.asarray(layer)[..., 3]):
            break
    return image
