"""Puts copies and pictures into a user's folders. It never moves or overwrites a file."""

import filecmp
import itertools
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from tutelage._runtime.files import PARTIAL, blaming

LONGEST_NAME = 200
"""In bytes, which leaves room for a number and a suffix."""


def class_folders(names: Sequence[str]) -> list[str]:
    """For each, a name of its own that any file system takes."""
    folders, taken = [], set()
    for name in names:
        plain = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$', "_", name)
        plain += "_" * bool(re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", plain))
        folders.append(next(it for it in _numbered(plain) if it.casefold() not in taken))
        taken.add(folders[-1].casefold())
    return folders


def _numbered(stem: str) -> "itertools.chain[str]":
    stem = stem.encode(errors="surrogateescape")[:LONGEST_NAME].decode(errors="ignore")
    return itertools.chain([stem], (f"{stem} ({number})" for number in itertools.count(2)))


def put(folder: Path, name: str, write: Callable[[Path], object]) -> None:
    """Under the first free form of `name`, unless one of those already has this content."""
    folder.mkdir(parents=True, exist_ok=True)
    with blaming(folder), tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as scratch:
        write(whole := Path(scratch, f"whole{Path(name).suffix}"))
        for stem in _numbered(Path(name).stem):
            file = folder / f"{stem}{Path(name).suffix}"
            try:
                file.touch(exist_ok=False)
            except FileExistsError:
                if file.is_file() and filecmp.cmp(whole, file, shallow=False):
                    return
            else:
                whole.replace(file)
                return


def copy_into(folder: Path, file: Path) -> None:
    put(folder, file.name, lambda place: shutil.copy2(file, place))
