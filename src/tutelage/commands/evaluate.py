"""evaluate: the shipped model on any labelled images."""

from pathlib import Path

import numpy as np
import torch

from tutelage._runtime.ranks import World
from tutelage.commands.predict import open_model
from tutelage.commands.run_images import trained_digests
from tutelage.data.classes import plain_label
from tutelage.data.sources import read_source
from tutelage.errors import UserError
from tutelage.images.image_set import load_images
from tutelage.images.look_alikes.grouping import group_images
from tutelage.runs.confidence import calibration_error
from tutelage.runs.folder import Run
from tutelage.runs.statistics import confusions_of, figures_of
from tutelage.runs.summary import Evaluation

MOST_MISTAKES = 20


def evaluate(
    run: Run | str | Path,
    data: str | Path,
    *,
    root: str | Path | None = None,
    label_column: str | None = None,
    split: str | None = None,
) -> Evaluation:
    """`run` is a run folder or an exported ONNX file. By default, every split of `data` counts."""
    model, place = open_model(run)
    source = read_source(
        data, Path(root) if root else None, label_column=label_column, known_classes=model.classes
    )
    if not (entries := [e for e in source if e.label and split in (None, e.split)]):
        raise UserError(f"{data} has no labelled images" + f" in a {split} split" * bool(split))
    images = load_images(entries, [model.side], World(torch.device("cpu")), model.decoding)
    number = {plain_label(name): at for at, name in enumerate(model.classes)}
    ours = np.array([number.get(plain_label(name), -1) for name in images.classes] + [-1])
    truth = ours[images.labels]
    lacked = np.bincount(images.labels[(truth < 0) & (images.labels >= 0)])
    unknown = {images.classes[at]: int(lacked[at]) for at in np.flatnonzero(lacked)}
    if not len(rows := np.flatnonzero(truth >= 0)):
        raise UserError(
            f"the model has none of the classes of {data}, such as {entries[0].label!r}"
        )

    found, truth, names = model.answers(images.views[model.side], rows), truth[rows], model.classes
    is_right = found.classes == truth
    figures = figures_of(
        found.classes, truth, group_images(images, None).look_alikes[rows], len(names)
    )
    paths = [images.entries[row].path for row in rows]
    digests = trained_digests(place, model) if place else None
    seen = np.array([images.digests[row] in (digests or ()) for row in rows])
    wrong = np.flatnonzero(~is_right)
    return {
        "accuracy": float(is_right.mean()),
        "interval": figures["interval"],
        "count": len(rows),
        "mean_recall": figures["mean_recall"],
        "calibration_error": calibration_error(found.confidence, is_right),
        "classes": {
            name: {"count": int(count), "precision": precision, "recall": recall}
            for name, count, precision, recall in zip(
                names,
                np.bincount(truth, minlength=len(names)),
                figures["precision"],
                figures["recall"],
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
        "trained_on": None if digests is None else [paths[at] for at in np.flatnonzero(seen)],
        "unseen_accuracy": float(is_right[~seen].mean()) if 0 < seen.sum() < len(seen) else None,
    }
