"""An image in any form that a program may hold it, as the square that a model takes."""

import io
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL import ExifTags, Image, ImageOps

from tutelage.data.image_files import IN_MEMORY, blamed_on
from tutelage.errors import UserError
from tutelage.images.colour import Decoding, to_rgb
from tutelage.images.decode import load_image
from tutelage.images.square import DECODE_AT_LEAST, to_square

Sample = str | os.PathLike | bytes | bytearray | memoryview | Image.Image | np.ndarray


def as_list(samples: Any) -> list[Sample]:
    """An array is one image, unless it has a shape that only several can have."""
    if isinstance(samples, np.ndarray):
        are_several = samples.ndim == 4 or (samples.ndim == 1 and samples.dtype.kind in "OU")
        return list(samples) if are_several else [samples]
    if isinstance(samples, Sample | io.IOBase) or not isinstance(samples, Iterable):
        return [cast("Sample", samples)]
    if isinstance(samples, Collection):
        return list(samples)
    # A camera's generator may fill one buffer again and again.
    return [bytes(it) if isinstance(it, memoryview) else _own_copy(it) for it in samples]


def _own_copy(sample: Sample) -> Sample:
    return sample.copy() if isinstance(sample, np.ndarray | bytearray | Image.Image) else sample


def square_of(sample: Sample, side: int, decoding: Decoding) -> np.ndarray:
    return to_square(picture_of(sample, decoding), side)


def picture_of(sample: Any, decoding: Decoding) -> Image.Image:
    if isinstance(sample, str | os.PathLike):
        return load_image(Path(sample), DECODE_AT_LEAST, decoding)
    if isinstance(sample, bytes | bytearray | memoryview):
        return load_image(bytes(sample), DECODE_AT_LEAST, decoding)
    if not isinstance(sample, Image.Image | np.ndarray):
        raise UserError(
            "an image must be a PIL image, a NumPy array, a file's bytes or a path, "
            f"not {type(sample).__name__}"
        )
    with blamed_on(IN_MEMORY):
        image, deep = _from_array(sample) if isinstance(sample, np.ndarray) else _upright(sample)
        return to_rgb(image, deep, decoding)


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
