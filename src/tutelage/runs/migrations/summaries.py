"""Fills in the keys that earlier summaries and galleries lack. It writes nothing."""

from statistics import fmean
from typing import Any

import numpy as np

from tutelage.runs.statistics import accuracy_interval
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
    sizes = stored["class_counts"]["held_out"]
    if "recall_intervals" not in stored["student"]:
        stored["student"]["recall_intervals"] = [
            accuracy_interval(share, size) if size else None
            for share, size in zip(stored["student"]["recall"], sizes, strict=True)
        ]
    for row in stored.get("confidence", {}).get("thresholds", ()):
        count = row.setdefault("count", round(row["answered"] * sum(sizes)))
        row.setdefault(
            "interval", accuracy_interval(row.get("agreement", row.get("accuracy")), count)
        )
    stored["counts"] = {"unused": 0, "conflicts": 0} | stored["counts"]
    later: Any = {"conflicts": {}, "deep_range": None, "copies": {}, "measured_on_copies": []}
    later |= {"measured": sum(sizes), "multi_label": False, "modality": "image"}
    return later | {"wrong_held_out_labels": 0, "disputed_held_out_labels": 0} | stored


def whole_gallery(stored: Any, summary: Summary) -> Gallery:
    stored = {"copies": [], "refused": []} | stored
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
