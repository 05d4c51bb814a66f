"""The user's examples of none of the classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class OtherSamples:
    views: dict[int, Any]
    rows: np.ndarray
    """Of the distinct samples, in an order that follows their content and is as good as random."""
    fingerprint: bytes

    @property
    def held_out(self) -> np.ndarray:
        return self.rows[::3]

    @property
    def trained(self) -> np.ndarray:
        return np.delete(self.rows, np.s_[::3])
