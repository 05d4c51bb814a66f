"""Chooses the student for `--max-size`, by exporting the candidates before any is trained."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from tutelage._runtime.devices import seeded
from tutelage.errors import UserError
from tutelage.export.compression import compress
from tutelage.export.guard_fit import largest_guard
from tutelage.export.onnx_file import export_onnx
from tutelage.export.shipped import ModelFacts, Shipped
from tutelage.images.colour import Decoding
from tutelage.models.licences import base_weights
from tutelage.models.students import create_student
from tutelage.recipe.students import (
    StudentChoice,
    choose_student,
    students_by_size,
)
from tutelage.settings.settings import Settings

SPARE_BYTES = 1024
"""For thresholds and a high-depth set's curve, which are not known yet."""


def student_within(asked: Settings, image_side: int, classes: list[str]) -> StudentChoice:
    """The usual student if it fits, with 8-bit weights if need be; else the best one that does."""
    if not asked.max_size:
        return choose_student(asked, image_side)
    for choice in students_by_size(asked, image_side):
        if (least := _compressed_bytes(choice, classes)) <= int(asked.max_size):
            return choice
    raise UserError(
        f"--max-size is too small. The smallest possible, with --student {choice.name}, "
        f"is {np.ceil(least / 1e4) / 100:g}MB"
    )


def _compressed_bytes(choice: StudentChoice, classes: list[str]) -> int:
    with seeded(0), tempfile.TemporaryDirectory() as folder:
        student = create_student(choice.name, len(classes), choice.side, pretrained=False)
        # The exporter stores equal tensors once, and trained ones are never equal.
        for tensor in student.state_dict().values():
            if tensor.is_floating_point():
                tensor += 1e-3 * torch.rand_like(tensor)
        width = student.classifier.in_features
        model = Shipped(student, largest_guard(width, len(classes)))
        metadata = ModelFacts(
            classes, choice.side, Decoding(), base_weights(choice.name)
        ).metadata()
        sample = np.zeros((2, choice.side, choice.side, 3), np.uint8)
        export_onnx(model, metadata, sample, file := Path(folder, "student.onnx"))
        compress(file, file)
        return file.stat().st_size + SPARE_BYTES
