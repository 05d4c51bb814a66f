"""Writes a network as one ONNX file that carries its class names and preprocessing."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from tutelage._runtime.files import replacing
from tutelage.errors import UserError, first_line
from tutelage.export.classifier import INPUT, Classifier, to_model_input
from tutelage.images.colour import Decoding

OPSETS = (13, 14, 17, 20)
"""13 is the first with per-channel quantisation."""


@contextmanager
def hushed() -> Iterator[None]:
    """Exporters and quantisers chatter about their own internals."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def trace(model: nn.Module, side: int, file: Path, for_here: bool = False) -> None:
    """At the oldest opset that serves or, `for_here`, at the fastest and for one image."""
    example = (torch.zeros(1 if for_here else 2, 3, side, side),)
    names: dict[str, Any] = {"input_names": [INPUT], "output_names": ["logits"]}
    axes = None if for_here else {name: {0: "batch"} for name in (INPUT, "logits")}
    model.cpu().eval()
    with hushed(), torch.no_grad():
        # The tracing exporter takes a tenth of the other's time, and writes older opsets.
        for opset in OPSETS[-1:] if for_here else OPSETS:
            with suppress(Exception):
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
        shapes = None if for_here else ({0: "batch"},)
        program: Any = torch.onnx.export(
            model, example, dynamic_shapes=shapes, verbose=False, **names
        )
    # This exporter notes stack traces, which would ship the user's paths with the model.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.save(file, external_data=False)


def export_onnx(
    student: nn.Module, classes: list[str], sample: np.ndarray, decoding: Decoding, file: Path
) -> None:
    """The file appears only if it agrees with PyTorch on `sample`, a batch of stored images."""
    side = sample.shape[1]
    preprocessing = {
        "size": side,
        "resize": "stretch the upright RGB image to size x size with Pillow's bicubic filter",
        "input": "float32, (batch, 3, size, size), pixel values divided by 255",
        **asdict(decoding),
    }
    student.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    with torch.no_grad():
        expected = student(torch.from_numpy(to_model_input(sample))).numpy()
    with replacing(file) as scratch:
        try:
            trace(student, side, scratch)
        except Exception as error:  # The exporters raise errors of every type.
            raise UserError(
                f"{file} was not written: this student cannot be exported ({first_line(error)}). "
                "The weights are saved; choose another --student for a model to ship"
            ) from error
        model = onnx.load(scratch)
        metadata = {"classes": json.dumps(classes), "preprocessing": json.dumps(preprocessing)}
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, scratch, "protobuf")
        gap = np.abs(Classifier(scratch).logits(sample) - expected).max()
        if not gap <= 1e-3 * max(1, np.abs(expected).max()):
            raise UserError(
                f"{file} was not written: its logits differ from PyTorch's by {gap:.2g}. "
                "The weights are saved; choose another --student for a model to ship"
            )
