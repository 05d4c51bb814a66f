"""The teacher's pass: each sample once, and never again for the same teacher."""

from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks, prefetched
from tutelage._runtime.devices import evaluating
from tutelage._runtime.files import require_room
from tutelage._runtime.progress import progress
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import RowCache, Rows
from tutelage.errors import UserError
from tutelage.teacher.protocol import FEATURES, Samples, Teacher

BATCHES_PER_WRITE = 8
SPOT_CHECKS = 16
TOLERANCE = 4
"""How many times the error of its number format a row may be off, and still count as the same."""


def teacher_outputs(teacher: Teacher, samples: Samples, world: World) -> dict[str, Rows]:
    """Every output for every sample. The ranks share the rows that the cache lacks."""
    with evaluating(teacher.module, world.device):
        edition = 0
        if teacher.is_users_own:
            edition = world.agree(world.is_first and _fitting_edition(teacher, samples, world))
        caches = _caches(teacher, edition)
        _fill(caches, teacher, samples, world)
    world.wait()
    return {name: cache.read(samples.keys) for name, cache in caches.items()}


def rows_to_compute(teacher: Teacher, keys: Sequence[bytes]) -> int:
    return len(_caches(teacher, 0)[FEATURES].missing(keys))


def _caches(teacher: Teacher, edition: int) -> dict[str, RowCache]:
    folder = f"teachers/{teacher.key.hex()}" + (f"-{edition}" if edition else "")
    return {name: RowCache(f"{folder}/{name}", *row) for name, row in teacher.layouts.items()}


def _fitting_edition(teacher: Teacher, samples: Samples, world: World) -> int:
    """Teachers that no key tells apart get a cache each: the first whose rows they repeat."""
    for edition in count():
        cache = _caches(teacher, edition)[FEATURES]
        held = np.flatnonzero(cache.holds(samples.keys))
        if not len(held):
            return edition
        ids = np.random.default_rng().permutation(held)[:SPOT_CHECKS].tolist()
        batches = map(samples.read, chunks(ids, samples.batch_size))
        now = torch.cat([teacher.outputs(batch, world.device)[FEATURES] for batch in batches])
        if _agree(now, cache.read([samples.keys[at] for at in ids])[:]):
            return edition
    raise AssertionError


def _agree(now: Tensor, before: np.ndarray) -> bool:
    # Kernels differ by batch size and device, and CUDA convolutions keep 10 bits of a float32.
    error = max(torch.finfo(now.dtype).eps, 2**-10 if now.is_cuda else 2**-15)
    gaps = np.linalg.norm(now.float().cpu().numpy() - before, axis=1)
    return bool(gaps.max() <= TOLERANCE * error * np.linalg.norm(before, axis=1).mean())


def _fill(caches: Mapping[str, RowCache], teacher: Teacher, samples: Samples, world: World) -> None:
    keys, batch_size = samples.keys, samples.batch_size
    missing = sorted(set().union(*(cache.missing(keys) for cache in caches.values())))
    todo = world.shard(world.agree(missing))
    row_bytes = sum(cache.row_bytes for cache in caches.values())
    require_room(caches[FEATURES].folder, len(missing) * row_bytes)
    batches = prefetched(samples.read, chunks(todo, batch_size))
    with progress("Teacher", len(todo)) as advance:
        for ids in chunks(todo, batch_size * BATCHES_PER_WRITE):
            found = [teacher.outputs(next(batches), world.device) for _ in chunks(ids, batch_size)]
            for name, cache in caches.items():
                joined = torch.cat([outputs[name] for outputs in found])
                rows = joined.float().cpu().numpy().astype(cache.dtype)
                if not np.isfinite(rows).all():
                    raise UserError("the teacher's output is NaN or infinite; check its weights")
                cache.add([keys[at] for at in ids], rows)
            advance(len(ids))
