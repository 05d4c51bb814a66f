"""The preprocessing that training, calibration and prediction share."""

import numpy as np
from PIL import Image

from tutelage.data.image_files import File
from tutelage.images.colour import Decoding
from tutelage.images.decode import load_image

DECODE_AT_LEAST = 640
"""One value for every model size, so that a file decodes to the same pixels everywhere."""


def to_square(image: Image.Image, side: int) -> np.ndarray:
    """Stretch rather than crop, so that nothing near an edge is lost."""
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))


def load_square(path: File, side: int, decoding: Decoding | None = None) -> np.ndarray:
    return to_square(load_image(path, DECODE_AT_LEAST, decoding), side)
