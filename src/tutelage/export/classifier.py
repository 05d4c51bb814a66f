"""An exported student, run by ONNX Runtime. Needs no PyTorch."""

import json
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from scipy.special import softmax

from tutelage._runtime.batching import chunks
from tutelage._runtime.progress import progress, say
from tutelage.errors import UserError
from tutelage.images.colour import Decoding
from tutelage.images.decode import UnreadableImage
from tutelage.images.square import load_square

INPUT = "images"
BATCH_SIZE = 32


class Prediction(NamedTuple):
    path: str
    label: str
    confidence: float


def to_model_input(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) / 255


def open_session(file: Path, threads: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Idle threads that spin would take the cores from decoding, and from other programs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def latency_ms(file: Path, threads: int = 1) -> float:
    """The median time for one image."""
    session = open_session(file, threads)
    shape = (1, *session.get_inputs()[0].shape[1:])
    image = {INPUT: np.random.default_rng(0).random(shape, np.float32)}
    times: list[float] = []
    while len(times) < 7 or (sum(times) < 0.3 and len(times) < 200):
        began = time.perf_counter()
        session.run(None, image)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times[2:])


class Classifier:
    def __init__(self, file: Path) -> None:
        try:
            self.session = open_session(file)
            metadata = self.session.get_modelmeta().custom_metadata_map
            self.classes: list[str] = json.loads(metadata["classes"])
            preprocessing = json.loads(metadata["preprocessing"])
            self.side: int = preprocessing["size"]
            ends = preprocessing.get("deep_range")
            self.decoding = Decoding(ends and tuple(ends), "applies_profiles" in preprocessing)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise UserError(f"{file} is not a model that Tutelage exported: {error}") from None

    def logits(self, pixels: np.ndarray) -> np.ndarray:
        return self.session.run(None, {INPUT: to_model_input(pixels)})[0]

    def classify(self, pixels: Any, rows: np.ndarray) -> np.ndarray:
        """Class numbers for some rows of an image store."""
        found = []
        with progress("Evaluating", len(rows)) as advance:
            for ids in chunks(rows, BATCH_SIZE):
                found.append(self.logits(pixels[ids]).argmax(1))
                advance(len(ids))
        return np.concatenate(found)

    def predict(self, files: Sequence[Path]) -> Iterator[Prediction]:
        """Unreadable files are named on standard error and passed over."""
        with ThreadPoolExecutor() as pool:
            for some in chunks(files, BATCH_SIZE):
                loaded = zip(some, pool.map(self._load, some), strict=True)
                if images := [(file, pixels) for file, pixels in loaded if pixels is not None]:
                    chances = softmax(self.logits(np.stack([pixels for _, pixels in images])), 1)
                    for (file, _), row in zip(images, chances, strict=True):
                        yield Prediction(str(file), self.classes[row.argmax()], float(row.max()))

    def _load(self, file: Path) -> np.ndarray | None:
        try:
            return load_square(file, self.side, self.decoding)
        except UnreadableImage as error:
            say(f"Skipped {file}: {error.reason}")
            return None
