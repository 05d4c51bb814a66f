"""Looking inside an ONNX model, and simplifying it."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tutelage.export.runtimes import INPUT, open_session, to_model_input


def probe(
    model: onnx.ModelProto, names: Sequence[str]
) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """A function from some stored images to the values of these tensors."""
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    opened.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = open_session(opened.SerializeToString())

    def values(pixels: np.ndarray) -> dict[str, np.ndarray]:
        found = session.run(list(names), {INPUT: to_model_input(pixels)}) if names else []
        return dict(zip(names, found, strict=True))

    return values


def fix_shapes(model: onnx.ModelProto, side: int) -> None:
    """Some networks work out their padding from their input's shape, which OpenCV 4 cannot.

    So whatever follows from shapes alone, and is the same for any batch, becomes a constant.
    """
    graph = model.graph
    from_shapes: set[str] = set()
    fixed = {"", *(tensor.name for tensor in graph.initializer)}
    for node in graph.node:
        if node.op_type == "Shape" or fixed.issuperset(node.input):
            fixed.update(node.output)
            if node.op_type == "Shape" or from_shapes.intersection(node.input):
                from_shapes.update(node.output)
    if not from_shapes:
        return
    values = probe(model, sorted(from_shapes))
    one, two = (values(np.zeros((count, side, side, 3), np.uint8)) for count in (1, 2))
    constants = {name: value for name, value in one.items() if np.array_equal(value, two[name])}
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output) - constants.keys():
            needed.update(node.input)
            kept.append(node)
    made = {name for node in kept for name in node.output}
    stored = [tensor for tensor in graph.initializer if tensor.name in needed]
    stored += [
        numpy_helper.from_array(constants[it], it)
        for it in sorted((needed - made) & constants.keys())
    ]
    graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, stored))
