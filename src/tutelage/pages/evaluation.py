"""What `evaluate` prints."""

from collections.abc import Iterator

from tutelage._runtime.progress import some_names
from tutelage.pages import robustness, tag_wording, versus
from tutelage.pages.numbers import percent, with_interval
from tutelage.runs.summary import Evaluation

MOST_CLASSES, MOST_ROWS = 30, 10


def head_lines(found: Evaluation) -> Iterator[str]:
    if "macro_f1" in found:
        yield tag_wording.evaluation_line(found)
    else:
        yield (
            f"Accuracy: {with_interval(found['accuracy'], found['interval'])} on "
            f"{found['count']:,} images. Mean recall: {percent(found['mean_recall'])}."
        )
    if "estimated_accuracy" in found:
        estimate = with_interval(found["estimated_accuracy"], found["estimated_interval"])
        yield (
            f"Some of these labels look wrong, and the figures here count them. On true labels, "
            f"the run estimates {estimate}."
        )
    if seen := found["trained_on"]:
        others = found["unseen_accuracy"]
        rest = f" On the others, accuracy is {with_interval(others, found['unseen_interval'])}."
        yield (
            f"That may be too high: it was trained on {len(seen):,} of them or on near-copies, "
            f"such as {seen[0]}." + rest * (others is not None)
        )
    elif seen is None:
        yield "Without its run's folder and data, it is not known whether it was trained on any."
    if unknown := found["unknown_classes"]:
        names = some_names(list(unknown))
        what = "uses of tags" if "macro_f1" in found else "images of classes"
        yield f"Left out {sum(unknown.values()):,} {what} that the model lacks: {names}."
    if robustness.is_limited(found["declining"]) or (
        "macro_f1" in found and found["declining"]["others"]
    ):
        lines = robustness.declining_lines(found["declining"], list(found["classes"]))
        yield f"With these limits: {' '.join(lines)}"
    if "against" in found:
        yield from versus.versus_lines(found["against"])


def tables(found: Evaluation) -> Iterator[tuple[list[str], list[list[str]]]]:
    if "against" in found and (changes := versus.versus_table(found["against"]))[1]:
        yield changes
    present = {name: own for name, own in found["classes"].items() if own["count"]}
    weakest = sorted(
        present, key=lambda name: present[name].get("f1", present[name]["recall"]) or 0
    )[:MOST_CLASSES]
    by_class = [
        [
            name,
            with_interval(own["recall"], own["recall_interval"]),
            with_interval(own["precision"], own.get("precision_interval")),
            f"{own['count']:,}",
        ]
        for name, own in zip(weakest, map(present.__getitem__, weakest), strict=True)
    ]
    yield ["class, weakest first", "recall", "precision", "images"], by_class
    if mistakes := found["mistakes"][:MOST_ROWS]:
        if pairs := found["confusions"][:MOST_ROWS]:
            yield ["labelled", "model says", "images"], [[a, b, f"{n:,}"] for a, b, n in pairs]
        worst = [
            [
                repr(m["text"][:100]) if "text" in m else m["path"],
                m["label"],
                m["answer"],
                f"{m['confidence']:.2f}",
            ]
            for m in mistakes
        ]
        yield ["most confident mistakes", "labelled", "model says", "confidence"], worst
    if found["frames"]:
        yield robustness.frames_table(found["frames"])
    declining = found["declining"]
    if declining["limits"] and (robustness.is_limited(declining) or declining["others"]):
        yield robustness.limits_table(declining)
