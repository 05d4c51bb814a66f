"""An exported student, as an ONNX or a LiteRT file. Needs no PyTorch."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tutelage._runtime.batching import chunks, side_by_side
from tutelage._runtime.progress import progress
from tutelage.errors import UserError, first_line
from tutelage.export.runtimes import open_runtime
from tutelage.images.colour import DECODER_VERSION, Decoding
from tutelage.tasks.decision import SeveralLabels, task_with
from tutelage.text.tokens import TYPICAL_TEXT

METADATA = (
    "id",
    "date",
    "classes",
    "preprocessing",
    "unfamiliar_above",
    "recommended_confidence",
    "base_weights",
    "thresholds",
)
BATCH_PIXELS, BATCH_TEXTS = 60_000, 1024
"""A batch that stays in a core's cache is faster than a large one."""
TEXTS_OF_ONE_LENGTH = 64
"""So many of a batch's texts are padded together."""


class Outputs(NamedTuple):
    logits: np.ndarray
    unfamiliarity: np.ndarray
    """0 from a model that cannot tell."""


class Answers(NamedTuple):
    classes: np.ndarray
    """A number for each sample or, with several labels, a row of marks."""
    confidence: np.ndarray
    unfamiliarity: np.ndarray


def latency_ms(file: Path, threads: int = 1) -> float:
    """The median time for one image."""
    runtime = open_runtime(file, threads)
    if isinstance(runtime.side, int):
        shape = (1, runtime.side, runtime.side, 3)
        image = runtime.to_input(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    else:
        image = runtime.to_input(np.array([TYPICAL_TEXT], object))
    times: list[float] = []
    while len(times) < 7 or (sum(times) < 0.3 and len(times) < 200):
        began = time.perf_counter()
        runtime.run(image)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times[2:])


class ModelFile:
    """By default each core takes whole batches, which beats sharing out each layer."""

    def __init__(self, file: Path, threads: int = 1) -> None:
        self.file = file
        try:
            self.runtime = open_runtime(file, threads)
            self.metadata = self.runtime.metadata(METADATA)
            self.classes: list[str] = self.metadata["classes"]
            preprocessing = self.metadata["preprocessing"]
            self.side: int = preprocessing["size"]
        except UserError:
            raise
        except Exception as error:  # The runtimes' errors share no base class.
            raise UserError(
                f"{file} is not a model that Tutelage exported: {first_line(error)}"
            ) from None
        self.decoding = Decoding.of(preprocessing)
        if self.decoding.decoder_version > DECODER_VERSION:
            raise UserError(f"{file} is from a later Tutelage: pip install --upgrade tutelage")
        self.is_text = preprocessing.get("kind") == "text"
        self.batch_size = BATCH_TEXTS if self.is_text else max(1, BATCH_PIXELS // self.side**2)
        self.unfamiliar_above: float | None = self.metadata.get("unfamiliar_above")
        self.task = task_with(self.metadata.get("thresholds"))
        self.is_multi_label = isinstance(self.task, SeveralLabels)

    def outputs(self, stored: np.ndarray) -> Outputs:
        if self.is_text and len(stored) > TEXTS_OF_ONE_LENGTH:
            order = np.argsort([len(text) for text in stored], kind="stable")
            parts = (self.outputs(stored[ids]) for ids in chunks(order, TEXTS_OF_ONE_LENGTH))
            return Outputs(
                *(np.concatenate(it)[order.argsort()] for it in zip(*parts, strict=True))
            )
        logits, *more = self.runtime.run(self.runtime.to_input(stored))
        if more:  # An earlier release gave it as a second output.
            return Outputs(logits, more[0])
        return Outputs(logits, logits.mean(1) * (self.unfamiliar_above is not None))

    def logits(self, pixels: Any, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([found.logits for found in self._over(pixels, rows)])

    def answers(self, pixels: Any, rows: np.ndarray) -> Answers:
        """For some rows of an image store."""
        parts = map(self.answers_to, self._over(pixels, rows))
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def answers_to(self, outputs: Outputs) -> Answers:
        chances = self.task.chances(outputs.logits)
        return Answers(
            self.task.answers(chances), self.task.confidence(chances), outputs.unfamiliarity
        )

    def one_by_one(self, stored: np.ndarray) -> Iterator[tuple[np.ndarray, Any, float, float]]:
        """Each sample's probabilities, chosen classes, confidence and unfamiliarity."""
        logits, scores = self.outputs(stored)
        chances = self.task.chances(logits)
        confidence = self.task.confidence(chances).tolist()
        return zip(chances, self.task.chosen(chances), confidence, scores.tolist(), strict=True)

    def _over(self, pixels: Any, rows: np.ndarray) -> Iterator[Outputs]:
        batches = chunks(rows, self.batch_size)
        with progress("Evaluating", len(rows)) as advance:
            for found in side_by_side(lambda ids: self.outputs(pixels[ids]), batches):
                advance(len(found.logits))
                yield found
