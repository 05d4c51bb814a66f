"""Small pictures for pages."""

import base64
import io

import numpy as np
from PIL import Image


def thumbnail(pixels: np.ndarray, side: int) -> str:
    """WebP, in base 64."""
    picture = Image.fromarray(pixels)
    picture.thumbnail((side, side))
    picture.save(encoded := io.BytesIO(), "WEBP", quality=85 if picture.width <= 32 else 70)
    return base64.b64encode(encoded.getvalue()).decode()
