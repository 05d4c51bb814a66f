"""Files in the cache that are made once, and made again if they are found damaged."""

import shutil
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock

from tutelage._runtime.files import write_text


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """`make` writes the file or folder. Its checksum is written last, beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    seal = path.with_suffix(".checksum")
    with FileLock(path.with_suffix(".lock")):
        if not (path.exists() and seal.exists() and seal.read_bytes() == _checksum(path).encode()):
            if path.is_dir():
                shutil.rmtree(path)
            make(path)
            write_text(seal, _checksum(path))
    return path


def _checksum(path: Path) -> str:
    total = 0
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        total = zlib.crc32(file.name.encode(), total)
        with file.open("rb", buffering=0) as stream:
            for block in iter(partial(stream.read, 2**20), b""):
                total = zlib.crc32(block, total)
    return f"{total:08x}"
