"""Writes a network as one ONNX file that carries its class names and preprocessing."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer
from torch import nn

from tutelage._runtime.chatter import hushed, native_output_held
from tutelage._runtime.memory import raise_if_out_of_memory
from tutelage.errors import UserError, first_line
from tutelage.export.model_file import ModelFile
from tutelage.export.onnx_graph import fix_shapes
from tutelage.export.runtimes import INPUT, OUTPUT, TEXT_INPUT, to_model_input
from tutelage.text.tokens import token_rows

WAY_OUT = "Choose another --student for a model to ship"
OPSETS = (13, 14, 17, 20)
"""Older runtimes read only the older ones."""


def trace(
    model: nn.Module,
    side: int,
    file: Path,
    for_here: bool = False,
    outputs: Sequence[str] = (OUTPUT,),
    tokens: torch.Tensor | None = None,
) -> None:
    """At the oldest opset that serves or, `for_here`, at the fastest and for one image."""
    example = (torch.zeros(1 if for_here else 2, 3, side, side),)
    names: dict[str, Any] = {"input_names": [INPUT], "output_names": list(outputs)}
    axes = None if for_here else {name: {0: "batch"} for name in (INPUT, *outputs)}
    if tokens is not None:
        example, names["input_names"] = (tokens,), [TEXT_INPUT]
        axes = {TEXT_INPUT: {0: "batch", 1: "tokens"}, OUTPUT: {0: "batch"}}
    model.cpu().eval()
    with hushed(), torch.no_grad():
        # The tracing exporter takes a tenth of the other's time, and writes older opsets.
        for opset in OPSETS[-1:] if for_here else OPSETS:
            try:
                # At an opset that does not serve, the tracer prints its whole graph.
                with native_output_held(1, replay=True):
                    torch.onnx.export(
                        model,
                        example,
                        file,
                        dynamic_axes=axes,
                        opset_version=opset,
                        dynamo=False,
                        **names,
                    )
                return
            except Exception as error:  # The next opset may serve.
                raise_if_the_machines(error)
        shapes = None if for_here else ({0: "batch"},)
        program: Any = torch.onnx.export(
            model, example, dynamic_shapes=shapes, verbose=False, **names
        )
    # This exporter notes stack traces, which would ship the user's paths with the model.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.save(file, external_data=False)


def export_onnx(model: nn.Module, metadata: dict[str, Any], sample: np.ndarray, file: Path) -> None:
    """Fails unless the file agrees with PyTorch on `sample`, a batch of stored samples."""
    model.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    tokenizer = Tokenizer.from_str(json.dumps(it)) if (it := metadata.get("tokenizer")) else None
    inputs = torch.from_numpy(
        token_rows(tokenizer, sample) if tokenizer else to_model_input(sample)
    )
    with torch.no_grad():
        expected = model(inputs).numpy()
    try:
        if tokenizer:  # With another shape than the sample's, so that the check covers that.
            trace(model, 1, file, tokens=torch.ones(2, 3, dtype=torch.long))
        else:
            trace(model, sample.shape[1], file)
            fix_shapes(traced := onnx.load(file, "protobuf"), sample.shape[1])
            onnx.save(traced, file, "protobuf")
        set_metadata(file, metadata)
        found = ModelFile(file).outputs(sample).logits
    except Exception as error:  # The exporters raise errors of every type.
        raise_if_the_machines(error)
        raise UserError(
            f"this student cannot be exported ({first_line(error)}). {WAY_OUT}"
        ) from error
    gap = np.abs(found - expected).max()
    if not gap <= 1e-3 * max(1, np.abs(expected).max()):
        raise UserError(f"the exported logits differ from PyTorch's by {gap:.2g}. {WAY_OUT}")


def raise_if_the_machines(error: Exception) -> None:
    """A full disk or a lack of memory is no fault of the network's."""
    raise_if_out_of_memory(error)
    if isinstance(error, OSError):
        raise error


def set_metadata(file: Path, metadata: dict[str, Any]) -> None:
    model = onnx.load(file, "protobuf")
    # A tokenizer is most of a small file unless its JSON is tight.
    tight: Any = {"separators": (",", ":"), "ensure_ascii": False}
    stored = {
        key: json.dumps(it, **tight if key == "tokenizer" else {}) for key, it in metadata.items()
    }
    onnx.helper.set_model_props(model, stored)
    onnx.save(model, file, "protobuf")
