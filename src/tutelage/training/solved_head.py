"""The first stage of a pretrained student: its new layers, in closed form on frozen features."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

RIDGE = 30.0
"""The penalty, as a multiple of the features' mean variance. A closer fit leans on faint
directions, which do not survive the first steps of the body."""
MARGIN = 0.6
"""The mean logit of the right class, as a share of the one that would give it 90%."""


@torch.no_grad()
def solve_head(
    features: Tensor,
    labels: Tensor,
    classifier: nn.Linear,
    projection: nn.Linear | None = None,
    teacher_features: Tensor | None = None,
) -> None:
    """Set the layers by ridge regression."""
    classes = classifier.out_features
    mean = features.float().mean(0)
    centred = features.float() - mean
    covariance = centred.T @ centred / len(centred)
    covariance.diagonal().add_(RIDGE * covariance.diagonal().mean() + 1e-12)
    factor = torch.linalg.cholesky(covariance)

    def fit(layer: nn.Linear, targets: Tensor) -> None:
        weight = torch.cholesky_solve(centred.T @ targets / len(targets), factor).T
        layer.weight.copy_(weight)
        layer.bias.copy_(targets.mean(0) - weight @ mean)

    answers = F.one_hot(labels, classes).float()
    fit(classifier, answers - answers.mean(0))
    # Regression shrinks its answers, and the more so with many classes.
    margin = (classifier(features.float()) * answers).sum(1).mean().clamp(min=1e-3)
    for weight in classifier.parameters():
        weight.mul_(MARGIN * math.log(9 * classes) / margin)
    if projection and teacher_features is not None:
        fit(projection, teacher_features.float())
