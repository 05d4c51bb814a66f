"""The image formats that are read."""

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
