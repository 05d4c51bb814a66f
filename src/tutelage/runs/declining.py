"""What some limits keep of the images that have a class, and refuse of those that have none."""

import numpy as np

from tutelage.export.limits import Limits
from tutelage.export.model_file import Answers, ModelFile
from tutelage.images.camera import flat_frames
from tutelage.runs.statistics import share_interval
from tutelage.runs.summary import Declining, Kept
from tutelage.tasks.decision import are_right, count_classes

MULTIPLES = (0.7, 0.85, 1, 1.2, 1.5, 2)
"""Of the model's own limit."""


def declining_figures(
    model: ModelFile,
    limits: Limits,
    found: Answers,
    labels: np.ndarray,
    groups: np.ndarray,
    others: Answers | None,
) -> Declining:
    """With a row for each of some other limits of unfamiliarity, to choose from."""
    frames = np.array(["", " "], object) if model.is_text else flat_frames(model.side)
    is_right = are_right(found.classes, labels)
    flat = model.answers(frames, np.arange(len(frames)))

    def refused(limits: Limits, answers: Answers) -> float:
        kept = limits.keep(answers.confidence, answers.unfamiliarity)
        return 1 - float((kept & answers.classes.any(1) if model.is_multi_label else kept).mean())

    def figures(limits: Limits) -> Kept:
        kept = limits.keep(found.confidence, found.unfamiliarity)
        is_limited = np.isfinite(limits.unfamiliar_above)
        return {
            "unfamiliar_above": limits.unfamiliar_above if is_limited else None,
            "kept": float(kept.mean()),
            "kept_interval": share_interval(kept, groups),
            "right": float(is_right[kept].mean()) if kept.any() else None,
            "flat_refused": refused(limits, flat),
            "others_refused": refused(limits, others) if others else None,
        }

    own, kept = model.unfamiliar_above, limits.keep(found.confidence, found.unfamiliarity)
    sizes, counts = (count_classes(it, len(model.classes)) for it in (labels, labels[kept]))
    tried = [round(own * times, 2) if times != 1 else own for times in MULTIPLES] if own else []
    return {
        **figures(limits),
        "min_confidence": limits.min_confidence,
        "others": len(others.classes) if others else 0,
        "kept_by_class": [
            n / size if size else None for n, size in zip(counts, sizes, strict=True)
        ],
        "limits": [figures(limits._replace(unfamiliar_above=limit)) for limit in tried],
    }
