"""Writes a network as one ONNX file that carries its class names and preprocessing."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from tutelage._runtime.files import replacing
from tutelage.errors import UserError
from tutelage.export.classifier import INPUT, Classifier, to_model_input
from tutelage.images.colour import Decoding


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


def trace(model: nn.Module, side: int, any_batch: bool = True) -> Any:
    with hushed():
        program: Any = torch.onnx.export(
            model.cpu().eval(),
            (torch.zeros(2 if any_batch else 1, 3, side, side),),
            input_names=[INPUT],
            output_names=["logits"],
            dynamic_shapes=({0: "batch"},) if any_batch else None,
            dynamo=True,
            verbose=False,
        )
    # The exporter notes stack traces, which would ship the user's paths with the model.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return program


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
    program = trace(student.to(memory_format=torch.contiguous_format), side)
    program.model.metadata_props.update(
        classes=json.dumps(classes), preprocessing=json.dumps(preprocessing)
    )
    with torch.no_grad():
        expected = student(torch.from_numpy(to_model_input(sample))).numpy()
    with replacing(file) as scratch:
        program.save(scratch, external_data=False)
        gap = np.abs(Classifier(scratch).logits(sample) - expected).max()
        if not gap <= 1e-3 * max(1, np.abs(expected).max()):
            raise UserError(
                f"{file} was not written: its logits differ from PyTorch's by {gap:.2g}. "
                "The weights are saved; choose another --student for a model to ship"
            )
