"""A shipped model's figures on any labelled images."""

from typing import NamedTuple

import numpy as np

from tutelage.errors import UserError
from tutelage.export.limits import Limits
from tutelage.export.model_file import Answers, ModelFile
from tutelage.images.image_set import ImageSet
from tutelage.pipeline.frames import frame_figures
from tutelage.pipeline.overlap import Overlap
from tutelage.runs.confidence import calibration_error
from tutelage.runs.declining import declining_figures
from tutelage.runs.statistics import class_figures, confusions_of, share_interval
from tutelage.runs.summary import Against, Evaluation
from tutelage.runs.versus import places_of, versus

MOST_MISTAKES = 20


def in_the_models_classes(images: ImageSet, classes: list[str]) -> np.ndarray:
    """Each image's label as a place in `classes`, or -1."""
    return np.append(places_of(images.classes, classes), -1)[images.labels]


class Tried(NamedTuple):
    """A model, and some images as it takes them."""

    model: ModelFile
    images: ImageSet
    truth: np.ndarray
    overlap: Overlap


def evaluate_against(new: Tried, old: Tried) -> Against:
    """On all the labelled images. A class that a model lacks counts as its mistake."""
    images, rows = new.images, np.flatnonzero(new.images.labels >= 0)
    if len(old.truth) != len(new.truth):
        raise UserError("one of the two models cannot read some of these images")
    is_right, was_right = (
        it.model.answers(it.images.views[it.model.side], rows).classes == it.truth[rows]
        for it in (new, old)
    )
    is_seen = np.zeros(len(rows), bool)
    for marks in (new.overlap.is_seen, old.overlap.is_seen):
        is_seen |= False if marks is None else marks[rows]
    paths, groups = [images.entries[row].path for row in rows], new.overlap.groups[rows]
    return versus(is_right, was_right, images.labels[rows], images.classes, groups, paths, is_seen)


def evaluate_images(tried: Tried, limits: Limits, frames: int) -> Evaluation:
    """Images of a class that the model lacks count as ones to refuse, as `images.others` do."""
    model, images, truth, overlap = tried
    strangers = _strangers(model, images, np.flatnonzero((truth < 0) & (images.labels >= 0)))
    lacked = np.bincount(images.labels[(truth < 0) & (images.labels >= 0)])
    unknown = {images.classes[at]: int(lacked[at]) for at in np.flatnonzero(lacked)}
    rows, names = np.flatnonzero(truth >= 0), model.classes
    found, truth = model.answers(images.views[model.side], rows), truth[rows]
    is_right, groups = found.classes == truth, overlap.groups[rows]
    figures = class_figures(found.classes, truth, groups, len(names))
    paths = [images.entries[row].path for row in rows]
    seen = np.zeros(len(rows), bool) if overlap.is_seen is None else overlap.is_seen[rows]
    is_mixed, wrong = 0 < seen.sum() < len(seen), np.flatnonzero(~is_right)
    return {
        "accuracy": float(is_right.mean()),
        "interval": share_interval(is_right, groups),
        "count": len(rows),
        "mean_recall": figures["mean_recall"],
        "calibration_error": calibration_error(found.confidence, is_right),
        "classes": {
            name: {
                "count": int(count),
                "precision": precision,
                "recall": recall,
                "recall_interval": interval,
            }
            for name, count, precision, recall, interval in zip(
                names,
                np.bincount(truth, minlength=len(names)),
                figures["precision"],
                figures["recall"],
                figures["recall_intervals"],
                strict=True,
            )
        },
        "confusions": [
            (names[label], names[answer], count)
            for label, answer, count in confusions_of(found.classes, truth)
            if label != answer
        ],
        "mistakes": [
            {
                "path": paths[at],
                "label": names[truth[at]],
                "answer": names[found.classes[at]],
                "confidence": float(found.confidence[at]),
            }
            for at in wrong[np.argsort(-found.confidence[wrong])][:MOST_MISTAKES]
        ],
        "unknown_classes": unknown,
        "trained_on": None
        if overlap.is_seen is None
        else [paths[at] for at in np.flatnonzero(seen)],
        "unseen_accuracy": float(is_right[~seen].mean()) if is_mixed else None,
        "unseen_interval": share_interval(is_right[~seen], groups[~seen]) if is_mixed else None,
        "declining": declining_figures(model, limits, found, truth, groups, strangers),
        "frames": frame_figures(model, images, rows, truth, found.classes, frames)
        if frames
        else None,
    }


def _strangers(model: ModelFile, images: ImageSet, rows: np.ndarray) -> Answers | None:
    sources = [(images.views, rows)] if len(rows) else []
    sources += [(images.others.views, images.others.rows)] if images.others else []
    parts = [model.answers(views[model.side], some) for views, some in sources]
    return Answers(*map(np.concatenate, zip(*parts, strict=True))) if parts else None
