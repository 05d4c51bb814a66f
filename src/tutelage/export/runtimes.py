"""ONNX Runtime and LiteRT behind one call: stored samples in, outputs out. It needs no PyTorch."""

import json
import sys
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from tutelage._runtime.chatter import native_output_held
from tutelage.errors import UserError
from tutelage.text.tokens import token_rows

INPUT, TEXT_INPUT, OUTPUT = "images", "tokens", "logits"
FACTS_IN_LITERT = "student.json"


def to_model_input(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) / 255


def open_session(file: Path | bytes, threads: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Idle threads that spin would take the cores from decoding, and from other programs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # The first session sets this for its thread, and would undo what the process had chosen.
    flushes_denormals = sys.float_info.min / 2 == 0
    options.add_session_config_entry("session.set_denormal_as_zero", str(int(flushes_denormals)))
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


class OnnxRuntime:
    def __init__(self, file: Path, threads: int) -> None:
        self.session = open_session(file, threads)
        self.side = self.session.get_inputs()[0].shape[-1]
        self._input, self._tokenizer = self.session.get_inputs()[0].name, None
        if self._input == TEXT_INPUT:
            stored = self.session.get_modelmeta().custom_metadata_map
            self._tokenizer = Tokenizer.from_str(stored["tokenizer"])

    def metadata(self, keys: tuple[str, ...]) -> dict[str, Any]:
        stored = self.session.get_modelmeta().custom_metadata_map
        return {key: json.loads(stored[key]) for key in keys if key in stored}

    def to_input(self, stored: np.ndarray) -> np.ndarray:
        return token_rows(self._tokenizer, stored) if self._tokenizer else to_model_input(stored)

    def run(self, inputs: np.ndarray) -> list[np.ndarray]:
        return self.session.run(None, {self._input: inputs})


@contextmanager
def needing_litert() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise UserError(
            "LiteRT is not installed. In your clone of Tutelage, run: "
            'pip install ".[litert]" (that is the extra tutelage[litert])'
        ) from None


class LiteRuntime:
    """An interpreter takes one image at a time, and serves one thread."""

    def __init__(self, file: Path, threads: int) -> None:
        with needing_litert():
            from ai_edge_litert.interpreter import Interpreter

        content = file.read_bytes()
        self.file, self._own = file, threading.local()
        self._open = lambda: Interpreter(model_content=content, num_threads=threads or None)
        with native_output_held(2):  # The first interpreter announces its delegate.
            runner = self._runner()
        self._input = runner.get_input_details()[INPUT]
        self._step, self._zero = runner.get_output_details()[OUTPUT]["quantization"]
        self.side = int(self._input["shape"][1])

    def _runner(self) -> Any:
        if not hasattr(self._own, "runner"):
            (interpreter := self._open()).allocate_tensors()
            self._own.runner = interpreter.get_signature_runner()
        return self._own.runner

    def metadata(self, keys: tuple[str, ...]) -> dict[str, Any]:
        with zipfile.ZipFile(self.file) as packed:
            return json.loads(packed.read(FACTS_IN_LITERT))

    def to_input(self, pixels: np.ndarray) -> np.ndarray:
        return pixels if self._input["dtype"] == np.uint8 else pixels / np.float32(255)

    def run(self, images: np.ndarray) -> list[np.ndarray]:
        runner = self._runner()
        logits = np.concatenate([runner(**{INPUT: image[None]})[OUTPUT] for image in images])
        return [(logits.astype(np.float32) - self._zero) * (self._step or 1)]


def open_runtime(file: Path, threads: int) -> OnnxRuntime | LiteRuntime:
    return (LiteRuntime if file.suffix == ".tflite" else OnnxRuntime)(file, threads)
