"""A run's figures as text, the same in the terminal and on the page."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

from tutelage._runtime.progress import some_names
from tutelage.pages import tag_wording
from tutelage.pages.numbers import latency, percent, size, with_interval
from tutelage.pages.robustness import frames_caveat
from tutelage.runs.summary import Counts, ModelFigures, Summary

UNEQUAL = 1.5
"""The commonest class's size, as a multiple of the rarest's."""
FEWEST_GROUPS = 10
FEWEST_TO_MISS = 3
"""A class with fewer held-out images may be missed by luck."""
NEAR_GUESSING = 0.05
FAR_BELOW_TEACHER = 0.1


def share_right(figures: Mapping[str, Any]) -> float | None:
    return figures.get("agreement", figures.get("accuracy"))


def main_figure(figures: Mapping[str, Any]) -> float | None:
    return figures.get("macro_f1", share_right(figures))


def model_header(summary: Summary, models: Mapping[str, ModelFigures]) -> list[str]:
    student = models.get("student", {})
    measure = f"{summary['held_out']} {'macro F1' if summary['multi_label'] else 'accuracy'}"
    if "agreement" in summary["student"]:
        measure = "agreement with the teacher" + ", as macro F1" * summary["multi_label"]
    more = ["estimated, on true labels"] * ("estimated_accuracy" in student)
    more += ["mean average precision"] * ("mean_average_precision" in student)
    return ["", measure, *more, "size", "latency"]


def model_cells(model: ModelFigures) -> list[str]:
    cells = [
        with_interval(main_figure(model), model.get("macro_f1_interval", model.get("interval")))
    ]
    if "mean_average_precision" in model:
        cells.append(percent(model["mean_average_precision"]))
    if "estimated_accuracy" in model:
        cells.append(with_interval(model["estimated_accuracy"], model["estimated_interval"]))
    return [*cells, size(model["bytes"]), latency(model["latency_ms"])]


def uses_in_words(counts: Counts) -> str:
    """The numbers add up to the readable images."""
    several = f" ({counts['conflicts']:,} of them with conflicting labels)" * bool(
        counts["conflicts"]
    )
    uses = {
        f"train{several}": counts["train"],
        "unlabeled": counts["unlabeled"],
        "val": counts["val"],
        "test": counts["test"],
        "left out as identical to a held-out image": counts["duplicates"],
        "unlabeled and held out, so not used": counts["unused"],
    }
    return ", ".join(f"{count:,} {use}" for use, count in uses.items() if count)


def _best_guess(model: ModelFigures) -> float | None:
    return model.get("estimated_accuracy", main_figure(model))


def has_a_teacher(summary: Summary) -> bool:
    """With no close look, the figures under `teacher` are the untrained student's."""
    teacher = summary["teacher"]
    is_a_glance = "glance_model" in teacher and not teacher["close_looks"]
    return teacher["accuracy"] is not None and not is_a_glance


def headline(summary: Summary) -> str:
    student, count = summary["student"], summary["measured"]
    if summary["multi_label"]:
        return tag_wording.headline(summary)
    if "agreement" in student:
        share = percent(student["agreement"])
        return f"Your model agrees with a larger one on {share} of {count:,} model-labelled images."
    share = percent(_best_guess(student))
    text = f"Your model is right on {share} of {count:,} images that it was not trained on."
    if "estimated_accuracy" in student:
        return f"{text} That is an estimate, since some of their labels look wrong."
    return text


def beside_the_teacher(summary: Summary) -> str:
    teacher, student = summary["teacher"], summary["student"]
    if not teacher.get("bytes"):
        return ""
    gains = [_times(teacher["bytes"] / student["bytes"], "smaller", "larger")]
    if teacher["latency_ms"] and student["latency_ms"]:
        gains.append(_times(teacher["latency_ms"] / student["latency_ms"], "faster", "slower"))
    return f"The student is {' and '.join(gains)}."


def _saw_only_some(summary: Summary) -> bool:
    teacher, counts = summary["teacher"], summary["counts"]
    images = counts["train"] + counts["unlabeled"] + counts["val"] + counts["test"]
    return "glance_model" in teacher and teacher["close_looks"] < images


def who_looked(summary: Summary) -> str:
    teacher = summary["teacher"]
    if "glance_size" in teacher and "glance_model" not in teacher:
        return (
            f"The teacher glanced at every image at {teacher['glance_size']} px, "
            f"and looked closely at {teacher['close_looks']:,}."
        )
    if not _saw_only_some(summary):
        return ""
    if not has_a_teacher(summary):
        return "The labels were reviewed by the untrained student alone, which is quicker."
    return (
        "An untrained student glanced at every image, and the teacher looked closely at "
        f"{teacher['close_looks']:,}. The teacher's figures use the glance for the others. "
        "For its own figures, which take longer, give --glance-size 0."
    )


def caveats(summary: Summary) -> list[str]:
    """What a reader needs beside the headline, so as not to be misled by it."""
    teacher, student, classes = summary["teacher"], summary["student"], summary["classes"]
    if "agreement" in student:
        return ["Both may be wrong together. For a true figure, give labelled images as --test."]
    sizes, lines = summary["class_counts"]["held_out"], list(_about_the_measure(summary))
    share, count = by_guessing(summary), summary["measured"]
    if summary["multi_label"]:
        lines += tag_wording.caveats(summary)
    elif max(sizes) - 1 >= UNEQUAL * min(filter(None, sizes)) or not all(sizes):
        lines.append(
            f"The classes are unequal. The student's mean recall is {student['mean_recall']:.1%}, "
            "which counts each class the same. "
            f"Always answering {classes[sizes.index(max(sizes))]!r} would score {percent(share)}."
        )
    if unmeasured := [name for name, size in zip(classes, sizes, strict=True) if not size]:
        lines.append(f"Not measured, for want of a held-out image: {some_names(unmeasured)}.")
    if missed := [
        name
        for name, recall, size in zip(classes, student["recall"], sizes, strict=True)
        if size >= FEWEST_TO_MISS and not recall
    ]:
        lines.append(
            f"The student finds no held-out image of {some_names(missed)}. Add such images"
            + (
                ", or train for longer."
                if summary["multi_label"] or summary["curriculum"].get("balance") == 1
                else ", train for longer, or favour rare classes with --balance 1."
            )
        )
    if (groups := summary["held_out_groups"]) < 0.9 * count:
        lines.append(
            f"The {count:,} held-out images form {groups:,} groups of look-alikes, "
            "and the intervals allow for that."
            + " So few say little: give more varied images as --test."
            * (groups < FEWEST_GROUPS)
        )
    if (unseen := teacher.get("unseen_accuracy")) is not None:
        lines.append(has_seen_the_data(unseen))
    if "frames" in summary:
        lines += frames_caveat(summary["frames"], summary["curriculum"].get("augment") == "camera")
    return lines + _way_up(summary, share)


def by_guessing(summary: Summary) -> float:
    """What the best constant answer scores: the commonest class, or every tag."""
    sizes, count = summary["class_counts"]["held_out"], summary["measured"]
    if summary["multi_label"]:
        return fmean([2 * size / (size + count) for size in sizes if size] or [0])
    return max(sizes) / count


def _about_the_measure(summary: Summary) -> Iterator[str]:
    student, counts = summary["student"], summary["counts"]
    count = summary["measured"]
    if "estimated_accuracy" in student:
        estimate = with_interval(student["estimated_accuracy"], student["estimated_interval"])
        wrong = summary["wrong_held_out_labels"]
        doubt = f"About {wrong:,} of the {count:,} held-out labels look wrong."
        if disputed := summary["disputed_held_out_labels"]:
            doubt = (
                f"The teacher disputes {disputed:,} of the {count:,} held-out labels. They are "
                "wrong, or they mark a difference that it cannot see. The estimate spans both "
                "cases, and the other figures go by the labels as given."
            )
        yield (
            f"{doubt} By the labels as given, the student scores {percent(student['accuracy'])}; "
            f"by the true ones, an estimated {estimate}. To make the figure exact, answer the "
            "first questions of `tutelage review`, and train the next version with --from."
        )
    if summary["held_out"] == "val" and counts["test"]:
        yield (
            f"Most of the {counts['test']:,} test images have a near-copy in training, so the "
            "figures are for the validation images."
        )
    if "accuracy_with_copies" in student:
        whole = counts["test"] if summary["held_out"] == "test" else counts["val"]
        others = with_interval(student["accuracy_with_copies"], student["interval_with_copies"])
        yield (
            f"The figures leave out {whole - count:,} of the {whole:,} held-out images, which have "
            f"a near-copy in training. With those, the student's accuracy is {others}."
        )
    if names := summary["measured_on_copies"]:
        yield (
            f"Every held-out image of {some_names(names)} is nearly the same as a training image. "
            "So the figures cannot show how the student does on other things, places or cameras."
        )


def _way_up(summary: Summary, commonest_share: float) -> list[str]:
    found = shortfall(summary, commonest_share)
    return (
        [f"{found[0]} Next, {found[1]}{': ' * bool(found[2])}{' '.join(found[2])}."]
        if found
        else []
    )


def shortfall(summary: Summary, commonest_share: float) -> tuple[str, str, list[str]] | None:
    """If the student is poor: how, what to do, and the options for that."""
    ours = _best_guess(summary["student"]) or 0
    theirs = _best_guess(summary["teacher"]) if has_a_teacher(summary) else None
    longer = "train it for longer", ["--epochs", str(3 * len(summary["history"]))]
    if theirs is not None and theirs - ours > FAR_BELOW_TEACHER:
        return "The student is far below its teacher.", *longer
    if ours - commonest_share >= NEAR_GUESSING:
        return None
    step: tuple[str, list[str]] = "add images of the weakest classes", []
    if theirs is None and "glance_model" in summary["teacher"]:
        step = "raise the effort", ["--effort", "medium"]
    elif theirs is None:
        step = "leave out --teacher none", []
    elif theirs - commonest_share >= NEAR_GUESSING:
        step = longer
    return "The student does little better than always giving one answer.", *step


def has_seen_the_data(unseen_accuracy: float) -> str:
    return (
        f"The teacher is only about {unseen_accuracy:.0%} right outside the training images. "
        "Either the others are unlike them, or it was trained on them and may have learnt their "
        "wrong labels too. So it is trusted less."
    )


def _times(ratio: float, above: str, below: str) -> str:
    factor, word = (ratio, above) if ratio >= 1 else (1 / ratio, below)
    return f"{factor:,.{0 if factor >= 10 else 1}f} times {word}"


def stage_in_words(stage: Mapping[str, Any]) -> str:
    if not stage["steps"]:
        return "the last layer alone, fitted directly"
    learning = f" with the first {stage['frozen']:.0%} of the network frozen" * bool(
        stage["frozen"]
    )
    return f"{stage['steps']:,} steps at {stage['image_side']} px{learning}"
