"""Arrays kept on disk a row at a time, each row under the digest of what it came from."""

import math
import os
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from tutelage._runtime.digests import KEY_BYTES, digest
from tutelage._runtime.files import blaming, cache_folder

ENTRY = np.dtype([("key", f"V{KEY_BYTES}"), ("checksum", "<u4")])


class Rows:
    """Some rows of a cache, mapped into memory and indexed like an array."""

    def __init__(
        self, file: Path, shape: tuple[int, ...], dtype: str, places: np.ndarray, key: bytes
    ) -> None:
        self.file, self.dtype, self.places = file, dtype, places
        self.shape = (len(places), *shape)
        self.key = key
        """Follows what the rows hold."""

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, ids: Any) -> np.ndarray:
        return self._mapped[self.places[ids]]

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.file, self.shape[1:], self.dtype, self.places, self.key)

    @cached_property
    def _mapped(self) -> np.ndarray:
        shape = (int(self.places.max()) + 1, *self.shape[1:])
        return np.asarray(np.memmap(self.file, self.dtype, "r", shape=shape))


class RowCache:
    """Append-only. A row counts only if it fits the checksum beside its key, so neither a kill
    nor a damaged disk leaves a bad entry."""

    def __init__(self, name: str, shape: Sequence[int], dtype: str) -> None:
        self.folder, self.shape, self.dtype = cache_folder() / name, tuple(shape), dtype
        self.row_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        self.folder.mkdir(parents=True, exist_ok=True)
        self._index, self._rows = self.folder / "index", self.folder / "values"
        self._lock = FileLock(self.folder / "lock")
        self._sound: set[bytes] = set()
        with self._lock:
            self._index.touch()
            self._rows.touch()

    def holds(self, keys: Sequence[bytes]) -> list[bool]:
        if unchecked := set(keys) - self._sound:
            entries = self._entries()
            found = sorted((*entries[key], key) for key in unchecked & entries.keys())
            with self._rows.open("rb") as rows:
                for place, checksum, key in found:
                    rows.seek(place * self.row_bytes)
                    if _checksum(key, rows.read(self.row_bytes)) == checksum:
                        self._sound.add(key)
        return [key in self._sound for key in keys]

    def missing(self, keys: Sequence[bytes]) -> list[int]:
        """The index of the first occurrence of each key that has no sound row yet."""
        first: dict[bytes, int] = {}
        for index, (key, is_held) in enumerate(zip(keys, self.holds(keys), strict=True)):
            if not is_held:
                first.setdefault(key, index)
        return list(first.values())

    def add(self, keys: Sequence[bytes], rows: np.ndarray) -> None:
        assert rows.shape == (len(keys), *self.shape)
        data = [row.tobytes() for row in rows.astype(self.dtype, copy=False)]
        entries = np.array(
            [(key, _checksum(key, row)) for key, row in zip(keys, data, strict=True)], ENTRY
        )
        with self._lock:
            count = self._count()
            _write_from(self._rows, count * self.row_bytes, b"".join(data))
            _write_from(self._index, count * ENTRY.itemsize, entries.tobytes())

    def read(self, keys: Sequence[bytes]) -> Rows:
        entries = self._entries()
        places, checksums = np.array([entries[key] for key in keys]).T
        return Rows(self._rows, self.shape, self.dtype, places, digest(checksums, self.shape))

    def _count(self) -> int:
        whole_rows = self._rows.stat().st_size // self.row_bytes
        return min(self._index.stat().st_size // ENTRY.itemsize, whole_rows)

    def _entries(self) -> dict[bytes, tuple[int, int]]:
        """Each key's place and checksum. Of two rows for one key, the later counts."""
        with self._lock:
            entries = np.fromfile(self._index, ENTRY, self._count()).tolist()
        return {key: (place, checksum) for place, (key, checksum) in enumerate(entries)}


def _checksum(key: bytes, row: bytes) -> int:
    return zlib.crc32(row, zlib.crc32(key))


def _write_from(path: Path, offset: int, data: bytes) -> None:
    """Write over whatever a killed writer left past `offset`."""
    with blaming(path), path.open("rb+") as file:
        if path.stat().st_size > offset:
            file.truncate(offset)
        file.seek(offset)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
