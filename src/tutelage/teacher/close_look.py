"""After a glance at every sample, which ones the teacher sees, and what stands in for the rest."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage._runtime.digests import digest
from tutelage._runtime.rows import Rows
from tutelage.teacher.difficulty import by_confidence
from tutelage.teacher.lessons import Lessons


def worth_a_close_look(glanced: Lessons, train: np.ndarray, count: int) -> np.ndarray:
    """The `count` least sure of the `train` rows, any other row that is as unsure, and suspects.

    Being wrong earns no look. The heads would learn from which rows were seen, and their
    accuracy would flatter them. Suspects are too few for that, or else every row is seen.
    """
    logits = glanced.logits
    if count >= len(train):
        return np.arange(len(logits))
    if not count:
        return train[:0]
    if glanced.labels.ndim == 2:
        sureness = -by_confidence(glanced).numpy()
    else:
        sureness = by_rows(lambda rows: logits[rows].log_softmax(1).amax(1), *logits.shape).numpy()
    unsure = np.flatnonzero(sureness <= np.sort(sureness[train])[count - 1])
    return np.union1d(unsure, train[glanced.suspect[train].numpy()])


class FilledIn:
    """The teacher's outputs for the `seen` rows. For the others, what the glance predicts of them.

    That prediction is a ridge regression on the seen rows of `train`.
    """

    def __init__(
        self, glances: Tensor, seen: np.ndarray, outputs: Rows, train: np.ndarray, key: bytes
    ) -> None:
        """`key` follows the `glances`."""
        self.shape: tuple[int, ...] = (len(glances), outputs.shape[1])
        self.key = digest(key, seen, outputs.key, train)
        self._glances, self._outputs, self._fitted = glances, outputs, np.intersect1d(seen, train)
        self._places = np.full(len(glances), -1)
        self._places[seen] = np.arange(len(seen))

    def __getitem__(self, ids: Any) -> np.ndarray:
        places = self._places[ids]
        if (places >= 0).all():
            return self._outputs[places].astype(np.float32)
        values = (self._inputs(ids) @ self._weights).numpy()
        values[places >= 0] = self._outputs[places[places >= 0]]
        return values

    def _inputs(self, ids: Any) -> Tensor:
        return torch.nn.functional.pad(self._glances[ids].float(), (0, 1), value=1)

    @cached_property
    def _weights(self) -> Tensor:
        width = self._glances.shape[1]
        gram, sums = torch.zeros(width + 1, width + 1), torch.zeros(width + 1, self.shape[1])
        for rows in blocks(self._fitted, self.shape[1]):
            inputs = self._inputs(rows)
            gram += inputs.T @ inputs
            sums += inputs.T @ torch.from_numpy(self._outputs[self._places[rows]]).float()
        # The glances have a variance of about 1, so this weighs as much as a sample a weight.
        gram.diagonal()[:-1] += width
        return torch.linalg.solve(gram, sums)
