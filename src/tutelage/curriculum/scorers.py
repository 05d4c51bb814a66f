"""Scores of how hard a sample is. Higher is harder; `to_ranks` makes difficulties of them."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tutelage.curriculum.arrays import as_scores


def to_ranks(scores: Any) -> np.ndarray:
    """Spread scores evenly over [0, 1], keeping their order. Equal scores share a rank."""
    _, value_of, counts = np.unique(as_scores(scores), return_inverse=True, return_counts=True)
    if len(value_of) == 1:
        return np.array([0.5])
    mean_place = np.cumsum(counts) - (counts + 1) / 2
    return mean_place[value_of] / (len(value_of) - 1)


def doubt(logits: Tensor) -> Tensor:
    """Log-odds against the teacher's own answer: its confidence, reversed, without saturating."""
    return odds_against(logits, logits.argmax(1))


def odds_against(logits: Tensor, labels: Tensor) -> Tensor:
    """Log-odds against the label. They rank as cross-entropy does, but never round to a tie.

    An unlabelled sample (-1) takes the teacher's answer for its label. With a row of tags for
    each sample, the odds against each tag are added up.
    """
    logits = logits.float()
    if labels.ndim == 2:
        return logits.where(~(labels > 0).where(labels >= 0, logits > 0), -logits).logsumexp(1)
    chosen = torch.where(labels < 0, logits.argmax(1), labels)[:, None]
    return logits.scatter(1, chosen, -torch.inf).logsumexp(1) - logits.gather(1, chosen)[:, 0]


def rarity(neighbour_similarity: Tensor) -> Tensor:
    """Mean cosine distance to a sample's nearest neighbours, given (N, k) similarities."""
    return 1 - neighbour_similarity.float().mean(1)


def label_loss(logits: Any, labels: Any, temperature: float = 0.6) -> Tensor:
    """Binary cross-entropy of the softened softmax, averaged over classes; shape (N,).

    Karakose and Bilgin (2020).
    """
    scaled = torch.as_tensor(logits).float() / temperature
    log_p = scaled.log_softmax(1)
    # Only the top class can have p near 1, so only there does 1 - p need the other classes' sum.
    top = scaled.argmax(1, keepdim=True)
    rest = log_p.scatter(1, top, -torch.inf)
    log_not_p = torch.log1p(-rest.exp()).scatter(1, top, rest.logsumexp(1, keepdim=True))
    labels = torch.as_tensor(labels, device=scaled.device).long()
    is_label = F.one_hot(labels, scaled.shape[1]).bool()
    return -torch.where(is_label, log_p, log_not_p).mean(1)
