"""Words and a table for a model beside an older one."""

from collections.abc import Iterator

from tutelage._runtime.progress import some_names
from tutelage.pages.numbers import percent
from tutelage.runs.summary import Against, Paired

MOST_CLASSES = 30


def _verdict(found: Paired) -> str:
    than = "from" if found["verdict"] == "not distinguishable" else "than"
    low, high = (100 * end for end in found["interval"])
    figures, what = f"{percent(found['accuracy'])} against {percent(found['old_accuracy'])}", ""
    if "macro_f1" in found:
        figures = (
            f"a macro F1 of {percent(found['macro_f1'])} against {percent(found['old_macro_f1'])}"
        )
        what = " of their tags"
    return (
        f"{found['verdict']} {than} the old one: {figures} on the same "
        f"{found['count']:,} images, a change of "
        f"{low:+.1f} to {high:+.1f} points. It fixed {found['fixed']:,} and broke "
        f"{found['broken']:,}{what}."
    )


def versus_lines(found: Against) -> Iterator[str]:
    """The fairest verdict comes first."""
    count = found["trained_on"]
    if unseen := found["unseen"]:
        yield f"Where neither was trained, the new model is {_verdict(unseen)}"
        yield f"With the {count:,} images that either was trained on, it is {_verdict(found)}"
    else:
        yield f"The new model is {_verdict(found)}"
        if count:
            yield "That may mislead, since one of the two was trained on each of the images."
    if added := found.get("added_classes"):
        yield f"New classes: {some_names(added)}."
    if removed := found.get("removed_classes"):
        yield f"Classes that it no longer has: {some_names(removed)}."


def versus_table(found: Against) -> tuple[list[str], list[list[str]]]:
    """The classes that changed, with the most harmed first."""
    changed = {name: it for name, it in found["classes"].items() if it["fixed"] or it["broken"]}
    names = sorted(changed, key=lambda name: changed[name]["fixed"] - changed[name]["broken"])
    return ["class", "broken", "fixed", "images"], [
        [name, *(f"{changed[name][key]:,}" for key in ("broken", "fixed", "count"))]
        for name in names[:MOST_CLASSES]
    ]
