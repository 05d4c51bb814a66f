"""Nearest neighbours in the teacher's features, in time linear in the number of samples."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.progress import progress
from tutelage.curriculum.ordering import order_samples

NEIGHBOURS = 20
MOST_CANDIDATES = 16_384
CANDIDATES_PER_CLASS = 32


class Neighbours(NamedTuple):
    rows: Tensor
    similarity: Tensor


def find_neighbours(
    features: Tensor,
    among: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    device: torch.device,
) -> Neighbours:
    """Search a stratified sample of the rows `among`. A sample's own copies do not count."""
    most = max(MOST_CANDIDATES, CANDIDATES_PER_CLASS * (int(labels.max()) + 1))
    candidates = torch.from_numpy(among[order_samples(groups[among], labels[among], "cba")[:most]])
    known = F.normalize(features[candidates].to(device).float())
    group = torch.from_numpy(groups).to(device)
    known_group = group[candidates]
    count = max(1, min(NEIGHBOURS, len(candidates) - 1))
    found = Neighbours(
        torch.empty(len(features), count, dtype=torch.long), torch.empty(len(features), count)
    )
    with progress("Finding neighbours", len(features)) as advance:
        for rows in chunks(torch.arange(len(features)), 256):
            similarity = F.normalize(features[rows].to(device).float()) @ known.T
            best = similarity.masked_fill_(group[rows, None] == known_group, -1).topk(count)
            found.rows[rows], found.similarity[rows] = (
                candidates[best.indices.cpu()],
                best.values.cpu(),
            )
            advance(len(rows))
    return found


def blend_votes(
    logits: Tensor, neighbours: Neighbours, rows: Tensor, beliefs: Tensor, weight: float
) -> Tensor:
    """Pull the logits of `rows` towards the classes that their neighbours are believed to be."""
    closeness = (10 * neighbours.similarity[rows]).softmax(1)
    own = logits[rows]
    votes = torch.zeros_like(own).scatter_add_(1, beliefs[neighbours.rows[rows]], closeness)
    return (1 - weight / 2) * own + weight * (votes + 0.2 / own.shape[1]).log()
