"""An image in any form that a program may hold it, as the square that a model takes."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from tutelage.data.image_files import blamed_on
from tutelage.errors import UserError
from tutelage.images.colour import Decoding, to_rgb
from tutelage.images.square import load_square, to_square

Sample = str | os.PathLike | bytes | bytearray | memoryview | Image.Image | np.ndarray


def as_list(samples: Sample | Iterable[Sample]) -> list[Sample]:
    """An array is one image, unless it has a shape that only several can have."""
    if isinstance(samples, np.ndarray):
        are_several = samples.ndim == 4 or (samples.ndim == 1 and samples.dtype.kind in "OU")
        return list(samples) if are_several else [samples]
    if isinstance(samples, Sample) or not isinstance(samples, Iterable):
        return [samples]
    return list(samples)


def square_of(sample: Any, side: int, decoding: Decoding) -> np.ndarray:
    if isinstance(sample, str | os.PathLike):
        return load_square(Path(sample), side, decoding)
    if isinstance(sample, bytes | bytearray | memoryview):
        return load_square(bytes(sample), side, decoding)
    if not isinstance(sample, Image.Image | np.ndarray):
        raise UserError(
            "an image must be a PIL image, a NumPy array, a file's bytes or a path, "
            f"not {type(sample).__name__}"
        )
    with blamed_on("in memory"):
        image, deep = _from_array(sample) if isinstance(sample, np.ndarray) else _upright(sample)
        return to_square(to_rgb(image, deep, decoding), side)


def _upright(image: Image.Image) -> tuple[Image.Image, np.ndarray | None]:
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    return image, np.asarray(image) if image.mode.startswith(("I", "F")) else None


def _from_array(array: np.ndarray) -> tuple[Image.Image, np.ndarray | None]:
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        raise ValueError(
            f"its shape is {array.shape}, and must be (height, width, 3) for red, green and blue, "
            "(height, width, 4) with alpha, or (height, width) for grey"
        )
    if array.dtype == np.uint8:
        return Image.fromarray(array), None
    if (array.dtype.kind != "f" and array.dtype != np.uint16) or array.shape[2:] == (4,):
        raise ValueError(f"its type is {array.dtype}; give uint8, or floats from 0 to 1")
    # This stands for a high-depth file, whose mode tells the range of its values.
    return Image.new("F" if array.dtype.kind == "f" else "I;16", (1, 1)), array
