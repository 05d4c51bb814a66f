"""Cache keys that follow content."""

import hashlib
import inspect
import pickle
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import nn

KEY_BYTES = 16


def digest(*parts: Any) -> bytes:
    """A key for some bytes, arrays and values with a stable repr."""
    whole = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = part.tobytes()
        data = part if isinstance(part, bytes) else repr(part).encode()
        whole.update(len(data).to_bytes(8))
        whole.update(data)
    return whole.digest()[:KEY_BYTES]


def value_digest(value: Any) -> bytes:
    """A key for tensors and other objects, nested in any way."""
    if torch.is_tensor(value):
        flat = value.detach().cpu().contiguous().flatten()
        return digest(value.dtype, value.shape, flat.view(torch.uint8).numpy())
    if isinstance(value, Mapping):
        return value_digest(list(value.items()))
    if isinstance(value, list | tuple):
        return digest(*map(value_digest, value))
    return digest(pickle.dumps(value, 5))  # only hashed, never loaded


def module_digest(module: nn.Module) -> bytes:
    """Changes with any weight or buffer, printed layer, or the user's own code and settings."""
    structure = re.sub(r" at 0x[0-9a-f]+", "", repr(module))
    own = [_own_behaviour(part) for part in module.modules() if not _is_library(part)]
    return digest(structure, value_digest([module.state_dict(), list(module.buffers()), own]))


def _is_library(module: nn.Module) -> bool:
    return type(module).__module__.split(".")[0] in ("torch", "timm", "transformers", "tutelage")


def _own_behaviour(module: nn.Module) -> list[Any]:
    """What a repr leaves out. Integers are left out here too: they often count calls."""
    parts: list[Any] = [
        (name, value)
        for name, value in vars(module).items()
        if name != "training" and isinstance(value, str | float | bool | torch.Tensor)
    ]
    with suppress(OSError, TypeError):  # Code typed at a prompt has no source.
        parts.append(inspect.getsource(type(module).forward))
    return parts
