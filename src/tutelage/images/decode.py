"""The one image decoder, shared by training, caching and prediction."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from tutelage.errors import UserError

MAX_PIXELS = 300_000_000
HUGE_PIXELS, HUGE_REDUCED_SIDE = 64_000_000, 2048

# Plain raster formats only: Pillow hands some of its others, such as EPS, to outside programs.
SUFFIXES_BY_FORMAT = {
    "PNG": ".png .apng",
    "JPEG": ".jpg .jpeg .jpe .jfif .mpo",
    "WEBP": ".webp",
    "AVIF": ".avif",
    "HEIF": ".heic .heif .hif",
    "TIFF": ".tif .tiff",
    "BMP": ".bmp",
    "GIF": ".gif",
    "PPM": ".ppm .pgm .pbm .pnm",
    "JPEG2000": ".jp2 .j2k",
}
FORMATS = tuple(SUFFIXES_BY_FORMAT)
SUFFIXES = frozenset(" ".join(SUFFIXES_BY_FORMAT.values()).split())

pillow_heif.register_heif_opener()
# Pillow warns of an image past our own limit just before we refuse it.
warnings.filterwarnings("ignore", f"Image size .* exceeds limit of {MAX_PIXELS} pixels")


class UnreadableImage(UserError):
    def __init__(self, path: str | Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read the image {self.path}: {self.reason}. Replace or remove it."


def load_image(path: str | Path, at_least: int | None = None) -> Image.Image:
    """An upright 8-bit RGB image, with any transparency laid on white.

    A JPEG is decoded at a half, a quarter or an eighth of its size if that leaves both sides
    `at_least` pixels long. Without `at_least`, only one of over 64 megapixels is reduced.
    """
    with _opened(path) as image:
        if at_least is None and image.width * image.height > HUGE_PIXELS:
            at_least = HUGE_REDUCED_SIDE
        if at_least and image.format in ("JPEG", "MPO"):
            image.draft(None, (at_least, at_least))
        image.load()
        with suppress(Exception):  # Damaged metadata is no reason to lose good pixels.
            ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image)


def image_size(path: str | Path) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    with _opened(path) as image:
        with suppress(Exception):
            # The PNG plugin's own getexif decodes the pixels. A TIFF's size is already upright.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
            if orientation in (5, 6, 7, 8) and image.format != "TIFF":
                return image.height, image.width
        return image.size


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", layer.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's `convert` would clip to white."""
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its pixel values lie outside 0 to {white}")
    grey = (np.rint(values * 255) if image.mode == "F" else values >> 8).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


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
def _opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        with _our_pixel_limit, Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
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
