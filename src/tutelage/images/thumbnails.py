"""Small pictures for pages."""

import base64
import io

import numpy as np
from PIL import Image


def thumbnail(pixels: np.ndarray, side: int) -> str:
    return picture(Image.fromarray(pixels), side)


def picture(image: Image.Image, side: int) -> str:
    """WebP, in base 64. The image keeps its shape."""
    return base64.b64encode(encoded(image, side)).decode()


def encoded(image: Image.Image, side: int | None, kind: str = "WEBP") -> bytes:
    """With none of the file's own metadata, since a page may be sent to other people."""
    image = image.copy()
    image.info = {}
    if side:
        image.thumbnail((side, side))
    quality = 70 if side and max(image.size) > 64 else 92
    image.save(file := io.BytesIO(), kind, quality=quality, method=1)
    return file.getvalue()
