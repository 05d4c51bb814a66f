"""Converts a student for LiteRT."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import torch
from torch import Tensor, nn

from tutelage._runtime.chatter import hushed, native_output_held
from tutelage.errors import UserError, first_line
from tutelage.export.onnx_file import WAY_OUT, raise_if_the_machines
from tutelage.export.runtimes import INPUT, OUTPUT, needing_litert

PROBABILITIES = "probabilities"


class _ChannelsLast(nn.Module):
    """MediaPipe has no softmax of its own, and reports the first output as the scores."""

    def __init__(self, shipped: nn.Module, is_multi_label: bool) -> None:
        super().__init__()
        self.shipped, self.chances = shipped, nn.Sigmoid() if is_multi_label else nn.Softmax(1)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        logits = self.shipped(images.permute(0, 3, 1, 2))
        return {PROBABILITIES: self.chances(logits), OUTPUT: logits}


def require_converter() -> None:
    with needing_litert(), _quietly():
        import ai_edge_quantizer  # noqa: F401
        import litert_torch  # noqa: F401


@contextmanager
def _quietly() -> Iterator[None]:
    with (
        hushed(),
        native_output_held(2),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        yield


@contextmanager
def converting() -> Iterator[None]:
    try:
        with _quietly():
            yield
    except Exception as error:  # The converters raise errors of every type.
        raise_if_the_machines(error)
        raise UserError(
            f"this student cannot be converted for LiteRT ({first_line(error)}). {WAY_OUT}"
        ) from error


def convert(shipped: nn.Module, side: int, is_multi_label: bool) -> bytes:
    import litert_torch

    example = {INPUT: torch.zeros(1, side, side, 3)}
    with converting():
        model = _ChannelsLast(shipped, is_multi_label).eval()
        converted = litert_torch.convert(model, sample_kwargs=example)
        return bytes(converted.model_content())
