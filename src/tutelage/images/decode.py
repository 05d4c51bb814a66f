"""The one image decoder, shared by training, caching and prediction."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin

from tutelage._runtime.memory import raise_if_out_of_memory
from tutelage.data.image_files import WHITE_IS_ZERO, File, blamed_on, open_bytes, open_image
from tutelage.images.colour import DECODER_VERSION, Decoding, to_rgb

HUGE_PIXELS, HUGE_REDUCED_SIDE = 64_000_000, 2048
END_OF_JPEG = b"\xff\xd9"


def load_image(
    path: File, at_least: int | None = None, decoding: Decoding | None = None
) -> Image.Image:
    """An upright 8-bit sRGB image, with any transparency laid on white.

    A JPEG is decoded at a half, a quarter or an eighth of its size if that leaves both sides
    `at_least` pixels long. Without `at_least`, only one of over 64 megapixels is reduced.
    """
    decoding = decoding or Decoding()
    image, deep = load_raw(path, at_least, decoding.decoder_version)
    with blamed_on(path):
        return to_rgb(image, deep, decoding)


def load_raw(
    path: File, at_least: int | None, version: int = DECODER_VERSION
) -> tuple[Image.Image, np.ndarray | None]:
    """The upright image as stored and, if it has more than 8 bits, its values without alpha."""
    with open_image(path) as image:
        layout = _layout(image)
        try:
            _decode(image, at_least)
        except OSError:
            if image.format not in ("JPEG", "MPO") or not (ended := _with_its_end(path, at_least)):
                raise
            return ended, None
        bands, _, depth = layout.partition(";")
        readable = ("RGB",) if version == 1 else ("RGB", "RGBX", "RGBA", "RGBa", "LA")
        if bands in readable and depth.startswith("16"):
            return image, _sixteen_bits(path, image, bands, depth)
        if not image.mode.startswith(("I", "F")):
            return image, None
        values = np.asarray(image)
        tags = getattr(image, "tag_v2", {})
        if version > 1 and tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == WHITE_IS_ZERO:
            values = (1 if image.mode == "F" else 2**16 - 1) - values  # Pillow turns 8 bits alone.
        return image, values


def _decode(image: Image.Image, at_least: int | None) -> Image.Image:
    if at_least is None and image.width * image.height > HUGE_PIXELS:
        at_least = HUGE_REDUCED_SIDE
    if at_least and image.format in ("JPEG", "MPO"):
        image.draft(None, (at_least, at_least))
    image.load()
    try:
        ImageOps.exif_transpose(image, in_place=True)
    except Exception as error:  # Damaged metadata is no reason to lose good pixels.
        raise_if_out_of_memory(error)
    return image


def _with_its_end(path: File, at_least: int | None) -> Image.Image | None:
    """A JPEG that lacks only its end marker decodes alike, whatever comes before the marker."""
    with open_bytes(path) as file:
        data = file.read().removesuffix(END_OF_JPEG[:1])
    plain, padded = (
        _decode(Image.open(io.BytesIO(data + padding + END_OF_JPEG), formats=["JPEG"]), at_least)
        for padding in (b"", b"\x55" * 64)
    )
    return plain if plain.tobytes() == padded.tobytes() else None


def _layout(image: Any) -> str:
    """Pillow's name for how a PNG or TIFF stores a pixel, such as "RGBA;16B"."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    arguments = image.tile[0].args
    return arguments if isinstance(arguments, str) else arguments[0]


def _read_as(path: File, layout: str) -> np.ndarray:
    with open_image(path) as image:
        image.tile = [
            tile._replace(args=layout if isinstance(tile.args, str) else (layout, *tile.args[1:]))
            for tile in image.tile
        ]
        return np.asarray(_decode(image, None), np.uint16)


def _sixteen_bits(path: File, image: Image.Image, bands: str, depth: str) -> np.ndarray:
    """Of several bands Pillow keeps the high bytes. Told the other byte order, it keeps the low.

    Any alpha is put into `image`.
    """
    if bands == "LA":
        both = _read_as(path, "RGBA")
        values = both[..., ::2] << 8 | both[..., 1::2]
    else:
        plain, other = bands.upper(), "16L" if depth == "16B" else "16B"
        high = np.asarray(image) if bands == plain else _read_as(path, f"{plain};{depth}")
        values = high.astype(np.uint16) << 8 | _read_as(path, f"{plain};{other}")
    if image.mode != "RGBA":
        return values
    colours, alpha = values[..., 0] if bands == "LA" else values[..., :3], values[..., -1]
    # Beside 12-bit data, opaque may be 4,095.
    top = 2 ** int(values.max()).bit_length() - 1
    opacity = alpha / np.float32(top if alpha.max() == top > 0 else 2**16 - 1)
    image.putalpha(Image.fromarray(np.rint(255 * opacity).astype(np.uint8)))
    if bands == "RGBa":  # The colours are stored multiplied by it.
        colours = np.rint(colours / opacity.clip(1e-6)[..., None]).clip(0, 2**16 - 1)
    return colours.astype(np.uint16)
