"""The teacher's pass: each image once, and never again for the same weights and size."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks, prefetched
from tutelage._runtime.digests import digest
from tutelage._runtime.files import require_room
from tutelage._runtime.precision import mixed_precision
from tutelage._runtime.progress import progress
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import RowCache, Rows
from tutelage.errors import UserError
from tutelage.images.store import Pixels
from tutelage.models.teachers import Backbone
from tutelage.papers.tail import Tail

BATCHES_PER_WRITE = 8


def fill_caches(
    caches: Sequence[RowCache],
    keys: Sequence[bytes],
    read: Callable[[list[int]], Any],
    compute: Callable[[Any], Sequence[Tensor]],
    batch_size: int,
    world: World,
) -> list[Rows]:
    """Compute the rows that the caches lack, one output for each cache, shared out among ranks."""
    missing = sorted(set().union(*(cache.missing(keys) for cache in caches)))
    todo = world.shard(world.agree(missing))
    require_room(caches[0].folder, len(missing) * sum(cache.row_bytes for cache in caches))
    batches = prefetched(read, chunks(todo, batch_size))
    with progress("Teacher", len(todo)) as advance, torch.no_grad():
        for ids in chunks(todo, batch_size * BATCHES_PER_WRITE):
            outputs = [compute(next(batches)) for _ in chunks(ids, batch_size)]
            for cache, parts in zip(caches, zip(*outputs, strict=True), strict=True):
                rows = torch.cat(parts).float().cpu().numpy().astype(cache.dtype)
                if not np.isfinite(rows).all():
                    raise UserError("the teacher's output is NaN or infinite; check its weights")
                cache.add([keys[i] for i in ids], rows)
            advance(len(ids))
    world.wait()
    return [cache.read(keys) for cache in caches]


def look_at(
    backbone: Backbone,
    pixels: Pixels,
    stored_side: int,
    digests: Sequence[bytes],
    world: World,
    tail: Tail | None = None,
) -> list[Rows]:
    """Each image's features and, given a tail, what the frozen layers hand to it."""
    name = f"teachers/{digest(backbone.key, stored_side).hex()}"
    caches = [RowCache(f"{name}/features", (backbone.width,), "float32")]
    if tail:
        caches.append(RowCache(f"{name}/{tail.entrance}", tail.input_shape, "float16"))
    backbone.model.to(world.device)

    def compute(batch: np.ndarray) -> Sequence[Tensor]:
        images = backbone.to_input(batch, world.device)
        with mixed_precision(world.device):
            return tail.run_whole(backbone.model, images) if tail else [backbone.model(images)]

    batch_size = batch_size_for(backbone.side, world.device)
    return fill_caches(caches, digests, pixels.__getitem__, compute, batch_size, world)


def batch_size_for(side: int, device: torch.device) -> int:
    """On a CPU, a batch that stays in its caches is faster than a large one."""
    pixel_budget = 3e5 if device.type == "cpu" else 6e6
    return max(4, int(pixel_budget / side**2))
