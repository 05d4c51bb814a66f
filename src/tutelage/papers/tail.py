"""A backbone's last blocks, trainable on the cached output of the frozen ones."""

import copy
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from tutelage.errors import UserError
from tutelage.models.image_teacher import ImageTeacher, run_tapped
from tutelage.models.timm_models import blocks_of
from tutelage.teacher.protocol import FEATURES

CANNOT_BE_CUT = "this teacher cannot be cut into blocks there; use another --teacher-blocks, or 0"


class Tail(nn.Module):
    """Works for any timm model without taking its forward method apart.

    The frozen layers return a stand-in at no cost, and a hook swaps that for the real batch.
    """

    blank: Tensor

    def __init__(self, teacher: ImageTeacher, blocks: int) -> None:
        super().__init__()
        self.model = copy.deepcopy(teacher.module).cpu().eval()
        self.register_buffer("blank", torch.zeros(1, 3, teacher.side, teacher.side))
        trained = _last_blocks(self.model.network, blocks)
        for name, parameter in self.model.network.named_parameters():
            parameter.requires_grad_(name in trained)
        self.entrance = _outermost_trained(self.model.network, trained[0])
        images = torch.rand(2, *self.blank.shape[1:], generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            whole = run_tapped(self.model, images, [self.entrance])
            self.input_shape = tuple(whole[self.entrance].shape[1:])
            self._skip_frozen_layers()
            # The last blocks may read more than what enters them, as over a skip connection.
            with suppress(RuntimeError):
                if torch.allclose(self(whole[self.entrance]), whole[FEATURES], 1e-3, 1e-4):
                    return
        raise UserError(CANNOT_BE_CUT)

    def _skip_frozen_layers(self) -> None:
        finished: dict[nn.Module, Any] = {}
        before_entrance: dict[nn.Module, Any] = {}
        entrance = self.model.network.get_submodule(self.entrance)
        with ExitStack() as hooks:
            hooks.enter_context(
                entrance.register_forward_pre_hook(lambda *_: before_entrance.update(finished))
            )
            for layer in self.model.modules():
                hooks.enter_context(
                    layer.register_forward_hook(lambda done, _, out: finished.update({done: out}))
                )
            self.model(self.blank)
        for layer, output in before_entrance.items():
            # A layer without weights, such as an activation, may be used again further on.
            if list(layer.parameters()):
                layer.forward = partial(self._stand_in, [output])

    def _stand_in(self, held: list[Any], *_: Any, **__: Any) -> Any:
        """A frozen layer's output, which follows the tail to its device."""
        held[0] = tree_map_only(Tensor, lambda part: part.to(self.blank.device), held[0])
        return held[0]

    def forward(self, activations: Tensor) -> Tensor:
        entrance = self.model.network.get_submodule(self.entrance)
        with entrance.register_forward_pre_hook(lambda _, args: (activations, *args[1:])):
            return self.model(self.blank)

    def train(self, mode: bool = True) -> "Tail":
        super().train(False)
        for module in self.model.modules():
            module.training = mode and any(p.requires_grad for p in module.parameters(False))
        return self


def _last_blocks(network: Any, blocks: int) -> list[str]:
    after_stem = blocks_of(network)[1:]
    if blocks > len(after_stem):
        raise UserError(f"--teacher-blocks {blocks}: this teacher has only {len(after_stem)}")
    return [name for group in after_stem[-blocks:] for name in group]


def _outermost_trained(network: nn.Module, parameter: str) -> str:
    """The largest callable module around a parameter that is trained as a whole."""
    parts = parameter.split(".")
    for depth in range(1, len(parts)):
        module = network.get_submodule(".".join(parts[:depth]))
        if not isinstance(module, nn.ModuleList) and all(
            p.requires_grad for p in module.parameters()
        ):
            return ".".join(parts[:depth])
    raise UserError(CANNOT_BE_CUT)
