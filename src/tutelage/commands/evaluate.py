"""evaluate: the shipped model on any labelled images."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tutelage._nouns import speaks_of_texts, with_its_own_nouns
from tutelage._runtime.ranks import World
from tutelage.data.catalogue import without_others
from tutelage.data.entry import are_texts
from tutelage.data.sources import read_source
from tutelage.data.tags import with_tags
from tutelage.errors import UserError
from tutelage.export.limits import Limits
from tutelage.export.model_file import ModelFile
from tutelage.pipeline.corrections import as_the_run_was_corrected
from tutelage.pipeline.evaluation import (
    Tried,
    evaluate_against,
    evaluate_images,
    evaluate_tags,
    in_the_models_classes,
)
from tutelage.pipeline.open_model import open_model
from tutelage.pipeline.overlap import find_overlap
from tutelage.runs.folder import Run
from tutelage.runs.summary import USUAL_FRAMES, Evaluation
from tutelage.runs.versus import places_of
from tutelage.samples.others import load_others
from tutelage.samples.sample_set import load_samples


@with_its_own_nouns()
def evaluate(
    run: Run | str | Path,
    data: str | Path,
    *,
    root: str | Path | None = None,
    label_column: str | None = None,
    text_column: str | None = None,
    split: str | None = None,
    against: Run | str | Path | None = None,
    min_confidence: float = 0.0,
    reject_unfamiliar: bool = False,
    unfamiliar_above: float | None = None,
    others: str | Path | None = None,
    frames: int = USUAL_FRAMES,
) -> Evaluation:
    """`run` is a run folder or an exported file. By default, every split of `data` counts.

    `against` is an older model, for a paired verdict. The limits are those of `predict`. They
    change the figures under "declining" alone, which also count the folder of `others`. Up to
    `frames` images are tried with a camera's flaws.
    """
    if frames < 0:
        raise UserError(f"--frames must be at least 0, not {frames}")
    model, place = open_model(run)
    speaks_of_texts.set(model.is_text)
    older = open_model(against) if against else None
    limits = Limits.of(model, min_confidence, reject_unfamiliar, unfamiliar_above)
    read = partial(
        read_source,
        data,
        Path(root) if root else None,
        known_classes=model.classes,
        multi_label=model.is_multi_label or None,
    )
    asked: Any = {"label_column": label_column, "text_column": text_column}
    try:
        source = read(**asked)
    except UserError as error:  # The run may have been told which columns to take.
        usual: Any = {
            key: it or (place.settings.get(key) if place else None) for key, it in asked.items()
        }
        if not error.choices or usual == asked:
            raise
        source = read(**usual)
    if {it.is_text for it, _ in filter(None, [(model, place), older])} != {are_texts(source)}:
        raise UserError(f"{data} is not of the kind of data that each model takes")
    source = with_tags(source, model.classes) if model.is_multi_label else source
    source = without_others(source, others)
    entries, world = [e for e in source if split in (None, e.split)], World(torch.device("cpu"))
    if place and entries:
        entries = as_the_run_was_corrected(place, entries, world)
    if not (entries := [entry for entry in entries if entry.label]):
        raise UserError(f"{data} has no labelled images" + f" in a {split} split" * bool(split))

    has_tags = model.is_multi_label

    def tried_by(model: ModelFile, place: Run | None) -> Tried:
        samples = load_samples(entries, [model.side], world, model.decoding, multi_label=has_tags)
        truth = in_the_models_classes(samples, model.classes)
        if samples.classes and (places_of(samples.classes, model.classes) < 0).all():
            raise UserError(
                f"{model.file} has none of the classes of {data}, such as {entries[0].label!r}"
            )
        return Tried(model, samples, truth, find_overlap(samples, truth, model, place))

    _, samples, _, overlap = tried = tried_by(model, place)
    if others:
        found = load_others(
            others, [model.side], model.decoding, samples.labelled_digests, world, model.is_text, 1
        )
        tried = tried._replace(samples=replace(samples, others=found))
    evaluation = (evaluate_tags if has_tags else evaluate_images)(tried, limits, frames)
    if older:
        evaluation["against"] = evaluate_against(tried, tried_by(*older))
    if place and overlap.is_the_hold_out and place.is_finished and model.file == place.onnx:
        student = place.summary["student"]
        if "estimated_accuracy" in student:
            evaluation["estimated_accuracy"] = student["estimated_accuracy"]
            evaluation["estimated_interval"] = student["estimated_interval"]
    return evaluation
