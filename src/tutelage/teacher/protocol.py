"""What Tutelage needs of a teacher, and of the samples that it is shown."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

FEATURES = "features"
"""The output that every teacher has. A classifier's logits serve as its features too."""
POOLED = "pooled"
"""An output that some have: statistics of their inner layers over the places of a sample."""


class RowLayout(NamedTuple):
    shape: tuple[int, ...]
    dtype: str = "float32"


class Teacher(Protocol):
    @property
    def module(self) -> nn.Module: ...

    @property
    def key(self) -> bytes:
        """Changes with whatever changes the outputs, as far as that can be seen."""

    @property
    def is_users_own(self) -> bool:
        """A user's module may classify already, and may depend on what no key can see."""

    @property
    def layouts(self) -> Mapping[str, RowLayout]:
        """Of one sample's row in each output."""

    def outputs(self, batch: Any, device: torch.device) -> Mapping[str, Tensor]: ...


class Samples(NamedTuple):
    keys: Sequence[bytes]
    """Equal for samples that reach the teacher as the same input."""
    read: Callable[[list[int]], Any]
    batch_size: int


class Outputs(Protocol):
    """A row for each sample, read a few at a time."""

    shape: tuple[int, ...]
    key: bytes
    """Follows what the rows hold."""

    def __getitem__(self, ids: Any) -> np.ndarray: ...
