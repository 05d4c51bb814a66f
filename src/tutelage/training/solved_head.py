"""The first stage of a pretrained student: its new layers, in closed form on frozen features."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@torch.no_grad()
def solve_head(
    features: Tensor,
    labels: Tensor,
    ridge: float,
    classifier: nn.Linear,
    projection: nn.Linear | None = None,
    teacher_features: Tensor | None = None,
) -> None:
    """Set the layers by ridge regression. `ridge` is a multiple of the features' mean variance."""
    classes = classifier.out_features
    mean = features.float().mean(0)
    centred = features.float() - mean
    covariance = centred.T @ centred / len(centred)
    covariance.diagonal().add_(ridge * covariance.diagonal().mean() + 1e-12)
    factor = torch.linalg.cholesky(covariance)

    def fit(layer: nn.Linear, targets: Tensor) -> None:
        weight = torch.cholesky_solve(centred.T @ targets / len(targets), factor).T
        layer.weight.copy_(weight)
        layer.bias.copy_(targets.mean(0) - weight @ mean)

    # Regression shrinks its answers, so a whole one is worth more than the logit of 90%.
    worth = 1.5 * math.log(9 * classes)
    if labels.ndim == 1:
        fit(classifier, worth * F.one_hot(labels, classes).float())
    else:
        frequency = (labels.sum(0) + 0.5) / (len(labels) + 1)
        fit(classifier, worth * (labels - frequency) + frequency.logit())
    if projection and teacher_features is not None:
        fit(projection, teacher_features.float())
