"""A comparison's table and verdicts, the same in the terminal and on the page."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from tutelage.pages.numbers import duration
from tutelage.runs.summary import Arm, Comparison


def arm_header(comparison: Comparison) -> list[str]:
    against = f"against {comparison['reference']}"
    measure = comparison.get("measure", "accuracy").replace("_", " ")
    held_out = f"{comparison['held_out']} {measure}, %"
    return ["arm", held_out, against, "95% interval", "train accuracy, %", "time"]


def arm_rows(comparison: Comparison) -> list[list[str]]:
    return [_arm_cells(name, arm) for name, arm in comparison["arms"].items()]


def _arm_cells(name: str, arm: Arm) -> list[str]:
    spread = "" if arm["spread"] is None else f" ± {100 * arm['spread']:.2f}"
    difference = arm.get("difference")
    return [
        name,
        f"{100 * arm['mean']:.2f}{spread}",
        f"{100 * difference['mean']:+.2f}" if difference else "",
        " to ".join(f"{100 * end:+.2f}" for end in (difference and difference["interval"]) or ()),
        f"{100 * fmean(curve[-1] for curve in arm['curves']['train_accuracy']):.2f}",
        duration(arm["train_seconds"]) + (" + teacher" if arm["uses_teacher"] else ""),
    ]


def verdicts(comparison: Comparison) -> list[str]:
    if len(comparison["seeds"]) < 2:
        return [
            "One seed gives no verdict. Run the same command with --seeds 3 or more.",
            *_about_its_labels(comparison),
        ]
    reference, lines = comparison["reference"], []
    steps = comparison["arms"][reference]["steps"]
    for name, arm in comparison["arms"].items():
        if name == reference:
            continue
        verdict, needed = arm["difference"]["verdict"], arm["difference"]["seeds_needed"]
        if verdict in ("better", "worse"):
            line = f"{name} is {verdict} than {reference}."
        else:
            seeds = f"About {needed}" if needed else "Not even 1,000"
            line = f"{name} is {verdict} from {reference}. {seeds} seeds would settle this gap."
        if arm["steps"] != steps:
            line += f" It took {arm['steps']:,} steps, not {steps:,}."
        theirs = comparison["arms"][reference]["settings"]
        own = changed_settings(comparison, name).items()
        if changes := [f"{key} ({value}, not {theirs.get(key)})" for key, value in own]:
            line += f" They differ in {', '.join(changes)}."
        lines.append(line)
    return [*lines, *_about_its_labels(comparison)]


def _about_its_labels(comparison: Comparison) -> Iterator[str]:
    if suspects := comparison.get("measured_suspects"):
        yield (
            f"{suspects:,} of the {comparison['measured']:,} held-out labels look wrong, which "
            "lowers every accuracy and narrows the gaps. `tutelage score` lets you correct them."
        )


def changed_settings(comparison: Comparison, arm: str) -> dict[str, Any]:
    own, reference = (comparison["arms"][it]["settings"] for it in (arm, comparison["reference"]))
    return {key: value for key, value in own.items() if reference.get(key) != value}


def teacher_time(comparison: Comparison) -> str:
    if comparison["teacher"]["accuracy"] is None:
        return "There was no teacher."
    spent = duration(comparison["seconds"]["teacher"])
    return f"The teacher takes {spent} with an empty cache, once for all runs."
