"""8-bit weights with float activations: a quarter of the size, at the float model's speed.

Quantised activations would be no faster for a pretrained student, and OpenCV misreads them.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tutelage.export.onnx_graph import probe
from tutelage.export.rounding import LEVELS, rounded, some_patches

LAYERS = ("Conv", "Gemm", "MatMul")
FEWEST_WEIGHTS = 256
"""A smaller tensor would save less than its two extra nodes take."""


def fine_layers(sizes: Sequence[int], share: float = 0.06) -> int:
    """How many layers get 16 bits: the first are fragile, and a small `share` of the weights."""
    return int((np.cumsum(sizes) <= share * sum(sizes)).sum())


def compress(source: Path, file: Path, images: np.ndarray | None = None) -> None:
    """Every float weight of a layer gets one scale for each output channel.

    A cast and a product bring it back, which any runtime folds away as it loads the file. Given
    some `images`, the weights are so rounded that their errors cancel on those.
    """
    model = onnx.load(source)
    graph = model.graph
    unpacking: list[onnx.NodeProto] = []
    axes = {node.input[1]: _output_axis(node) for node in graph.node if node.op_type in LAYERS}
    large = {
        tensor.name: tensor
        for tensor in graph.initializer
        if tensor.data_type == TensorProto.FLOAT and np.prod(tensor.dims) >= FEWEST_WEIGHTS
    }
    tensors = [large[name] for name in axes if name in large]
    fine = fine_layers([int(np.prod(tensor.dims)) for tensor in tensors])
    if images is not None:
        _round_filters(model, {it.name: it for it in tensors[fine:] if len(it.dims) == 4}, images)
    for place, tensor in enumerate(tensors):
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        others = tuple(np.delete(np.arange(weights.ndim), axes[name]))
        step = np.abs(weights).max(others, keepdims=True).clip(1e-30) / np.float32(LEVELS)
        short = f"w{len(unpacking)}"
        # OpenCV 4 and TensorRT read no 16-bit integers.
        exact = weights / step
        levels = exact.astype(np.float16) if place < fine else np.rint(exact).astype(np.int8)
        tensor.CopyFrom(numpy_helper.from_array(levels, f"{short}q"))
        graph.initializer.append(numpy_helper.from_array(step, f"{short}s"))
        unpacking += [
            helper.make_node("Cast", [f"{short}q"], [f"{short}f"], to=TensorProto.FLOAT),
            helper.make_node("Mul", [f"{short}f", f"{short}s"], [name]),
        ]
    nodes = [*unpacking, *graph.node]
    graph.ClearField("node")
    graph.node.extend(nodes)
    onnx.save(model, file, "protobuf")


def _round_filters(
    model: onnx.ModelProto, filters: dict[str, TensorProto], images: np.ndarray
) -> None:
    convolutions = (node for node in model.graph.node if node.op_type == "Conv")
    sources = {node.input[1]: node.input[0] for node in convolutions if node.input[1] in filters}
    values, rng = probe(model, sorted(set(sources.values()))), np.random.default_rng(0)
    seen: dict[str, list[np.ndarray]] = {name: [] for name in sources}
    for pixels in images:
        found = values(pixels[None])
        for name, source in sources.items():
            kernel = tuple(filters[name].dims[2:])
            seen[name].append(some_patches(found[source][0].transpose(1, 2, 0), kernel, rng))
    for name, patches in seen.items():
        weights = rounded(numpy_helper.to_array(filters[name]), np.concatenate(patches))
        filters[name].CopyFrom(numpy_helper.from_array(weights, name))


def is_compressed(file: Path) -> bool:
    return any(tensor.data_type == TensorProto.INT8 for tensor in onnx.load(file).graph.initializer)


def _output_axis(layer: onnx.NodeProto) -> int:
    is_transposed = any(attribute.name == "transB" and attribute.i for attribute in layer.attribute)
    return 0 if layer.op_type == "Conv" or is_transposed else -1
