"""What a real camera does to a picture, for training and for measuring. It needs no PyTorch.

Each flaw takes a square picture, a strength and a random generator. A strength of 1 is a poor but
usable frame.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

Flaw = Callable[[Image.Image, float, np.random.Generator], Image.Image]

BLUR_SHARE, LEAST_BLUR = 1 / 112, 0.8
"""The radius as a share of the side, and in pixels."""
LIGHT, NOISE, QUALITY, DEGREES, SIZE = 0.35, 15, 15, 20, 0.55


def _distant(picture: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    side = round(picture.width * SIZE**strength)
    left, top = rng.integers(picture.width - side + 1, size=2).tolist()
    small = picture.resize((side, side), Image.Resampling.BILINEAR)
    rest = picture.width - side
    if rng.random() < 1 / 3:
        margins = ((top, rest - top), (left, rest - left), (0, 0))
        return Image.fromarray(np.pad(np.asarray(small), margins, "edge"))
    (frame := _background(picture, rng)).paste(small, (left, top))
    return frame


def _tilted(picture: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    angle, bilinear = DEGREES * strength * rng.choice((-1, 1)), Image.Resampling.BILINEAR
    mask = Image.new("1", picture.size, 1).rotate(angle)
    return Image.composite(picture.rotate(angle, bilinear), _background(picture, rng), mask)


def _blurred(picture: Image.Image, strength: float, _: np.random.Generator) -> Image.Image:
    radius = strength * max(BLUR_SHARE * picture.width, LEAST_BLUR)
    return picture.filter(ImageFilter.GaussianBlur(radius))


def _dim(picture: Image.Image, strength: float, _: np.random.Generator) -> Image.Image:
    return picture.point(np.rint(np.arange(256) * LIGHT**strength).astype(int).tolist() * 3)


def _noisy(picture: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    pixels = np.asarray(picture)
    noise = rng.standard_normal(pixels.shape, np.float32) * np.float32(NOISE * strength)
    return Image.fromarray((noise + pixels + 0.5).clip(0, 255).astype(np.uint8))


def _compressed(picture: Image.Image, strength: float, _: np.random.Generator) -> Image.Image:
    picture.save(file := io.BytesIO(), "JPEG", quality=round(90 * (QUALITY / 90) ** strength))
    return Image.open(file)


def _background(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    """What lay around the picture is unknown: its edges' colour, a grey, or a haze of itself."""
    kind, pixels = rng.integers(3), np.asarray(picture)
    if kind == 0:
        return picture.resize((4, 4)).resize(picture.size, Image.Resampling.BILINEAR)
    edges = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colour = np.median(edges, 0) if kind == 1 else np.full(3, rng.integers(256))
    return Image.new("RGB", picture.size, tuple(colour.astype(int).tolist()))


FLAWS: dict[str, Flaw] = {
    "distance": _distant,
    "tilt": _tilted,
    "blur": _blurred,
    "dimness": _dim,
    "noise": _noisy,
    "compression": _compressed,
}
"""In the order in which they happen to the light."""


def with_flaw(pixels: np.ndarray, name: str, rng: np.random.Generator) -> np.ndarray:
    return np.asarray(FLAWS[name](Image.fromarray(pixels), 1, rng))


def with_some_flaws(
    pixels: np.ndarray,
    rng: np.random.Generator,
    chance: float = 0.2,
    strengths: tuple[float, float] = (0.2, 1.5),
) -> np.ndarray:
    """Each flaw comes by its own `chance`, which leaves about a quarter of the pictures clean."""
    picture = Image.fromarray(pixels)
    for flaw in FLAWS.values():
        if rng.random() < chance:
            picture = flaw(picture, rng.uniform(*strengths), rng)
    return np.asarray(picture)


def resized_as_runtimes_do(picture: Image.Image, side: int) -> np.ndarray:
    """Bilinear with no smoothing first, as in OpenCV's `resize` and in MediaPipe."""
    whole = (0, 0, *picture.size)
    extent, bilinear = Image.Transform.EXTENT, Image.Resampling.BILINEAR
    return np.asarray(picture.transform((side, side), extent, whole, bilinear))


def flat_frames(side: int, count: int = 32) -> np.ndarray:
    """A covered lens or a bare wall: one colour, under uneven light and with some noise."""
    rng = np.random.default_rng(0)
    colours = rng.uniform(0, 255, (count, 1, 1, 1)) + rng.normal(0, 25, (count, 1, 1, 3))
    across = np.linspace(-1, 1, side)
    slopes = rng.uniform(-0.1, 0.1, (2, count, 1, 1, 1))
    light = 1 + slopes[0] * across[:, None, None] + slopes[1] * across[:, None]
    light -= rng.uniform(0, 0.3, (count, 1, 1, 1)) * (across[:, None] ** 2 + across**2)[..., None]
    noise = rng.uniform(0, 4, (count, 1, 1, 1)) * rng.standard_normal((count, side, side, 3))
    return (colours * light + noise).clip(0, 255).astype(np.uint8)
