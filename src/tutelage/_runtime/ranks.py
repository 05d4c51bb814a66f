"""The device that this process computes on, and its peers under `torchrun`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from tutelage._runtime.devices import pick_device

# Ranks wait while the first one fits the teacher's head, which takes long on a big data set.
PATIENCE = timedelta(hours=24)


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1
    group: Any = None
    """The process group that values are gathered over, if not the default one."""

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def shard(self, items: Any) -> Any:
        return items[self.rank :: self.size]

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, on every rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.group)
        return values

    def agree(self, value: Any) -> Any:
        """The first rank's value, on every rank."""
        return self.gather(value if self.is_first else None)[0]

    def wait(self) -> None:
        self.gather(None)

    def total(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor


@contextmanager
def joined(device_name: str) -> Iterator[World]:
    """Join the processes that `torchrun` started, if it did."""
    device = pick_device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if not dist.is_torchelastic_launched():
        yield World(device)
        return
    ours = not dist.is_initialized()
    if ours:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    yield World(device, dist.get_rank(), dist.get_world_size())
    if ours:
        dist.destroy_process_group()


@contextmanager
def as_guest(device_name: str) -> Iterator[World]:
    """Work among the caller's processes, over a group of our own that has the patience for it."""
    device = pick_device(device_name, shared=True)
    if not (dist.is_available() and dist.is_initialized()):
        yield World(device)
        return
    group = dist.new_group(backend="gloo", timeout=PATIENCE)
    yield World(device, dist.get_rank(), dist.get_world_size(), group)
    dist.destroy_process_group(group)
