"""A float LiteRT model in 8-bit integers: wholly, or its weights alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tutelage.data.groups import connected
from tutelage.export.litert import converting
from tutelage.export.litert_graph import Graph
from tutelage.export.rounding import rounded, some_patches

DENSE, DEPTHWISE = "CONV_2D", "DEPTHWISE_CONV_2D"
PASSING = ("PAD", "MEAN", "ADD", "MAX_POOL_2D")
"""Operations through which a channel's scale passes."""


def in_integers(content: bytes, images: Sequence[np.ndarray]) -> bytes:
    from ai_edge_quantizer import Quantizer, recipe

    with converting():
        graph = Graph(content)
        _equalise(graph, images[::2])
        _round_filters(graph, images)
        quantiser = Quantizer(bytearray(graph.content()), recipe.static_wi8_ai8())
        found = quantiser.quantize(_ranges(graph, images), enable_progress_report=False)
        return _with_unsigned_ends(Graph(bytes(found.quantized_model))).content()


def with_integer_weights(content: bytes, images: Sequence[np.ndarray]) -> bytes:
    """As small, but it computes in float."""
    from ai_edge_quantizer import Quantizer, recipe

    with converting():
        _round_filters(graph := Graph(content), images)
        quantiser = Quantizer(bytearray(graph.content()), recipe.weight_only_wi8_afp32())
        return bytes(quantiser.quantize(enable_progress_report=False).quantized_model)


def _is_layer(graph: Graph, operator: Any) -> bool:
    return graph.kind(operator) in (DENSE, DEPTHWISE) and all(
        map(graph.is_stored, operator.inputs[1:])
    )


def _equalise(graph: Graph, images: Sequence[np.ndarray]) -> None:
    """Evens out the channels of each tensor, which must share one step (Nagel et al. 2019).

    A dense layer that reads them takes on half of the unevenness (Xiao et al. 2023), and a
    depthwise one all, since each of its filters has a step of its own.
    """
    streams = list(_streams(graph))
    peaks = defaultdict(list)
    for values in graph.values([at for tensors, _, _ in streams for at in tensors], images):
        for index, array in values.items():
            peaks[index].append(np.abs(array).max((0, 1, 2)))
    for tensors, writers, readers in streams:
        ranges = np.max([np.quantile(peaks[index], 0.95, 0) for index in tensors], 0) + 1e-12
        power = 0.5 if DENSE in map(graph.kind, readers) else 1
        scales = np.maximum(ranges / ranges.max(), 1 / 64) ** power
        for layer in writers:
            by_output = scales if graph.kind(layer) == DEPTHWISE else scales[:, None, None, None]
            graph.set_weights(layer, graph.weights(layer) / by_output)
            graph.set_weights(layer, graph.weights(layer, 2) / scales, 2)
        for layer in readers:
            graph.set_weights(layer, graph.weights(layer) * scales)


def _streams(graph: Graph) -> Iterator[tuple[list[int], list[Any], list[Any]]]:
    """Tensors whose channels can be rescaled together, and the layers that write and read them."""
    tensors, operators = graph.main.tensors, graph.main.operators
    links = [
        (source, it.outputs[0])
        for it in operators
        if graph.kind(it) in PASSING
        for source in it.inputs[: 2 if graph.kind(it) == "ADD" else 1]
    ]
    streams = connected(len(tensors), np.array(links, int).reshape(-1, 2))
    homogeneous = (
        graph.schema.ActivationFunctionType.NONE,
        graph.schema.ActivationFunctionType.RELU,
    )
    for stream in {streams[it.outputs[0]] for it in operators if _is_layer(graph, it)}:
        own = set(np.flatnonzero(streams == stream).tolist())
        writers = [it for it in operators if own.intersection(it.outputs)]
        readers = [it for it in operators if own.intersection(it.inputs)]
        shapes = {tuple(tensors[index].shape[3:]) for index in own}
        layers = [it for it in (*writers, *readers) if graph.kind(it) not in PASSING]
        if (
            len(writers) == len(own)
            and len(shapes) == 1
            and all(_is_layer(graph, it) for it in layers)
            and all(graph.weights(it).shape[3] == tensors[it.inputs[0]].shape[3] for it in layers)
            and all(
                getattr(it.builtinOptions, "fusedActivationFunction", 0) in homogeneous
                for it in writers
            )
        ):
            both = ([it for it in some if _is_layer(graph, it)] for some in (writers, readers))
            yield sorted(own), next(both), next(both)


def _round_filters(graph: Graph, images: Sequence[np.ndarray]) -> None:
    layers = [it for it in graph.main.operators if _is_layer(graph, it)]
    kernels = [graph.weights(it).shape[1:3] for it in layers]
    seen: list[list[np.ndarray]] = [[] for _ in layers]
    rng = np.random.default_rng(0)
    for values in graph.values({it.inputs[0] for it in layers}, images):
        for patches, layer, kernel in zip(seen, layers, kernels, strict=True):
            patches.append(some_patches(values[layer.inputs[0]][0], kernel, rng))
    for patches, layer in zip(seen, layers, strict=True):
        order = (3, 0, 1, 2) if graph.kind(layer) == DEPTHWISE else (0, 3, 1, 2)
        filters = rounded(graph.weights(layer).transpose(order), np.concatenate(patches))
        graph.set_weights(layer, filters.transpose(np.argsort(order)))


def _ranges(graph: Graph, images: Sequence[np.ndarray], clipped: float = 3e-5) -> dict[str, Any]:
    """Each leaves out the share `clipped` of a tensor's values, which makes the steps finer."""
    tensors = graph.main.tensors
    made = [index for operator in graph.main.operators for index in operator.outputs]
    counts = {
        index: int(clipped * len(images) * np.prod(tensors[index].shape)) + 1
        for index in made
        if tensors[index].type == graph.schema.TensorType.FLOAT32
    }
    ends = {index: np.full((2, count), -np.inf, np.float32) for index, count in counts.items()}
    for values in graph.values(counts, images):
        for index, array in values.items():
            for highest, signed in zip(ends[index], (-array, array), strict=True):
                higher = signed[signed > highest[0]]
                highest[:] = np.sort(np.append(highest, higher))[-len(highest) :]
    ends[graph.main.inputs[0]] = np.array([[0], [1]], np.float32)
    return {
        tensors[index].name.decode(): {"min": -lowest[:1], "max": highest[:1]}
        for index, (lowest, highest) in ends.items()
    }


def _with_unsigned_ends(graph: Graph) -> Graph:
    """MediaPipe takes no signed bytes, and an app can then feed its pixels as they are."""
    schema, model, main = graph.schema, graph.model, graph.main
    code, signature = schema.OperatorCodeT(), model.signatureDefs[0]
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.QUANTIZE
    model.operatorCodes.append(code)

    def twin(index: int, is_input: bool) -> int:
        signed, tensor, new = main.tensors[index], schema.TensorT(), len(main.tensors)
        tensor.shape, tensor.type = signed.shape, schema.TensorType.UINT8
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale = signed.quantization.scale
        tensor.quantization.zeroPoint = np.add(signed.quantization.zeroPoint, 128)
        main.tensors.append(tensor)
        operator = schema.OperatorT()
        operator.opcodeIndex = len(model.operatorCodes) - 1
        operator.inputs, operator.outputs = ([new], [index]) if is_input else ([index], [new])
        main.operators.insert(0 if is_input else len(main.operators), operator)
        for end in signature.inputs if is_input else signature.outputs:
            end.tensorIndex = new if end.tensorIndex == index else end.tensorIndex
        return new

    main.inputs = [twin(index, True) for index in main.inputs]
    main.outputs = [twin(index, False) for index in main.outputs]
    return graph
