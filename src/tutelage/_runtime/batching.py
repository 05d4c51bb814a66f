"""Cutting work into batches, and preparing one while the last is in use."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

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
