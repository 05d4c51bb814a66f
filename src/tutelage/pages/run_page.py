"""A run's report.html."""

from collections.abc import Sequence
from typing import Any

from tutelage.pages import plots, wording
from tutelage.pages.commands import command_for
from tutelage.pages.next_step import next_step
from tutelage.pages.templating import without_folders, write_page
from tutelage.runs.agreement import measure_of
from tutelage.runs.folder import Run
from tutelage.runs.summary import Summary

MOST_ROWS = 1000
MOST_FILES = 200
MOST_CONFUSIONS = 15
LARGEST_MATRIX = 20


def write_report(run: Run) -> None:
    summary, gallery = run.summary, run.gallery
    history, measure = summary["history"], measure_of(summary)
    is_text = summary["modality"] == "text"
    plotted = "mean_average_precision" if summary["multi_label"] else measure
    teacher: Any = summary["teacher"] if wording.has_a_teacher(summary) else {}
    accuracies = {
        name: [row[key] for row in history]
        for name, key in (("training", f"train_{plotted}"), ("validation", f"val_{plotted}"))
        if all(key in row for row in history)
    }

    write_page(
        run.report,
        "run.html",
        is_text=is_text,
        summary=summary,
        measure=measure,
        gallery=gallery,
        name=run.path.resolve().name,
        step=next_step(summary, run.path),
        commands=_commands(run, is_text),
        settings=without_folders(run.settings),
        learning=[
            accuracies
            and plots.curves(accuracies, plotted.replace("_", " "), teacher.get(plotted)),
            plots.curves({"loss": [row["loss"] for row in history]}, "training loss"),
        ],
        changes=_changes(summary, run.settings["loss"]),
        weakest_first=_weakest_first(summary["student"].get("f1", summary["student"]["recall"]))[
            :MOST_ROWS
        ],
        mistakes=[row for row in summary["confusions"] if row[0] != row[1]][:MOST_CONFUSIONS],
        matrix=_matrix(summary),
        skipped=gallery["skipped"][:MOST_FILES],
        copies=gallery["copies"][:MOST_FILES],
        duplicates=gallery["duplicates"][:MOST_FILES],
    )


def _commands(run: Run, is_text: bool) -> list[tuple[str, str]]:
    words = "Make the next version, after adding photos or correcting labels:"
    update = words, command_for("distill", "--from", run.path)
    if is_text:
        return [("Label a table of texts:", command_for("predict", run.path, "NEW.csv")), update]
    sort = command_for("predict", run.path, "NEW_PHOTOS", "--sort-into", "sorted")
    export = command_for("export", run.path, "--format", "litert", "--int8")
    return [
        ("Sort new photos into folders:", sort),
        ("Make a file for Android or a Raspberry Pi:", export),
        update,
    ]


def _changes(summary: Summary, loss: str) -> dict[str, bytes]:
    """A plot of each thing that moved over the run, and of nothing that stood still."""
    trace = summary["curriculum"]
    series: dict[str, Sequence[float]] = {
        "image side in pixels": trace["image_side"],
        "share of the data in the pool": trace["pool"],
        "temperature": [] if loss in ("labels", "dist") else trace["temperature"],
        "weight of the teacher's features": trace["feature_weight"],
    }
    return {
        name: plots.schedule(values, name, is_share=name.startswith("share"))
        for name, values in series.items()
        if len(set(values)) > 1
    }


def _weakest_first(recall: list[float | None]) -> list[int]:
    return sorted(range(len(recall)), key=lambda at: (recall[at] is None, recall[at]))


def _matrix(summary: Summary) -> list[list[int]]:
    classes = range(len(summary["classes"]))
    if len(classes) > LARGEST_MATRIX or summary["multi_label"]:
        return []
    counts = {(true, answer): count for true, answer, count in summary["confusions"]}
    return [[counts.get((true, answer), 0) for answer in classes] for true in classes]
