"""The review page, as one offline file or for the server."""

import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tutelage._runtime.batching import side_by_side
from tutelage._runtime.files import set_aside
from tutelage.pages.review_data import NO_HINTS, Hints, Review
from tutelage.pages.templating import write_page

OUR_MARK = b'<meta name="generator" content="Tutelage">'
HINTS = re.compile(rb'<script id="hints" type="application/json">(.*?)</script>')
MOST_QUESTIONS = {"Suspects": 1000, "Conflicts": 100, "Unlabelled": 100, "Look-alikes": 100}
MOST_ANSWERED = 1000
"""In the offline file, which must hold their pictures."""
PREFIX = 8
"""Of a content's characters, enough to tell whether a stored answer is about this data."""


def write_review_page(
    file: Path, review: Review, hints: Hints, draw: Callable[[str, bool], str], command: str
) -> None:
    """`draw` gives the image of some content, large or small. `command` serves all the images."""
    queues = {kind: own[: MOST_QUESTIONS[kind]] for kind, own in review["queues"].items()}
    asked, items = {at for own in queues.values() for at in own}, review["items"]
    shown = {it for at in asked for it in (*items[at]["given"], *items[at]["suggested"])}
    typical = [own if number in shown else [] for number, own in enumerate(review["typical"])]
    alike = {at: own for at, own in review["alike"].items() if at in asked}
    latest = {it["content"] for it in review["earlier"][-MOST_ANSWERED:]}
    answered = [at for at, item in enumerate(items) if item["content"] in latest]
    kept = sorted(asked.union(answered, *typical, *alike.values()))
    new = {old: at for at, old in enumerate(kept)}

    def moved(places: list[int]) -> list[int]:
        return [new[at] for at in places]

    page: dict[str, Any] = {
        **review,
        "items": [items[at] for at in kept],
        "queues": {kind: moved(own) for kind, own in queues.items()},
        "typical": list(map(moved, typical)),
        "alike": {new[at]: moved(own) for at, own in alike.items()},
        "pictures": list(side_by_side(lambda at: draw(items[at]["content"], at in asked), kept)),
        "contents": " ".join(item["content"][:PREFIX] for item in items),
        "written": 1000 * time.time(),
        "command": command,
    }
    if file.exists() and OUR_MARK not in file.read_bytes():
        set_aside(file)
    write_page(
        file, "review.html", review=page, hints=hints, served=False, is_text=review["is_text"]
    )


def read_hints(file: Path) -> Hints:
    found = HINTS.search(file.read_bytes()) if file.is_file() else None
    return NO_HINTS | json.loads(found[1]) if found else NO_HINTS
