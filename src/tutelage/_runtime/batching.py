"""Cutting work into batches, and preparing one while the last is in use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

MOST_THREADS = 16

Item = TypeVar("Item")
Ready = TypeVar("Ready")


def chunks(items: Any, size: int) -> Iterator[Any]:
    return (items[start : start + size] for start in range(0, len(items), size))


def prefetched(prepare: Callable[[Item], Ready], items: Iterable[Item]) -> Iterator[Ready]:
    with ThreadPoolExecutor(1) as background:
        pending = None
        for item in items:
            current, pending = pending, background.submit(prepare, item)
            if current:
                yield current.result()
        if pending:
            yield pending.result()


def side_by_side(work: Callable[[Item], Ready], items: Iterable[Item]) -> Iterator[Ready]:
    """In order, on every core, and never far ahead of the reader."""
    with ThreadPoolExecutor(threads := usable_cores()) as pool:
        pending: deque[Future[Ready]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def usable_cores() -> int:
    """As PyTorch counts them: OMP_NUM_THREADS has the last word."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdecimal() else min(MOST_THREADS, os.cpu_count() or 1)
