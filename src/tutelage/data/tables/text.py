"""From a file's bytes to its text."""

import re
import tarfile
import unicodedata
import zipfile
from pathlib import Path

from bs4 import UnicodeDammit

from tutelage._runtime.progress import say
from tutelage.data.listing import is_image
from tutelage.errors import UserError

SAVE_AS_UTF_8 = "save it as UTF-8 (in Excel, 'CSV UTF-8')"
# Any bytes pass for Windows-1252, but other code pages then spell what no Western word does.
# Detectors are no help: on a few class names, they misread true Windows-1252 too.
STRAY = "[\x80-\x9f\ufffd\u0192\u201a\u02c6\u02dc\u2039†‡‰Ÿ¢¤¥¦¨¬¯¶¸¹÷]"  # noqa: RUF001
GARBLED = re.compile(
    rf"{STRAY}(?:[^\W\d]|[^\0-\x7f])|(?:[^\W\d]|[^\0-\x7f]){STRAY}"
    r"|(?=[¡-ÿ]{3}).{0,2}[¡-¿ÆÐÑÞß-ÿ]|\b[à-ÿ]{2}\b"  # Whole words of accents: Russian, Chinese.
    r"|[À-ÿ][£§±¼-¾]|[£§±²³¼-¾Ž][À-ÿ]|•[^\W\d]|(?<![\w.!?])”\w"  # Signs for letters: Japanese.
    r"|[³£¿][a-z]|[a-z]¿|[^\Wmc\d]³|[œŒ](?![uiUI])|ñ(?![aeiouáéíóú])|ê[bdkp]|iê[cs]"  # Polish.
)


def read_text(file: Path) -> str:
    decoded = UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf"
    if "\0" in text:
        raise _not_text(file)
    if not encoding.startswith("utf"):
        if encoding != "windows-1252" or GARBLED.search(text):
            raise UserError(
                f"{file} is in a local code page, which garbles names: {SAVE_AS_UTF_8}."
            )
        say(f"Read {file.name} as Windows-1252. If names look wrong, {SAVE_AS_UTF_8}.")
    return text.removesuffix("\x1a")  # Joining files with `copy` on Windows leaves this mark.


def plain_text(text: str) -> str:
    """JSON can hold half of a character, which no tokenizer or file takes."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def _not_text(file: Path) -> UserError:
    if zipfile.is_zipfile(file) or tarfile.is_tarfile(file):
        return UserError(f"{file} is an archive. Unpack it, and give the folder that comes out.")
    if is_image(file):
        return UserError(f"{file} is one image. Give a folder of class folders, or a manifest.")
    return UserError(
        f"{file} is not text in UTF-8, UTF-16 or Windows-1252. "
        "Give a folder of images, a workbook, a Parquet file, or a manifest saved as 'CSV UTF-8'."
    )
