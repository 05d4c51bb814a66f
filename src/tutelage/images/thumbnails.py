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


def picture(image: Image.Image, side: int) -> str:
    """JPEG, in base 64, which is quicker to make. The image keeps its shape."""
    image.thumbnail((side, side))
    image.save(
        encoded := io.BytesIO(), "JPEG", quality=95 if image.width <= 64 else 70, comment=b""
    )
    return base64.b64encode(encoded.getvalue()).decode()
