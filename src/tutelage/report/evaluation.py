"""What `evaluate` prints."""

from collections.abc import Iterator

from tutelage._runtime.progress import some_names
from tutelage.report.wording import percent
from tutelage.runs.summary import Evaluation

MOST_CLASSES, MOST_ROWS = 30, 10


def head_lines(found: Evaluation) -> Iterator[str]:
    low, high = map(percent, found["interval"])
    yield (
        f"Accuracy: {percent(found['accuracy'])} ({low} to {high}) on {found['count']:,} images. "
        f"Mean recall: {percent(found['mean_recall'])}."
    )
    if seen := found["trained_on"]:
        others = found["unseen_accuracy"]
        rest = "" if others is None else f" On the others, accuracy is {percent(others)}."
        yield f"That is too high: it was trained on {len(seen):,} of them, such as {seen[0]}.{rest}"
    elif seen is None:
        yield "Without its run's folder and data, it is not known whether it was trained on any."
    if unknown := found["unknown_classes"]:
        names = some_names(list(unknown))
        yield f"Left out {sum(unknown.values()):,} images of classes that the model lacks: {names}."


def tables(found: Evaluation) -> Iterator[tuple[list[str], list[list[str]]]]:
    present = {name: own for name, own in found["classes"].items() if own["count"]}
    weakest = sorted(present, key=lambda name: present[name]["recall"] or 0)[:MOST_CLASSES]
    by_class = [
        [name, percent(own["recall"]), percent(own["precision"]), f"{own['count']:,}"]
        for name, own in zip(weakest, map(present.__getitem__, weakest), strict=True)
    ]
    yield ["class, weakest first", "recall", "precision", "images"], by_class
    if mistakes := found["mistakes"][:MOST_ROWS]:
        confusions = [[a, b, f"{count:,}"] for a, b, count in found["confusions"][:MOST_ROWS]]
        yield ["labelled", "model says", "images"], confusions
        worst = [[m["path"], m["label"], m["answer"], f"{m['confidence']:.2f}"] for m in mistakes]
        yield ["most confident mistakes", "labelled", "model says", "confidence"], worst
