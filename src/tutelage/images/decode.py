"""The one image decoder, shared by training, caching and prediction."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from tutelage.data.suffixes import SUFFIXES_BY_FORMAT
from tutelage.errors import UserError
from tutelage.images.colour import Decoding, to_rgb

MAX_PIXELS = 300_000_000
HUGE_PIXELS, HUGE_REDUCED_SIDE = 64_000_000, 2048

FORMATS = tuple(SUFFIXES_BY_FORMAT)
END_OF_JPEG = b"\xff\xd9"

pillow_heif.register_heif_opener()
# Pillow warns of an image past our own limit just before we refuse it.
warnings.filterwarnings("ignore", f"Image size .* exceeds limit of {MAX_PIXELS} pixels")


class UnreadableImage(UserError):
    def __init__(self, path: str | Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read the image {self.path}: {self.reason}. Replace or remove it."


def load_image(
    path: str | Path, at_least: int | None = None, decoding: Decoding | None = None
) -> Image.Image:
    """An upright 8-bit sRGB image, with any transparency laid on white.

    A JPEG is decoded at a half, a quarter or an eighth of its size if that leaves both sides
    `at_least` pixels long. Without `at_least`, only one of over 64 megapixels is reduced.
    """
    image, deep = load_raw(path, at_least)
    with _blamed(path):
        return to_rgb(image, deep, decoding or Decoding())


def load_raw(path: str | Path, at_least: int | None) -> tuple[Image.Image, np.ndarray | None]:
    """The upright image as stored and, if it has more than 8 bits, its values."""
    with _opened(path) as image:
        low_bytes = _low_bytes(path, image)
        try:
            _decode(image, at_least)
        except OSError:
            if image.format not in ("JPEG", "MPO") or not (ended := _with_its_end(path, at_least)):
                raise
            return ended, None
        if low_bytes:
            return image, np.asarray(image).astype(np.uint16) << 8 | np.asarray(low_bytes)
        return image, np.asarray(image) if image.mode.startswith(("I", "F")) else None


def _decode(image: Image.Image, at_least: int | None) -> Image.Image:
    if at_least is None and image.width * image.height > HUGE_PIXELS:
        at_least = HUGE_REDUCED_SIDE
    if at_least and image.format in ("JPEG", "MPO"):
        image.draft(None, (at_least, at_least))
    image.load()
    with suppress(Exception):  # Damaged metadata is no reason to lose good pixels.
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _with_its_end(path: str | Path, at_least: int | None) -> Image.Image | None:
    """A JPEG that lacks only its end marker decodes alike, whatever comes before the marker."""
    data = Path(path).read_bytes().removesuffix(END_OF_JPEG[:1])
    plain, padded = (
        _decode(Image.open(io.BytesIO(data + padding + END_OF_JPEG), formats=["JPEG"]), at_least)
        for padding in (b"", b"\x55" * 64)
    )
    return plain if plain.tobytes() == padded.tobytes() else None


def _low_bytes(path: str | Path, image: Any) -> Image.Image | None:
    """Of 16-bit colour Pillow keeps the high bytes. Told the other byte order, it keeps the low."""
    if image.mode != "RGB" or image.format not in ("PNG", "TIFF") or not image.tile:
        return None
    other = {"RGB;16B": "RGB;16L", "RGB;16L": "RGB;16B", "RGB;16N": "RGB;16B"}

    def swapped(layout: Any) -> Any:
        return other.get(layout) if isinstance(layout, str) else (other.get(layout[0]), *layout[1:])

    first = swapped(image.tile[0].args)
    if not (first and first[0]):
        return None
    with _opened(path) as again:
        again.tile = [tile._replace(args=swapped(tile.args)) for tile in image.tile]
        return _decode(again, None)


def image_size(path: str | Path) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    with _opened(path) as image:
        with suppress(Exception):
            # The PNG plugin's own getexif decodes the pixels. A TIFF's size is already upright.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
            if orientation in (5, 6, 7, 8) and image.format != "TIFF":
                return image.height, image.width
        return image.size


class _PixelLimit:
    """Pillow's limit is a global. It is ours while any thread decodes, and is then put back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._decoding = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._decoding:
                self._theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
            self._decoding += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._decoding -= 1
            if not self._decoding:
                Image.MAX_IMAGE_PIXELS = self._theirs


_our_pixel_limit = _PixelLimit()


@contextmanager
def _opened(path: str | Path) -> Iterator[Any]:
    with _blamed(path), _our_pixel_limit, Image.open(path, formats=FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


@contextmanager
def _blamed(path: str | Path) -> Iterator[None]:
    try:
        yield
    except UnreadableImage:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImage(path, f"it is over the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        reason = (
            "it is not an image in a known format" if Path(path).stat().st_size else "it is empty"
        )
        raise UnreadableImage(path, reason) from error
    except Exception as error:  # On damaged files, the decoders raise errors of every type.
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise UnreadableImage(path, reason.strip().rstrip(".")) from error
