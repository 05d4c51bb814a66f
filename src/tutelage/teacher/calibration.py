"""How far some logits can be believed."""

import math

import torch
import torch.nn.functional as F
from scipy import optimize
from torch import Tensor


def sample_of(rows: Tensor, classes: int) -> Tensor:
    """Enough rows to fit a number or two."""
    most = max(2_000, min(20_000, 2**22 // classes))
    return rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:most]]


def best_scale(logits: Tensor, labels: Tensor, weights: Tensor) -> tuple[float, float]:
    """The factor that best calibrates some logits, and their cross-entropy with it."""
    if not len(labels):
        return 1.0, 0.0

    def loss(log_scale: float) -> float:
        losses = F.cross_entropy(math.exp(log_scale) * logits, labels, reduction="none")
        return float(losses @ weights / weights.sum())

    found = optimize.minimize_scalar(loss, bounds=(-3, 1.5), options={"xatol": 0.02})
    return math.exp(found.x), found.fun


def sure_gain(before: Tensor, after: Tensor, least_evidence: float = 2) -> float:
    """How far the mean of some samples' losses fell, or 0 if by under so many standard errors.

    Among few labels, the best of several tries is mostly the luckiest.
    """
    gain = before - after
    is_sure = len(gain) > 1 and gain.mean() > least_evidence * gain.std() / len(gain) ** 0.5
    return float(gain.mean()) if is_sure else 0.0


def mean_recall(predicted: Tensor, labels: Tensor) -> float:
    sizes = labels.bincount()
    right = labels[predicted == labels].bincount(minlength=len(sizes))
    return float((right / sizes).nanmean())


def is_near_chance(predicted: Tensor, labels: Tensor) -> bool:
    """By mean recall, which guessing the commonest class does not raise."""
    sizes, recall = labels.unique(return_counts=True)[1], mean_recall(predicted, labels)
    if len(sizes) < 2:
        return recall <= 0.5
    chance = 1 / len(sizes)
    error = chance * math.sqrt(chance * (1 - chance) * float((1 / sizes).sum()))
    return recall < chance + max(0.05, 2 * error)
