"""The smallest timm architecture of each family, with random weights, as teacher and as student.

    python benchmarks/architectures.py [FAMILY...]

Each must work, or be refused with a message. Any other error is printed as a fault.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_model

from tutelage import Settings, UserError
from tutelage.export.onnx_file import export_onnx
from tutelage.export.shipped import ModelFacts, Shipped
from tutelage.images.colour import Decoding
from tutelage.models.students import create_student
from tutelage.models.teachers import load_teacher

MOST_PARAMETERS = 6e7


def smallest(family):
    """Of its few shortest names and those that say that they are small."""
    names = sorted(timm.list_models(module=family), key=len)
    small = [name for name in names if any(word in name for word in ("tiny", "atto", "xs", "_t"))]
    with torch.device("meta"):
        models = {name: timm.create_model(name, num_classes=0) for name in small[:2] + names[:2]}
    return min((sum(p.numel() for p in it.parameters()), name) for name, it in models.items())


def as_teacher(name, folder):
    save_model(timm.create_model(name), str(folder / f"{name}.safetensors"))
    teacher = load_teacher(Settings(teacher=folder / f"{name}.safetensors"), 32)
    pixels = np.zeros((2, 32, 32, 3), np.uint8)
    assert teacher.outputs(pixels, torch.device("cpu"))["features"].shape == (2, teacher.width)


def as_student(name, folder):
    side = 128
    student = create_student(name, 3, side, pretrained=False)
    assert sum(map(len, student.blocks())) == len(list(student.body.parameters()))
    student.train()(torch.rand(2, 3, side, side)).sum().backward()
    sample = np.random.default_rng(0).integers(256, size=(3, side, side, 3), dtype=np.uint8)
    metadata = ModelFacts(list("abc"), side, Decoding()).metadata()
    export_onnx(Shipped(student, None), metadata, sample, folder / "student.onnx")


for family in sys.argv[1:] or timm.list_modules():
    if not timm.list_models(module=family):
        continue
    try:
        size, name = smallest(family)
    except (RuntimeError, NotImplementedError):  # Some cannot be built without memory.
        size, name = 0, min(timm.list_models(module=family), key=len)
    for role in (as_teacher, as_student) if size < MOST_PARAMETERS else ():
        with tempfile.TemporaryDirectory() as folder:
            try:
                role(name, Path(folder))
                outcome = "works"
            except UserError as error:
                outcome = f"refused: {error}"
            except Exception as error:
                outcome = f"FAULT: {error!r}"
        print(f"{name} {role.__name__}: {outcome:.200}", flush=True)
