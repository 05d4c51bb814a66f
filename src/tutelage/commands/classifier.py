"""Classifier: a shipped model for an app's own images. It needs no PyTorch."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tutelage._runtime.batching import chunks, side_by_side, usable_cores
from tutelage.export.limits import Limits
from tutelage.images.samples import Sample, as_list, square_of
from tutelage.pipeline.open_model import open_model
from tutelage.runs.folder import Run
from tutelage.text.tokens import as_text


@dataclass(frozen=True, slots=True)
class Answer:
    label: str
    """Empty if the model declined. Several tags have | between them, and none is empty too."""
    confidence: float
    """The probability that `best_guess` is wholly right."""
    reason: str
    """Why it declined: "unfamiliar" or "unsure". Otherwise empty."""
    best_guess: str
    unfamiliarity: float
    probabilities: np.ndarray = field(repr=False, compare=False)
    """In the order of the classifier's `classes`."""
    labels: tuple[str, ...] = ()
    """The names in `label`, with the likeliest first."""


class Classifier:
    """Opens a model once, and then answers quickly. Several threads may share it.

    Parameters
    ----------
    run
        A run folder, or an ONNX or LiteRT file that Tutelage exported.
    min_confidence
        Below this, it declines as "unsure". By default the run's recommended one, if it has any.
    reject_unfamiliar
        Whether it declines an image that is unlike the training images. By default, if it can.
    unfamiliar_above
        A limit for that, in place of the run's.
    threads
        How many cores share the work on one image. By default all.
    """

    def __init__(
        self,
        run: Run | str | Path,
        *,
        min_confidence: float | None = None,
        reject_unfamiliar: bool | None = None,
        unfamiliar_above: float | None = None,
        threads: int | None = None,
    ) -> None:
        self._model = model = open_model(run, threads or usable_cores())[0]
        self.classes, self.metadata = model.classes, model.metadata
        self.limits = Limits.advised(model, min_confidence, reject_unfamiliar, unfamiliar_above)

    def predict(self, samples: Sample | Iterable[Sample]) -> list[Answer]:
        """One answer for each PIL image, array, file's bytes or path, or for each text.

        An array is (height, width, 3) in the order red, green, blue. For one image, this still
        returns a list. An image that cannot be read raises `UserError`.
        """
        batches = list(chunks(as_list(samples), self._model.batch_size))
        each = side_by_side if len(batches) > 1 else map
        return [answer for answers in each(self._answer, batches) for answer in answers]

    def _answer(self, samples: list[Sample]) -> list[Answer]:
        model, answers = self._model, []
        if model.is_text:
            stored = np.array([as_text(sample) for sample in samples], object)
        else:
            stored = np.stack([square_of(sample, model.side, model.decoding) for sample in samples])
        for own, chosen, confidence, score in model.one_by_one(stored):
            names = tuple(map(self.classes.__getitem__, chosen))
            guess, reason = "|".join(names), self.limits.reason(confidence, score)
            label, names = ("", ()) if reason else (guess, names)
            answers.append(Answer(label, confidence, reason, guess, score, own, names))
        return answers
