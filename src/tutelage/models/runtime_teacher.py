"""A frozen network in ONNX Runtime, which is about twice as fast on a CPU.

A transformer gains that from 8-bit matrix products, and a small convolutional network from fusion.
"""

import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from tutelage._runtime.cached_files import cached
from tutelage._runtime.chatter import hushed
from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder, replacing
from tutelage._runtime.progress import say
from tutelage.errors import first_line
from tutelage.export.onnx_file import trace
from tutelage.export.runtimes import INPUT, open_session
from tutelage.models.image_teacher import ImageTeacher
from tutelage.models.pooling import WithPooled

LEAST_WEIGHTS, MOST_WEIGHTS = 10**7, 4 * 10**8
"""In linear layers. Fewer do not repay quantising, and more do not fit in one ONNX file."""
LEAST_AGREEMENT = 0.95


@dataclass(frozen=True)
class RuntimeTeacher(ImageTeacher):
    numbers: str = "int8"

    @property
    def key(self) -> bytes:
        return digest(super().key, self.numbers)

    def outputs_of(self, images: Tensor) -> Mapping[str, Tensor]:
        """One image at a time: a batch shares a scale, which would tie a row to its neighbours."""
        feeds = ({INPUT: image[None]} for image in images.contiguous().numpy())
        session = self._session
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            rows = pool.map(lambda feed: session.run(None, feed), feeds)
            found = (torch.from_numpy(np.concatenate(each)) for each in zip(*rows, strict=True))
            return dict(zip(self.layouts, found, strict=True))

    def batch_size(self, device: torch.device) -> int:
        return 8 * torch.get_num_threads()

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return open_session(_exported(self), threads=1)


def sped_up(teacher: ImageTeacher, device: torch.device, in_float: bool = False) -> ImageTeacher:
    """In ONNX Runtime, where that is faster and keeps its features; else as it is."""
    if type(teacher) is not ImageTeacher or teacher.taps or teacher.is_users_own:
        return teacher
    weights = sum(m.weight.numel() for m in teacher.module.modules() if isinstance(m, nn.Linear))
    suits = (in_float or weights > LEAST_WEIGHTS) and weights < MOST_WEIGHTS
    if not (device.type == "cpu" and suits):
        return teacher
    quick = RuntimeTeacher(**vars(teacher), numbers="float" if in_float else "int8")
    try:
        return quick if _exported(quick).stat().st_size else teacher
    except Exception as error:  # The exporters raise errors of every type, and the cause may pass.
        say(f"A network runs in PyTorch this time, at about half the speed: {first_line(error)}")
        return teacher


def _exported(teacher: RuntimeTeacher) -> Path:
    """An empty file stands for a teacher whose features the export was seen to spoil."""

    def write(file: Path) -> None:
        trace(
            WithPooled(teacher.module),
            teacher.side,
            file,
            for_here=True,
            outputs=list(teacher.layouts),
        )

    def write_int8(file: Path) -> None:
        from onnxruntime.quantization import quantize_dynamic

        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            write(whole := Path(folder, "float.onnx"))
            with hushed():  # Full 8-bit weights overflow on x86 processors without VNNI.
                quantize_dynamic(whole, file, ["MatMul"], per_channel=True, reduce_range=True)

    def make(file: Path) -> None:
        generator = torch.Generator().manual_seed(0)
        image = torch.rand(1, 3, 8, 8, generator=generator)
        image = nn.functional.interpolate(image, teacher.side, mode="bilinear")
        with replacing(file) as scratch:
            (write_int8 if teacher.numbers == "int8" else write)(scratch)
            found = open_session(scratch, threads=1).run(None, {INPUT: image.numpy()})[0]
            agreement = torch.cosine_similarity(torch.from_numpy(found), teacher.module(image))
            if not agreement > LEAST_AGREEMENT:
                scratch.write_bytes(b"")

    name = f"{teacher.identity.hex()}-{teacher.numbers}-v3.onnx"
    return cached(cache_folder() / "teachers" / name, make)
