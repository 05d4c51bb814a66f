"""predict: images, classified by a run's exported student."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tutelage._runtime.batching import chunks, side_by_side
from tutelage._runtime.progress import say
from tutelage.data.image_files import UnreadableImage
from tutelage.data.sources import list_images
from tutelage.errors import UserError
from tutelage.export.limits import Limits
from tutelage.export.model_file import ModelFile, softmax
from tutelage.images.samples import Sample, as_list, square_of
from tutelage.pipeline.open_model import open_model
from tutelage.runs.folder import Run


class _Row(NamedTuple):
    path: str
    """For an image in memory, its place among those given, such as "#0"."""
    label: str
    """Empty if the image was declined."""
    confidence: float


class Prediction(_Row):
    """It unpacks as (path, label, confidence), and has two more attributes."""

    guess: str
    """The class that `confidence` is for, even if the image was declined."""
    reason: str
    """Why it was: "unfamiliar" or "unsure". Otherwise empty."""


def predict(
    run: Run | str | Path,
    paths: Sample | Iterable[Sample],
    *,
    top_k: int = 1,
    min_confidence: float = 0.0,
    reject_unfamiliar: bool = False,
    unfamiliar_above: float | None = None,
) -> Iterator[Prediction]:
    """`top_k` rows for each image. `run` is a run folder or an exported file.

    Folders are searched at any depth, and a file that cannot be read is named and passed over.
    PIL images, arrays and bytes are taken too.
    """
    if top_k < 1:
        raise UserError(f"--top-k must be at least 1, not {top_k}")
    model, _ = open_model(run)
    limits = Limits.of(model, min_confidence, reject_unfamiliar, unfamiliar_above)
    batches = list(chunks(list(_named(as_list(paths))), model.batch_size))
    each = side_by_side if len(batches) > 1 else map
    found = each(partial(_rows, model, limits, top_k), batches)
    return (row for rows in found for row in rows)


def _named(samples: list[Sample]) -> Iterator[tuple[str, Sample]]:
    for place, sample in enumerate(samples):
        if isinstance(sample, str | os.PathLike):
            yield from ((str(file), file) for file in list_images([Path(sample)]))
        else:
            yield f"#{place}", sample


def _rows(
    model: ModelFile, limits: Limits, top_k: int, samples: list[tuple[str, Sample]]
) -> list[Prediction]:
    names, squares, rows = [], [], []
    for name, sample in samples:
        try:
            squares.append(square_of(sample, model.side, model.decoding))
            names.append(name)
        except UnreadableImage as error:
            if not isinstance(sample, Path):
                raise
            say(f"Skipped {name}: {error.reason}")
    if not squares:
        return []
    logits, scores = model.outputs(np.stack(squares))
    for name, chances, score in zip(names, softmax(logits), scores, strict=True):
        reason = limits.reason(chances.max(), score)
        for at in _likeliest(chances, top_k):
            rows.append(Prediction(name, "" if reason else model.classes[at], float(chances[at])))
            rows[-1].guess, rows[-1].reason = model.classes[at], reason
    return rows


def _likeliest(chances: np.ndarray, count: int) -> np.ndarray:
    """Sorting thousands of classes takes as long as a small model does."""
    return (
        chances.argmax(0, keepdims=True) if count == 1 else (-chances).argsort(stable=True)[:count]
    )
