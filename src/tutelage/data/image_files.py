"""Which files are images, and what their headers say. No pixel is decoded here."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import pillow_heif
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from tutelage._runtime.memory import raise_if_out_of_memory
from tutelage.errors import UserError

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
SUFFIXES = frozenset(" ".join(SUFFIXES_BY_FORMAT.values()).split())
FORMATS = tuple(SUFFIXES_BY_FORMAT)
MAX_PIXELS = 300_000_000
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
WHITE_IS_ZERO = 0

IN_MEMORY = "in memory"
File = str | Path | bytes
"""Its path, or its content."""

pillow_heif.register_heif_opener()
# Pillow reads 16-bit white-is-zero TIFF in the other byte order alone.
TiffImagePlugin.OPEN_INFO.setdefault((b"MM", WHITE_IS_ZERO, (1,), 1, (16,), ()), ("I;16B", "I;16B"))
# Pillow warns of an image past our own limit just before we refuse it.
warnings.filterwarnings("ignore", f"Image size .* exceeds limit of {MAX_PIXELS} pixels")


class UnreadableImage(UserError):
    def __init__(self, path: File, reason: str) -> None:
        path = IN_MEMORY if isinstance(path, bytes) else path
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        way_out = " Replace or remove it." * (self.path != IN_MEMORY)
        return f"Cannot read the image {self.path}: {self.reason}.{way_out}"


def image_size(path: str | Path) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    with open_image(path) as image:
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
def open_image(path: File) -> Iterator[Any]:
    source = io.BytesIO(path) if isinstance(path, bytes) else path
    with blamed_on(path), _our_pixel_limit, Image.open(source, formats=FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


@contextmanager
def blamed_on(path: File) -> Iterator[None]:
    try:
        yield
    except UnreadableImage:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImage(path, f"it is over the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(path, _what_it_is(path)) from error
    except Exception as error:  # On damaged files, the decoders raise errors of every type.
        raise_if_out_of_memory(error)
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise UnreadableImage(path, reason.strip().rstrip(".")) from error


def open_bytes(path: File) -> BinaryIO:
    return io.BytesIO(path) if isinstance(path, bytes) else Path(path).open("rb")


def _what_it_is(path: File) -> str:
    with open_bytes(path) as file:
        start = file.read(len(LFS_POINTER))
    if start == LFS_POINTER:
        return "it is a Git LFS pointer; `git lfs pull` fetches the image"
    return "it is not an image in a known format" if start else "it is empty"
