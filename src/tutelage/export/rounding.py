"""Rounds a convolution's weights so that its outputs change as little as they can.

Each weight's error is made up for by those that are not rounded yet (Frantar et al. 2023).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

LEVELS = 127


def some_patches(
    image: np.ndarray, kernel: tuple[int, ...], rng: np.random.Generator, most: int = 24
) -> np.ndarray:
    """(height, width, channels) values as (count, channels, *kernel) windows."""
    margins = [(max(size - have, 0), 0) for size, have in zip(kernel, image.shape, strict=False)]
    image = np.pad(image, [*margins, (0, 0)]) if any(map(any, margins)) else image
    windows = sliding_window_view(image, kernel, (0, 1))
    count = min(most, windows.shape[0] * windows.shape[1])
    return windows[tuple(rng.integers(size, size=count) for size in windows.shape[:2])]


def rounded(weights: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """(outputs, channels of a group, *kernel) weights, with `LEVELS` steps each side of zero.

    Each filter keeps its largest weight, so that a quantiser finds the same steps again.
    """
    groups = patches.shape[1] // weights.shape[1]
    exact = weights.reshape(groups, len(weights) // groups, -1)
    spread = _error_spread(patches.reshape(len(patches), groups, -1).swapaxes(0, 1))
    step, largest = np.abs(exact).max(2).clip(1e-30) / LEVELS, np.abs(exact).argmax(2)
    result, errors = np.empty_like(exact), np.zeros_like(exact)
    for at in range(exact.shape[2]):
        wanted = exact[..., at] - (errors[..., :at] @ spread[:, at, :at, None])[..., 0]
        nearest = np.rint(wanted / step).clip(-LEVELS, LEVELS) * step
        result[..., at] = np.where(largest == at, exact[..., at], nearest)
        errors[..., at] = (wanted - result[..., at]) / spread[:, at, at, None]
    return result.reshape(weights.shape)


def _error_spread(inputs: np.ndarray, damping: float = 0.01) -> np.ndarray:
    """For each group, the Cholesky factor of the inverse of its inputs' second moments."""
    moments = (inputs.swapaxes(1, 2) @ inputs).astype(float) / inputs.shape[1]
    usual = moments.diagonal(0, 1, 2).mean(1)[:, None, None]
    moments += np.eye(moments.shape[1]) * (damping * usual + 1e-12)
    return np.linalg.cholesky(np.linalg.inv(moments)).astype(np.float32)
