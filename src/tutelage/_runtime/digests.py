"""Cache keys that follow content."""

import hashlib
import pickle
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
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
    import torch  # Prediction needs digests, and no PyTorch.

    if torch.is_tensor(value):
        flat = value.detach().cpu().contiguous().flatten()
        return digest(value.dtype, value.shape, flat.view(torch.uint8).numpy())
    if isinstance(value, Mapping):
        return value_digest(list(value.items()))
    if isinstance(value, list | tuple):
        return digest(*map(value_digest, value))
    return digest(pickle.dumps(value, 5))  # only hashed, never loaded


def module_digest(module: "nn.Module") -> bytes:
    """Changes with any weight, buffer or printed layer."""
    structure = re.sub(r" at 0x[0-9a-f]+", "", repr(module))
    # Stored runs name their teacher by this digest, so the empty list stays.
    return digest(structure, value_digest([module.state_dict(), list(module.buffers()), []]))
