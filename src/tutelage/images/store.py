"""Decodes each image once, into memory-mapped arrays in the cache."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from tutelage._runtime.batching import chunks
from tutelage._runtime.digests import KEY_BYTES, digest
from tutelage._runtime.files import has_room
from tutelage._runtime.progress import progress, say
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import RowCache
from tutelage.errors import UserError
from tutelage.images.decode import UnreadableImage, image_size
from tutelage.images.square import load_square, load_unresized, to_square

# Coarse steps, so that adding a few images does not change the size and outdate the cache.
SIDES = (28, 32, 48, 64, 96, 128, 160, 224, 320, 448, 640)
THREADS = min(16, os.cpu_count() or 1)
MOST_UNREADABLE_SHARE = 0.1
MOST_UNREADABLE_ANYWAY = 10


class Pixels(Protocol):
    """Square images, indexed by an array of ids, as (batch, side, side, 3) bytes."""

    def __getitem__(self, ids: Any) -> np.ndarray: ...


@dataclass(frozen=True)
class DecodedOnDemand:
    """Stands in for a store that the disk has no room for."""

    files: Sequence[str]
    side: int

    def __getitem__(self, ids: Any) -> np.ndarray:
        with ThreadPoolExecutor(THREADS) as pool:
            return np.stack(list(pool.map(lambda i: load_square(self.files[i], self.side), ids)))


@dataclass(frozen=True)
class Store:
    """`digests` and `views` cover the readable files, in the order given."""

    unreadable: dict[int, str]
    digests: list[bytes]
    """Equal for images with equal pixels, whatever their files."""
    views: dict[int, Pixels]


def typical_side(files: Sequence[str]) -> int:
    """The images' median size, rounded up to one of SIDES."""
    sides = []
    for file in files[:: max(1, len(files) // 200)]:
        with suppress(UnreadableImage):
            sides.append(max(image_size(file)))
    median = np.median(sides) if sides else 0
    return next((side for side in SIDES if side >= median), SIDES[-1])


def build_store(files: Sequence[str], sides: Iterable[int], world: World) -> Store:
    sides = sorted(set(sides))
    keys = _file_keys(files, world)
    digests = RowCache("images/digests-1", (KEY_BYTES,), "uint8")
    caches = {side: RowCache(f"images/pixels-1-{side}", (side, side, 3), "uint8") for side in sides}
    wanted, reserved = [digests.missing(keys)], 0
    for side in sides:
        missing = caches[side].missing(keys)
        size = len(missing) * caches[side].row_bytes
        if world.agree(has_room(caches[side].folder, reserved + size)):
            wanted.append(missing)
            reserved += size
        else:
            say(f"No room in the cache for the images at {side} px: decoding them as needed.")
            del caches[side]
    todo = world.shard(world.agree(sorted(set().union(*wanted))))
    failures = _decode_into(digests, caches, [(keys[i], files[i]) for i in todo], len(files))
    failures = {key: why for some in world.gather(failures) for key, why in some.items()}

    unreadable = {index: failures[key] for index, key in enumerate(keys) if key in failures}
    _stop_if_many([(files[index], why) for index, why in unreadable.items()], len(files))
    files = [file for index, file in enumerate(files) if index not in unreadable]
    keys = [key for key in keys if key not in failures]
    views: dict[int, Pixels] = {
        side: caches[side].read(keys) if side in caches else DecodedOnDemand(files, side)
        for side in sides
    }
    return Store(unreadable, [row.tobytes() for row in digests.read(keys)[:]], views)


def _file_keys(files: Sequence[str], world: World) -> list[bytes]:
    def key(file: str) -> bytes:
        try:
            with Path(file).open("rb", buffering=0) as stream:
                return hashlib.file_digest(stream, "sha256").digest()[:KEY_BYTES]
        except OSError:
            return digest(file)  # The decoder will fail on it too, and say why.

    mine: list[bytes] = []
    with progress("Reading", len(world.shard(files))) as advance:
        for some in chunks(world.shard(files), 256):
            mine += map(key, some)
            advance(len(some))
    shards = world.gather(mine)
    return [shards[index % world.size][index // world.size] for index in range(len(files))]


def _decode_into(
    digests: RowCache, caches: dict[int, RowCache], todo: list[tuple[bytes, str]], total: int
) -> dict[bytes, str]:
    """Fill the caches, and return why each file that failed did."""
    failures: dict[bytes, str] = {}
    named: list[tuple[str, str]] = []
    targets = [digests, *caches.values()]
    lacking = [{todo[i][0] for i in cache.missing([key for key, _ in todo])} for cache in targets]

    def decode(job: tuple[bytes, str]) -> list[np.ndarray]:
        try:
            image = load_unresized(job[1])
        except UnreadableImage as error:
            failures[job[0]] = error.reason
            named.append((job[1], error.reason))
            return []
        return [_pixel_digest(image), *(to_square(image, side) for side in caches)]

    with ThreadPoolExecutor(THREADS) as pool, progress("Decoding", len(todo)) as advance:
        for jobs in chunks(todo, 256):
            each = pool.map if _is_large(jobs[0][1]) else map
            decoded = dict(zip((key for key, _ in jobs), each(decode, jobs), strict=True))
            _stop_if_many(named, total)
            for column, cache in enumerate(targets):
                if new := [key for key, rows in decoded.items() if rows and key in lacking[column]]:
                    cache.add(new, np.stack([decoded[key][column] for key in new]))
            advance(len(jobs))
    return failures


def _is_large(file: str) -> bool:
    """Threads that decode small files spend their time waiting for each other."""
    with suppress(OSError):
        return Path(file).stat().st_size > 8192
    return True


def _pixel_digest(image: Image.Image) -> np.ndarray:
    return np.frombuffer(digest(image.size, image.tobytes()), np.uint8)


def _stop_if_many(failures: list[tuple[str, str]], total: int) -> None:
    allowed = min(max(MOST_UNREADABLE_SHARE * total, MOST_UNREADABLE_ANYWAY), total / 3)
    if len(failures) > allowed:
        examples = "; ".join(f"{file} ({why})" for file, why in sorted(failures)[:3])
        raise UserError(
            f"at least {len(failures):,} of {total:,} images cannot be read, which is too many "
            f"to skip. Replace or remove them. Among them: {examples}"
        )
