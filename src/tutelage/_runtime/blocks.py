"""Per-sample arrays that may be larger than memory, worked on a block of rows at a time."""

import math
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.files import cache_folder, require_room

MOST_BYTES_IN_MEMORY = 2**27
BLOCK_NUMBERS = 2**21


def blocks(rows: Any, width: int) -> Iterator[Any]:
    return chunks(rows, max(256, BLOCK_NUMBERS // width))


def by_rows(compute: Callable[[Tensor], Tensor], count: int, width: int) -> Tensor:
    """Join `compute(rows)` over all rows, in a mapped file if the result is large."""
    result = None
    for rows in blocks(torch.arange(count), width):
        block = compute(rows).cpu()
        if result is None:
            result = _allocate((count, *block.shape[1:]), block.numpy().dtype)
        result[rows] = block
    assert result is not None
    return result


def _allocate(shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
    size = math.prod(shape) * dtype.itemsize
    if size <= MOST_BYTES_IN_MEMORY:
        return torch.from_numpy(np.empty(shape, dtype))
    require_room(cache_folder(), size)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        return torch.from_numpy(np.memmap(file, dtype, "w+", shape=shape))


def kept_on(device: torch.device, table: Tensor) -> Tensor:
    """A table that is read again and again goes to a GPU once, if it fits there with ease."""
    fits = device.type == "cuda" and 4 * table.nbytes < torch.cuda.mem_get_info(device)[0]
    return table.to(device) if fits else table
