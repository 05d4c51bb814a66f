"""The one thing that a report's reader should do next."""

from pathlib import Path
from typing import NamedTuple

from tutelage.pages import wording
from tutelage.pages.commands import command_for
from tutelage.pages.robustness import frames_caveat
from tutelage.runs.summary import Summary

FEWEST_SUSPECTS, SUSPECT_SHARE = 3, 0.01
WIDE_INTERVAL = 0.2


class Step(NamedTuple):
    words: str
    command: str = ""
    link: str = ""
    link_text: str = ""


def next_step(summary: Summary, run: Path) -> Step:
    """First what makes the figures true, then what raises them, and else shipping."""
    student, counts = summary["student"], summary["counts"]

    def update(*options: str) -> str:
        return command_for("distill", "--from", run, *options)

    def review(words: str) -> Step:
        return Step(words, command_for("review", run), "review.html", "Open the review page")

    if "agreement" in student:
        return review("Label some images yourself, so that the model can be measured.")
    many = max(FEWEST_SUSPECTS, SUSPECT_SHARE * counts["train"])
    if counts["suspects"] >= many or ("estimated_accuracy" in student and counts["suspects"]):
        return review(f"Check the {counts['suspects']:,} labels that look wrong.")
    if found := wording.shortfall(summary, wording.by_guessing(summary)):
        command = update(*found[2]) if found[2] else ""
        words = f"The model does poorly, so {found[1]}."
        return Step(words, command, "#classes", "See the weakest classes")
    low, high = student.get("macro_f1_interval", student["interval"])
    if high - low > WIDE_INTERVAL:
        return Step("Add more images, since so few say little. Then update the model.", update())
    recalls = zip(student["recall_intervals"], student["recall"], summary["classes"], strict=True)
    if weak := [(recall, name) for ends, recall, name in recalls if ends and ends[1] < low]:
        words = f"Add photos of {min(weak)[1]}, its weakest class. Then update the model."
        return Step(words, update(), "#mistakes", "See its mistakes")
    is_trained_for = summary["curriculum"].get("augment") == "camera"
    if "frames" in summary and "--augment" in "".join(
        frames_caveat(summary["frames"], is_trained_for)
    ):
        words = "It does much worse on poor frames. If a camera will feed it, train it for those."
        return Step(
            words, update("--augment", "camera", "--no-warm-start"), "#frames", "See the flaws"
        )
    command = command_for(
        "predict", run, "NEW.csv" if summary["modality"] == "text" else "NEW_PHOTOS"
    )
    return Step(
        "Try it on new photos, and put it into your app.", command, "#use", "How to use the file"
    )
