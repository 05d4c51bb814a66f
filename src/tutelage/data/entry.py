"""One image or text as its source lists it."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    """What a manifest calls the image: an absolute path, or `SOURCE#ROW` for a packed one."""
    file: str
    """The file that holds the image's bytes. A packed image is unpacked into the cache."""
    label: str = ""
    """Empty for an unlabelled image."""
    split: str = "train"
    """`train`, `val` or `test`."""
    difficulty: float | None = None
    group: str = ""
    """Images with one value, if it is not empty, stay on one side of every split that we make."""
    corrected: bool = False
    """Whether the label is from the user's corrections, and so beyond doubt."""
    may_be_untagged: bool = field(default=False, compare=False)
    """Whether its empty label means that it has no tag, if the data has several labels an image."""
    text: str | None = None
    """None for an image."""


def are_texts(entries: Sequence[Entry]) -> bool:
    return bool(entries) and entries[0].text is not None
