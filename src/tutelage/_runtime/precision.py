"""bfloat16, where the hardware has it. Emulated, it is many times slower than float32."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import nn


@cache
def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def trains_in_bfloat16(model: nn.Module, device: torch.device) -> bool:
    """On a CPU, the gradients of depthwise convolutions take longer in bfloat16."""
    depthwise = any(isinstance(part, nn.Conv2d) and part.groups > 1 for part in model.modules())
    return has_bfloat16(device) and not (depthwise and device.type == "cpu")


def mixed_precision(device: torch.device, enabled: bool = True) -> AbstractContextManager[Any]:
    if enabled and has_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


@contextmanager
def with_gradients() -> Iterator[None]:
    """Undo a caller's `no_grad` or `inference_mode`, under which nothing could be fitted."""
    with torch.inference_mode(False), torch.enable_grad():
        yield
