"""Where Tutelage keeps its cache, and how it writes files that are never seen half-done."""

import itertools
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from tutelage._runtime.progress import say
from tutelage.errors import UserError

PARTIAL = ".partial-"


def cache_folder() -> Path:
    moved = os.environ.get("TUTELAGE_CACHE")
    return (
        Path(moved).expanduser().absolute() if moved else platformdirs.user_cache_path("tutelage")
    )


def has_room(folder: Path, size: int) -> bool:
    return size <= 0.8 * shutil.disk_usage(folder).free


def require_room(
    folder: Path, size: int, way_out: str = "move the cache with TUTELAGE_CACHE"
) -> None:
    if not has_room(folder, size):
        raise UserError(
            f"the disk of {folder} has no room for another {size / 1e6:,.1f} MB; "
            f"free some space, or {way_out}"
        )


def require_writable(file: Path) -> None:
    if file.is_dir():
        raise UserError(f"--out {file} is a folder; give the name of a file")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=file.parent, buffering=0) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        message = f"cannot write to {file.parent} ({error.strerror}); choose another --out"
        raise UserError(message) from None


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name `path` in a system error: a failed write, as on a full disk, names no file itself."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or PARTIAL in str(error.filename)):
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block ends without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        with blaming(path):
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def set_aside(file: Path) -> None:
    """Keep a file whose name is needed, under the first free number."""
    names = (file.with_stem(f"{file.stem}.{number}") for number in itertools.count(1))
    kept = file.rename(next(name for name in names if not name.exists()))
    say(f"The earlier {file.name} is now {kept}")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
