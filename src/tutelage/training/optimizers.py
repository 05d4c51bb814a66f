"""Optimisers and their learning-rate schedule."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from tutelage._runtime.precision import has_bfloat16
from tutelage.settings.methods import OPTIMIZERS


class Muon(Optimizer):
    """Momentum, orthogonalised by a Newton-Schulz iteration (Jordan et al. 2024).

    Unlike torch's, it takes convolutions and stays in float32 where bfloat16 is emulated.
    """

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, weight_decay: float, momentum: float
    ) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state["velocity"] = torch.zeros_like(weight)
                state["velocity"].lerp_(weight.grad, 1 - group["momentum"])
                ahead = weight.grad.lerp(state["velocity"], group["momentum"]).movedim(1, -1)
                update = _orthogonalised(ahead.flatten(1)).reshape(ahead.shape)
                weight.mul_(1 - group["lr"] * group["decay"])
                weight.sub_(update.movedim(-1, 1), alpha=group["lr"])


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    if has_bfloat16(matrix.device):
        matrix = matrix.bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


@dataclass(frozen=True)
class Tuning:
    """What the optimisers go by, beside their rate. The shares are of the run's steps."""

    warm_up: float = 0.03
    """Adam's first estimates are rough, and full steps on them would harm pretrained weights."""
    decay_from: float = 0.15
    """In runs this short, a long linear fall to 0 ends better than a long plateau."""
    weight_decay: float = 0.01
    muon_momentum: float = 0.88


class Optimizers:
    """`muon` drives the hidden convolutions with Muon, and all else with AdamW."""

    def __init__(
        self,
        model: nn.Module,
        name: str,
        rate: float,
        rate_multiples: Mapping[Tensor, float] | None = None,
        tuning: Tuning = Tuning(),
    ) -> None:
        self.tuning = tuning
        kind = OPTIMIZERS[name]
        self.decays, multiples = kind.decays, rate_multiples or {}
        groups: dict[tuple[float, float], list[Tensor]] = {}
        convolutions = []
        for weight in (weight for weight in model.parameters() if weight.requires_grad):
            is_hidden = weight.ndim == 4 and weight.shape[1] > 3
            if kind.muon_rate_multiple and is_hidden and weight.numel() < kind.largest_for_muon:
                convolutions.append(weight)
            else:
                decay = tuning.weight_decay if self.decays and weight.ndim > 1 else 0.0
                groups.setdefault((rate * multiples.get(weight, 1), decay), []).append(weight)
        adam_groups = [
            {"params": weights, "lr": lr, "weight_decay": decay}
            for (lr, decay), weights in groups.items()
        ]
        betas = (0.9, 0.99 if self.decays else 0.999)
        self.parts: list[Optimizer] = [torch.optim.AdamW(adam_groups, betas=betas, fused=True)]
        if convolutions:
            self.parts.append(
                Muon(
                    convolutions,
                    kind.muon_rate_multiple * rate,
                    kind.muon_weight_decay,
                    tuning.muon_momentum,
                )
            )
        self._peaks = [[group["lr"] for group in part.param_groups] for part in self.parts]

    def step(self, number: int, total: int) -> None:
        done = (number + 0.5) / total
        scale = (
            min(done / self.tuning.warm_up, 1, (1 - done) / (1 - self.tuning.decay_from))
            if self.decays
            else 1
        )
        for part, peaks in zip(self.parts, self._peaks, strict=True):
            for group, peak in zip(part.param_groups, peaks, strict=True):
                group["lr"] = scale * peak
            part.step()
            part.zero_grad()
