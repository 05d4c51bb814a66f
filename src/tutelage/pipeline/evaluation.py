"""A shipped model's figures on any labelled images."""

from typing import Any, NamedTuple

import numpy as np

from tutelage.data.classes import label_text
from tutelage.errors import UserError
from tutelage.export.limits import Limits
from tutelage.export.model_file import Answers, ModelFile, Outputs
from tutelage.pipeline.frames import frame_figures
from tutelage.pipeline.overlap import Overlap
from tutelage.runs.confidence import calibration_error
from tutelage.runs.declining import declining_figures
from tutelage.runs.statistics import class_figures, confusions_of, share_interval
from tutelage.runs.summary import Against, Evaluation
from tutelage.runs.tag_statistics import in_columns, tag_figures
from tutelage.runs.versus import in_other_classes, places_of, versus, with_changed_classes
from tutelage.samples.sample_set import SampleSet
from tutelage.tasks.decision import are_right, count_classes

MOST_MISTAKES = 20
BY_CLASS = {
    "precision": "precision",
    "recall": "recall",
    "recall_intervals": "recall_interval",
    "precision_intervals": "precision_interval",
    "f1": "f1",
    "average_precision": "average_precision",
    "thresholds": "threshold",
}
"""A model's lists of figures, and the key of each class's own."""


def in_the_models_classes(samples: SampleSet, classes: list[str]) -> np.ndarray:
    """Each image's label as a place in `classes`, or -1. Tags go into the same columns."""
    if samples.tags is not None:
        return in_columns(samples.tags, places_of(classes, samples.classes))
    return np.append(places_of(samples.classes, classes), -1)[samples.labels]


class Tried(NamedTuple):
    """A model, and some images as it takes them."""

    model: ModelFile
    samples: SampleSet
    truth: np.ndarray
    overlap: Overlap


def evaluate_against(new: Tried, old: Tried) -> Against:
    """On all the labelled images. A class that a model lacks counts as its mistake."""
    samples, rows = new.samples, np.flatnonzero(new.samples.labels >= 0)
    if len(old.truth) != len(new.truth):
        raise UserError("one of the two models cannot read some of these images")
    labels = samples.targets[rows]

    def answers(model: ModelFile, own: SampleSet) -> np.ndarray:
        found = model.answers(own.views[model.side], rows).classes
        return in_other_classes(found, model.classes, labels, samples.classes)

    is_seen = np.zeros(len(rows), bool)
    for marks in (new.overlap.is_seen, old.overlap.is_seen):
        is_seen |= False if marks is None else marks[rows]
    paths, groups = [samples.entries[row].path for row in rows], new.overlap.groups[rows]
    verdict = versus(
        answers(*new[:2]), answers(*old[:2]), labels, samples.classes, groups, paths, is_seen
    )
    return with_changed_classes(verdict, new.model.classes, old.model.classes)


def evaluate_images(tried: Tried, limits: Limits, frames: int) -> Evaluation:
    """Images of a class that the model lacks count as ones to refuse, as `images.others` do."""
    model, samples, truth, overlap = tried
    strangers = _strangers(model, samples, np.flatnonzero((truth < 0) & (samples.labels >= 0)))
    lacked = np.bincount(samples.labels[(truth < 0) & (samples.labels >= 0)])
    unknown = {samples.classes[at]: int(lacked[at]) for at in np.flatnonzero(lacked)}
    rows, names = np.flatnonzero(truth >= 0), model.classes
    found, truth = model.answers(samples.views[model.side], rows), truth[rows]
    groups = overlap.groups[rows]
    figures = class_figures(found.classes, truth, groups, len(names))
    return _in_common(tried, rows, found, found.confidence, limits, frames, strangers) | {
        "mean_recall": figures["mean_recall"],
        "calibration_error": calibration_error(found.confidence, found.classes == truth),
        "classes": _by_class(names, truth, figures),
        "confusions": [
            (names[label], names[answer], count)
            for label, answer, count in confusions_of(found.classes, truth)
            if label != answer
        ],
        "unknown_classes": unknown,
    }


def evaluate_tags(tried: Tried, limits: Limits, frames: int) -> Evaluation:
    """Tags that the model lacks are left out, and their images count by their other tags."""
    model, samples, truth, overlap = tried
    rows = np.arange(len(truth))
    logits = model.logits(samples.views[model.side], rows)
    found, chances = (
        model.answers_to(Outputs(logits, np.zeros(len(rows)))),
        model.task.chances(logits),
    )
    figures = tag_figures(logits, found.classes, truth, overlap.groups)
    figures["thresholds"] = model.metadata["thresholds"]
    sizes = count_classes(samples.targets, len(samples.classes))
    lacked = np.flatnonzero(places_of(samples.classes, model.classes) < 0)
    # The many tags that are rightly far from likely would hide any error.
    at_stake = (chances > 0.1) | ~(chances > 0.1).any()
    sureness = (np.abs(chances - truth) * (found.classes != truth)).max(1)
    strangers = _strangers(model, samples, rows[:0])
    return _in_common(tried, rows, found, sureness, limits, frames, strangers) | {
        "mean_recall": figures["mean_recall"],
        "macro_f1": figures["macro_f1"],
        "macro_f1_interval": figures["macro_f1_interval"],
        "mean_average_precision": figures["mean_average_precision"],
        "calibration_error": calibration_error(chances[at_stake], truth[at_stake]),
        "classes": _by_class(model.classes, truth, figures),
        "confusions": [],
        "unknown_classes": {samples.classes[at]: int(sizes[at]) for at in lacked},
    }


def _by_class(names: list[str], truth: np.ndarray, figures: Any) -> Any:
    lists = {"count": count_classes(truth, len(names)).tolist()}
    lists |= {key: figures[own] for own, key in BY_CLASS.items() if own in figures}
    return {name: {key: own[at] for key, own in lists.items()} for at, name in enumerate(names)}


def _in_common(
    tried: Tried,
    rows: np.ndarray,
    found: Answers,
    sureness: np.ndarray,
    limits: Limits,
    frames: int,
    strangers: Answers | None,
) -> Any:
    """The figures that go by whole answers. The mistakes with the most `sureness` are listed."""
    model, samples, truth, overlap = tried
    truth, groups = truth[rows], overlap.groups[rows]
    is_right, paths = are_right(found.classes, truth), [samples.entries[row].path for row in rows]
    seen = np.zeros(len(rows), bool) if overlap.is_seen is None else overlap.is_seen[rows]
    is_mixed, wrong = 0 < seen.sum() < len(seen), np.flatnonzero(~is_right)
    return {
        "accuracy": float(is_right.mean()),
        "interval": share_interval(is_right, groups),
        "count": len(rows),
        "modality": "text" if model.is_text else "image",
        "mistakes": [
            {
                "path": paths[at],
                **({"text": samples.entries[rows[at]].text} if model.is_text else {}),
                "label": label_text(truth[at], model.classes),
                "answer": label_text(found.classes[at], model.classes),
                "confidence": float(sureness[at]),
            }
            for at in wrong[np.argsort(-sureness[wrong])][:MOST_MISTAKES]
        ],
        "trained_on": None
        if overlap.is_seen is None
        else [paths[at] for at in np.flatnonzero(seen)],
        "unseen_accuracy": float(is_right[~seen].mean()) if is_mixed else None,
        "unseen_interval": share_interval(is_right[~seen], groups[~seen]) if is_mixed else None,
        "declining": declining_figures(model, limits, found, truth, groups, strangers),
        "frames": frame_figures(model, samples, rows, truth, found.classes, frames)
        if frames and not model.is_text
        else None,
    }


def _strangers(model: ModelFile, samples: SampleSet, rows: np.ndarray) -> Answers | None:
    sources = [(samples.views, rows)] if len(rows) else []
    sources += [(samples.others.views, samples.others.rows)] if samples.others else []
    parts = [model.answers(views[model.side], some) for views, some in sources]
    return Answers(*map(np.concatenate, zip(*parts, strict=True))) if parts else None
