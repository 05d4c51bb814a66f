import numpy as np
import pytest
import torch

from tutelage.teacher.neighbours import Neighbours
from tutelage.teacher.propagation import with_propagation


@pytest.mark.parametrize("are_alike", [True, False])
def test_labels_spread_only_where_neighbours_share_them(are_alike):
    rng, truth = np.random.default_rng(0), torch.arange(1000) % 4
    logits = 2 * torch.eye(4)[truth] + torch.tensor(rng.normal(size=(1000, 4))).float()
    classes = truth[:, None] if are_alike else (truth[:, None] + 1) % 4
    neighbours = Neighbours(
        4 * torch.tensor(rng.integers(250, size=(1000, 8))) + classes, torch.ones(1000, 8)
    )
    folds = torch.where(torch.arange(1000) < 200, torch.arange(1000) % 5, -1)
    found = with_propagation(logits, neighbours, truth, torch.arange(200), folds)
    before, after = ((it.argmax(1) == truth)[200:].float().mean() for it in (logits, found))
    assert after > 0.98 > before if are_alike else after == before
