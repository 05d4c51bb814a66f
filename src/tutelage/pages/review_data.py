"""What the review page shows and asks, alike in the offline file and when it is served."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from tutelage.data.classes import Labelling
from tutelage.data.corrections import Corrections, Record, as_records
from tutelage.data.entry import Entry

TYPICAL_IMAGES = 4
MOST_CHARACTERS = 3000
"""More than a model reads."""


class Row(NamedTuple):
    """One line of a scores file."""

    content: str
    name: str
    split: str
    label: str
    suggested: str
    suspicion: float
    is_suspect: bool
    difficulty: float
    text: str | None = None


class Hints(TypedDict):
    """What the teacher knew beyond the scores file. Images are named by their content."""

    multi_label: bool
    measured: str
    """The split that the student's accuracy is on."""
    worth_labelling: list[str]
    alike: dict[str, list[str]]
    """For an image whose look-alikes have other labels, some of those."""
    decoding: dict[str, Any]


NO_HINTS: Hints = {
    "multi_label": False,
    "measured": "",
    "worth_labelling": [],
    "alike": {},
    "decoding": {},
}


class Item(TypedDict):
    """An image, with all its identical files. Classes go by their place."""

    content: str
    name: str
    split: str
    files: int
    given: list[int]
    """With one label an image, several stand for a conflict."""
    is_labelled: bool
    suggested: list[int]
    suspicion: float
    text: NotRequired[str]


class Review(TypedDict):
    is_text: bool
    multi_label: bool
    classes: list[str]
    items: list[Item]
    measured: str
    queues: dict[str, list[int]]
    """Places in `items`, as the next two have."""
    typical: list[list[int]]
    alike: dict[int, list[int]]
    earlier: list[Record]
    """The corrections that the scores were made with."""


def make_review(rows: Sequence[Row], hints: Hints, earlier: Corrections) -> Review:
    """An image is asked about once, and never after it was corrected."""
    tagged, suggestions = hints["multi_label"], {row.suggested for row in rows} - {""}
    names = {tag for it in suggestions for tag in Labelling.tags_in(it)} if tagged else suggestions
    labelling = Labelling((Entry("", "", row.label) for row in rows), names, tagged)
    numbers = {
        label: labelling.numbers(label) for row in rows for label in (row.label, row.suggested)
    }
    files: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        files[row.content].append(row)
    firsts = [max(own, key=lambda row: row.suspicion) for own in files.values()]
    items: list[Item] = [
        {
            "content": row.content,
            "name": row.name,
            "split": row.split,
            "files": len(own),
            "given": sorted({number for it in own for number in numbers[it.label]}),
            "is_labelled": any(it.label if tagged else numbers[it.label] for it in own),
            "suggested": numbers[row.suggested],
            "suspicion": round(row.suspicion, 3),
        }
        for row, own in zip(firsts, files.values(), strict=True)
    ]
    for item, row in zip(items, firsts, strict=True):
        if row.text is not None:
            item["text"] = row.text[:MOST_CHARACTERS]
    place = {content: at for at, content in enumerate(files)}
    settled = {place[key.hex()] for key in earlier if key.hex() in place}

    def places(contents: Iterable[str]) -> list[int]:
        return [place[it] for it in contents if it in place]

    def take(candidates: Iterable[int]) -> list[int]:
        settled.update(taken := [at for at in dict.fromkeys(candidates) if at not in settled])
        return taken

    every = range(len(items))
    # A label that lists several classes has no number.
    in_conflict = (
        at
        for at in every
        if items[at]["given"][1:] or (firsts[at].label and not numbers[firsts[at].label])
    )
    conflicts = [] if tagged else take(in_conflict)
    # Answers about the images that the student is measured on make its figure exact.
    doubted = sorted(
        every, key=lambda at: (firsts[at].split != hints["measured"], -firsts[at].suspicion)
    )
    blank = (*places(hints["worth_labelling"]), *every)
    queues = {
        "Suspects": take(at for at in doubted if firsts[at].is_suspect),
        "Conflicts": conflicts,
        "Unlabelled": take(at for at in blank if not items[at]["is_labelled"]),
        "Look-alikes": take(places(hints["alike"])),
    }
    typical: list[list[int]] = [[] for _ in labelling.classes]
    for at in sorted(every, key=lambda at: firsts[at].difficulty):
        for own in (
            () if firsts[at].is_suspect else numbers[firsts[at].suggested or firsts[at].label]
        ):
            if len(typical[own]) < TYPICAL_IMAGES:
                typical[own].append(at)
    return {
        "is_text": any("text" in item for item in items[:1]),
        "multi_label": tagged,
        "classes": labelling.classes,
        "items": items,
        "measured": hints["measured"],
        "queues": queues,
        "typical": typical,
        "alike": {place[key]: places(own) for key, own in hints["alike"].items() if key in place},
        "earlier": as_records(earlier),
    }
