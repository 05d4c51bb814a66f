"""Words and tables for poor frames and for declined images, in the terminal and on the page."""

from collections.abc import Iterator, Sequence

from tutelage.pages.numbers import percent, with_interval
from tutelage.runs.summary import Declining, Frames

Table = tuple[list[str], list[list[str]]]

FLAWS = {
    "blur": "when blurred",
    "dimness": "in a third of the light",
    "noise": "with noise",
    "compression": "as a poor JPEG",
    "tilt": "when tilted by 20 degrees",
    "distance": "at about half the size",
    "resizing": "with OpenCV's usual resizing",
}
NOTABLE_LOSS = 0.1


def frames_table(frames: Frames) -> Table:
    rows = [["as they are", percent(frames["clean"]), ""]]
    for name, words in FLAWS.items():
        flaw = frames["flaws"][name]
        change, (low, high) = flaw["right"] - frames["clean"], flaw["change_interval"]
        points = f"{100 * change:+.0f} ({100 * low:+.0f} to {100 * high:+.0f})"
        rows.append([words, percent(flaw["right"]), points])
    return [f"{frames['count']:,} of the images", "right", "change in points"], rows


def frames_caveat(frames: Frames, is_trained_for: bool) -> Iterator[str]:
    """Only for a loss that is both large and beyond luck."""
    losses = {
        name: loss
        for name, it in frames["flaws"].items()
        if (loss := frames["clean"] - it["right"]) >= NOTABLE_LOSS and it["change_interval"][1] < 0
    }
    worst = sorted(losses, key=lambda name: -losses[name])
    if worst:
        each = ", ".join(f"{100 * losses[name]:.0f} {FLAWS[name]}" for name in worst)
        line = f"On poor frames, it loses points of accuracy: {each}."
        if not is_trained_for and worst != ["resizing"]:
            line += " If yours can be like that, train with --augment camera."
        if "resizing" in worst:
            line += " In your app, resize with smoothing, such as OpenCV's INTER_AREA."
        yield line


def is_limited(found: Declining) -> bool:
    return bool(found["min_confidence"] or found["unfamiliar_above"])


def declining_lines(found: Declining, classes: Sequence[str]) -> Iterator[str]:
    line = f"It answers {with_interval(found['kept'], found['kept_interval'])} of these images"
    if found["right"] is not None:
        line += f", and {percent(found['right'])} of those answers are right"
    yield line + "."
    shares = zip(found["kept_by_class"], classes, strict=True)
    least, name = min(((it, name) for it, name in shares if it is not None), default=(1, ""))
    if least < 1:
        yield f"The class that it answers least is {name!r}, with {percent(least)}."
    line = f"It refuses {found['flat_refused']:.0%} of flat frames"
    if found["others_refused"] is not None:
        line += (
            f", and {percent(found['others_refused'])} of {found['others']:,} images of no class"
        )
    yield line + "."


def limits_table(found: Declining) -> Table:
    least = f", with --min-confidence {found['min_confidence']:g}" * bool(found["min_confidence"])
    header = [f"--unfamiliar-above{least}", "answered", "right of those", "flat frames refused"]
    header += ["others refused"] * bool(found["others"])
    keys = ("kept", "right", "flat_refused", "others_refused")[: len(header) - 1]
    return header, [
        [f"{row['unfamiliar_above']:g}", *(percent(row[key]) for key in keys)]  # type: ignore[literal-required]
        for row in found["limits"]
    ]
