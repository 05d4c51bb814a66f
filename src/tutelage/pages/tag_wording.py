"""Words and tables for a model that gives several labels an image."""

from collections.abc import Iterator

from tutelage.pages.numbers import percent, with_interval
from tutelage.runs.summary import Evaluation, Summary


def headline(summary: Summary) -> str:
    student, count = summary["student"], summary["measured"]
    which = "that it was not trained on"
    if "agreement" in student:
        which = "that a larger model labelled"
    return f"Your model's tags score {percent(student['macro_f1'])} on {count:,} images {which}."


def caveats(summary: Summary) -> Iterator[str]:
    student = summary["student"]
    if "estimated_macro_f1" in student:
        yield (
            f"About {summary['missing_held_out_tags']:.0%} of the held-out images' tags look "
            "missing, so right answers count as wrong. By the true tags, the student's macro F1 "
            f"is an estimated {percent(student['estimated_macro_f1'])}. To make the figure exact, "
            "answer the first questions of `tutelage review`, and train the next version with "
            "--from."
        )
    if not summary["counts"]["val"]:
        yield "With no validation images, the tags are not calibrated, and every threshold is 0.5."


def evaluation_line(found: Evaluation) -> str:
    return (
        f"Macro F1: {with_interval(found['macro_f1'], found['macro_f1_interval'])} on "
        f"{found['count']:,} images. Mean average precision: "
        f"{percent(found['mean_average_precision'])}. Accuracy, with every tag right: "
        f"{percent(found['accuracy'])}."
    )
