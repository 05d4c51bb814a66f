"""Figures against model-labelled images are agreement with the teacher, and never accuracy."""

from collections.abc import Mapping
from typing import Any

from tutelage.runs.summary import Summary

TEACHER_FACTS = ("name", "image_size", "parameters", "bytes", "latency_ms")


def as_agreement(summary: Summary) -> Summary:
    teacher: Any = {key: it for key, it in summary["teacher"].items() if key in TEACHER_FACTS}
    summary = summary | {
        "teacher": teacher | {"accuracy": None, "out_of_fold_accuracy": None},
        "student": agreement_figures(summary["student"]),
        "history": [_renamed(row) for row in summary["history"]],
    }
    if "confidence" in summary:
        rows = [_renamed(row) for row in summary["confidence"]["thresholds"]]
        summary["confidence"] = summary["confidence"] | {"thresholds": rows}
    return summary


def agreement_figures(figures: Mapping[str, Any]) -> Any:
    return _renamed(figures) | {"accuracy": None}


def measure_of(summary: Summary) -> str:
    return "agreement" if "agreement" in summary["student"] else "accuracy"


def _renamed(figures: Mapping[str, Any]) -> Any:
    return {key.replace("accuracy", "agreement"): value for key, value in figures.items()}
