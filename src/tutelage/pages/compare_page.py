"""A comparison's report.html, and its plots as files."""

from pathlib import Path

import numpy as np

from tutelage._runtime.files import read_json, write_text
from tutelage.pages import plots
from tutelage.pages.templating import without_folders, write_page
from tutelage.recipe.students import takes_texts
from tutelage.runs.summary import Comparison


def write_comparison_report(folder: Path) -> None:
    comparison: Comparison = read_json(folder / "compare.json")
    arms, split = comparison["arms"], comparison["held_out"]
    teacher_seconds = comparison["seconds"]["teacher"]
    measure = comparison.get("measure", "accuracy")
    held_out, words = f"{split}_{measure}", f"{split} {measure.replace('_', ' ')}"
    figures = {
        name: plots.curves({arm: arms[arm]["curves"][key] for arm in arms}, label)
        for name, key, label in (
            ("training", "train_accuracy", "training accuracy"),
            ("held-out", held_out, words),
        )
    }
    figures["time"] = plots.curves(
        {name: arm["curves"][held_out] for name, arm in arms.items()},
        words,
        seconds={
            name: np.mean(arm["curves"]["seconds"], 0) + arm["uses_teacher"] * teacher_seconds
            for name, arm in arms.items()
        },
    )
    if gaps := {name: arm["difference"] for name, arm in arms.items() if "difference" in arm}:
        figures["differences"] = plots.differences(gaps, comparison["reference"])
    for name, svg in figures.items():
        write_text(folder / "plots" / f"{name}.svg", svg.decode())
    write_page(
        folder / "report.html",
        "compare.html",
        comparison=comparison,
        is_text=takes_texts(arms[comparison["reference"]]["settings"]["student"]),
        figures=figures,
        settings=without_folders(arms[comparison["reference"]]["settings"]),
    )
