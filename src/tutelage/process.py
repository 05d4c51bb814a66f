"""Settings for a process that Tutelage owns. A library call leaves its host's as they are."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def tune_process() -> None:
    """Call before the first tensor operation: threads inherit how they treat denormals."""
    # Vanishing gradients become denormal numbers, on which a CPU can be ten times slower.
    torch.set_flush_denormal(True)
    # glibc returns each large activation to the system, and faults it in again at the next step.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
