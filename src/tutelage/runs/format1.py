"""Reads folders of format 1 that lack later keys and files. It writes nothing."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from tutelage._runtime.digests import digest
from tutelage.data.splits import Splits
from tutelage.runs.summary import Gallery, Summary


def whole_summary(stored: Any) -> Summary:
    stored.setdefault("held_out_groups", stored["counts"][stored["held_out"]])
    stored["curriculum"] = {"image_side": [], "feature_weight": [], "stages": []} | stored[
        "curriculum"
    ]
    if "precision" not in stored["student"]:
        given, right = np.zeros((2, len(stored["classes"])))
        for label, answer, count in stored["confusions"]:
            given[answer] += count
            right[answer] += count * (label == answer)
        stored["student"]["precision"] = [
            a / b if b else None for a, b in zip(right, given, strict=True)
        ]
    for model in (stored["teacher"], stored["student"]):
        if measured := [share for share in model.get("recall", ()) if share is not None]:
            model.setdefault("mean_recall", fmean(measured))
    return {"conflicts": {}, "deep_range": None} | stored


def whole_gallery(stored: Any, summary: Summary) -> Gallery:
    if (folder := stored.pop("folder", None)) is None:
        return stored
    return (
        stored
        | {"conflicts": [], "mistakes": []}
        | {
            key: [tuple(text.removeprefix(folder) for text in pair) for pair in listed.items()]
            for key, listed in (
                ("skipped", summary["skipped"]),
                ("duplicates", summary["duplicates"]),
            )
        }
    )


def fingerprint(
    digests: Sequence[bytes], classes: list[str], difficulty: np.ndarray, splits: Splits
) -> str:
    """Without a splits file, a run's fingerprint covers its splits, and so proves them."""
    rows = (splits.labels, splits.train, splits.val, splits.test)
    return digest(b"".join(digests), classes, *rows, difficulty).hex()
