"""Rounds convolutions' weights ahead of quantisation, and takes the mean error out of the biases.

Bias correction, after Nagel et al. (2019).
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tutelage.export.classifier import INPUT, open_session

LEVELS = 64
"""Each side of zero, in ONNX Runtime's reduced range."""


def round_weights(
    model: onnx.ModelProto, layers: Sequence[onnx.NodeProto], means: dict[str, np.ndarray]
) -> None:
    """Change `model` in place. Quantising it then rounds these layers no further."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    uses = [name for node in model.graph.node for name in node.input]
    for layer in layers:
        own = [stored[name] for name in layer.input[1:] if name in stored and uses.count(name) == 1]
        if layer.op_type != "Conv" or len(own) != 2:
            continue
        weight, bias = map(numpy_helper.to_array, own)
        filters = weight.reshape(*weight.shape[:2], -1)
        step = np.abs(filters).max((1, 2), keepdims=True).clip(1e-30) / LEVELS
        rounded = np.round(filters / step) * step
        by_group = means[layer.input[0]].reshape(-1, weight.shape[1])
        seen = by_group.repeat(len(weight) // len(by_group), 0)
        corrected = bias - ((rounded - filters).sum(2) * seen).sum(1)
        for tensor, value in zip(own, (rounded.reshape(weight.shape), corrected), strict=True):
            tensor.CopyFrom(numpy_helper.from_array(value.astype(np.float32), tensor.name))


def mean_inputs(
    source: Path, scratch: Path, batches: Iterable[np.ndarray]
) -> dict[str, np.ndarray]:
    """The mean of each channel that enters a convolution."""
    model = onnx.load(source)
    names = sorted({node.input[0] for node in model.graph.node if node.op_type == "Conv"})
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    onnx.save(model, scratch)
    session = open_session(scratch)
    outputs = (session.run(names, {INPUT: batch}) for batch in batches) if names else ()
    found = [
        [array.swapaxes(0, 1).reshape(array.shape[1], -1).mean(1) for array in arrays]
        for arrays in outputs
    ]
    return {name: np.mean([means[at] for means in found], 0) for at, name in enumerate(names)}
