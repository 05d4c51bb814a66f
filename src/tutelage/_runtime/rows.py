"""Arrays kept on disk a row at a time, each row under the digest of what it came from."""

import math
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from tutelage._runtime.digests import KEY_BYTES
from tutelage._runtime.files import blaming, cache_folder


class Rows:
    """Some rows of a cache, mapped into memory and indexed like an array."""

    def __init__(self, file: Path, shape: tuple[int, ...], dtype: str, places: np.ndarray) -> None:
        self.file, self.dtype, self.places = file, dtype, places
        self.shape = (len(places), *shape)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, ids: Any) -> np.ndarray:
        return self._mapped[self.places[ids]]

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.file, self.shape[1:], self.dtype, self.places)

    @cached_property
    def _mapped(self) -> np.ndarray:
        shape = (int(self.places.max()) + 1, *self.shape[1:])
        return np.asarray(np.memmap(self.file, self.dtype, "r", shape=shape))


class RowCache:
    """Append-only. A key is written after its row is on disk, so a kill leaves no bad entry."""

    def __init__(self, name: str, shape: Sequence[int], dtype: str) -> None:
        self.folder, self.shape, self.dtype = cache_folder() / name, tuple(shape), dtype
        self.row_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        self.folder.mkdir(parents=True, exist_ok=True)
        self._keys, self._rows = self.folder / "keys", self.folder / "rows"
        self._lock = FileLock(self.folder / "lock")
        with self._lock:
            self._keys.touch()
            self._rows.touch()

    def missing(self, keys: Sequence[bytes]) -> list[int]:
        """The index of the first occurrence of each key that has no row yet."""
        known = self._places()
        return [index for index, key in enumerate(keys) if known.setdefault(key, ~index) == ~index]

    def add(self, keys: Sequence[bytes], rows: np.ndarray) -> None:
        assert rows.shape == (len(keys), *self.shape)
        with self._lock:
            count = self._count()
            _write_from(self._rows, count * self.row_bytes, rows.astype(self.dtype).tobytes())
            _write_from(self._keys, count * KEY_BYTES, b"".join(keys))

    def read(self, keys: Sequence[bytes]) -> Rows:
        known = self._places()
        return Rows(self._rows, self.shape, self.dtype, np.array([known[key] for key in keys]))

    def _count(self) -> int:
        whole_rows = self._rows.stat().st_size // self.row_bytes
        return min(self._keys.stat().st_size // KEY_BYTES, whole_rows)

    def _places(self) -> dict[bytes, int]:
        with self._lock:
            keys = np.fromfile(self._keys, f"V{KEY_BYTES}", self._count())
        return {key: place for place, key in enumerate(keys.tolist())}


def _write_from(path: Path, offset: int, data: bytes) -> None:
    """Write over whatever a killed writer left past `offset`."""
    with blaming(path), path.open("rb+") as file:
        if path.stat().st_size > offset:
            file.truncate(offset)
        file.seek(offset)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
