"""predict: images, classified by a run's exported student."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tutelage._runtime.batching import chunks, side_by_side
from tutelage._runtime.progress import say
from tutelage.data.classes import NO_TAG
from tutelage.data.image_files import UnreadableImage
from tutelage.data.sources import list_images
from tutelage.data.text_files import unlabelled_texts
from tutelage.errors import UserError
from tutelage.export.heat import heat_of
from tutelage.export.limits import Limits
from tutelage.export.model_file import ModelFile
from tutelage.images.heat_picture import with_heat
from tutelage.images.samples import Sample, as_list, picture_of
from tutelage.images.square import to_square
from tutelage.pipeline.filing import class_folders, copy_into, put
from tutelage.pipeline.open_model import open_model
from tutelage.runs.folder import Run
from tutelage.settings.settings import is_there
from tutelage.text.tokens import as_text

UNTAGGED, UNSURE = -2, -1
"""The places of the folders that follow those of the classes."""


FILE_NAME = re.compile(r"\S+\.(csv|tsv|txt|jsonl?|parquet|xlsx)", re.IGNORECASE)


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
    top_k: int | None = None,
    min_confidence: float | None = None,
    reject_unfamiliar: bool | None = None,
    unfamiliar_above: float | None = None,
    sort_into: str | Path | None = None,
    heat_maps: str | Path | None = None,
    text_column: str | None = None,
) -> Iterator[Prediction]:
    """A row for each image's class, or for each of its tags. `run` is a run folder or a file.

    An image with no tag gets one row with an empty label. `top_k` gives that many rows instead.

    Folders are searched at any depth, and a file that cannot be read is named and passed over.
    PIL images, arrays and bytes are taken too. `sort_into` gets a copy of each file in its class's
    folder, and then the limits are the run's own by default. `heat_maps` gets a picture for each.
    """
    if top_k is not None and top_k < 1:
        raise UserError(f"--top-k must be at least 1, not {top_k}")
    model, place = open_model(run)
    if sort_into:
        limits = Limits.advised(model, min_confidence, reject_unfamiliar, unfamiliar_above)
    else:
        limits = Limits.of(model, min_confidence or 0, bool(reject_unfamiliar), unfamiliar_above)
    outs = [Path(folder) for folder in (sort_into, heat_maps) if folder]
    if model.is_text and outs:
        raise UserError(
            "--sort-into and --heat-maps do not serve for texts. The report marks words"
        )
    given, usual = as_list(paths), place.settings.get("text_column") if place else None
    samples = list(
        _named_texts(given, text_column, usual) if model.is_text else _named(given, outs)
    )
    if sort_into and not all(isinstance(sample, Path) for _, sample in samples):
        raise UserError("sort_into copies files, and cannot take an image in memory")
    job = _Job(model, limits, top_k, sort_into, heat_maps)
    batches = list(chunks(samples, model.batch_size))
    found = (side_by_side if len(batches) > 1 else map)(job.rows, batches)
    rows = (row for rows in found for row in rows)
    return iter(list(rows)) if outs else rows  # Files are written even if no row is read.


def _named(samples: list[Sample], outs: list[Path]) -> Iterator[tuple[str, Sample]]:
    """What an earlier call wrote inside a folder that is searched is passed over."""
    for place, sample in enumerate(samples):
        if not isinstance(sample, str | os.PathLike):
            yield f"#{place}", sample
            continue
        start = Path(sample).resolve() if outs else None
        inside = [it.resolve() for it in outs if start in it.resolve().parents]
        for file in list_images([Path(sample)]):
            if not any(file.resolve().is_relative_to(it) for it in inside):
                yield str(file), file


def _named_texts(
    samples: list[Sample], column: str | None, usual: str | None
) -> Iterator[tuple[str, Sample]]:
    """A string is a text, unless it is the name of a file or folder, or looks like a file's."""
    for place, sample in enumerate(samples):
        is_a_file = isinstance(sample, str) and bool(
            FILE_NAME.fullmatch(sample) or (sample.strip(" ./") and is_there(Path(sample)))
        )
        if is_a_file or isinstance(sample, os.PathLike):
            yield from (
                (it.path, it.text or "")
                for it in unlabelled_texts(Path(str(sample)), column, usual)
            )
        else:
            yield f"#{place}", as_text(sample)


@dataclass(frozen=True)
class _Job:
    model: ModelFile
    limits: Limits
    top_k: int | None
    sort_into: str | Path | None
    heat_maps: str | Path | None

    def rows(self, samples: list[tuple[str, Sample]]) -> list[Prediction]:
        model, squares, rows = self.model, [], []
        read: list[tuple[str, Any]] = []
        for name, sample in samples:
            if model.is_text:
                read.append((name, None))
                squares.append(np.array(sample, object))
                continue
            try:
                picture = picture_of(sample, model.decoding)
            except UnreadableImage as error:
                if not isinstance(sample, Path):
                    raise
                say(f"Skipped {name}: {error.reason}")
            else:
                read.append((name, picture if self.heat_maps else None))
                squares.append(to_square(picture, model.side))
        if not read:
            return []
        found = model.one_by_one(np.stack(squares))
        for (name, kept), square, (own, chosen, confidence, score) in zip(
            read, squares, found, strict=True
        ):
            reason = self.limits.reason(confidence, score)
            shown = _likeliest(own, self.top_k) if self.top_k else chosen
            for guess, chance in [(model.classes[at], own[at]) for at in shown] or [
                ("", confidence)
            ]:
                rows.append(Prediction(name, "" if reason else guess, float(chance)))
                rows[-1].guess, rows[-1].reason = guess, reason
            if self.sort_into:
                for number in [UNSURE] if reason else chosen or [UNTAGGED]:
                    copy_into(Path(self.sort_into, self._folders[number]), Path(name))
            if self.heat_maps and kept:
                for number in chosen or [int(own.argmax())]:
                    drawn = with_heat(kept, heat_of(model, square, number))
                    file = f"{Path(name).stem}.{self._folders[number]}.jpg"
                    put(Path(self.heat_maps), file, drawn.save)
        return rows

    @cached_property
    def _folders(self) -> list[str]:
        return class_folders([*self.model.classes, NO_TAG, "unsure"])


def _likeliest(chances: np.ndarray, count: int) -> np.ndarray:
    """Sorting thousands of classes takes as long as a small model does."""
    return (
        chances.argmax(0, keepdims=True) if count == 1 else (-chances).argsort(stable=True)[:count]
    )
