"""Messages are written once, about images. For texts, their nouns are exchanged."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

FOR_TEXTS = {"image": "text", "photo": "text", "picture": "text", "flat frame": "empty text"}
NOUN = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)"""  # Users' names are quoted, and stay as they are.
    rf"|(?<![\w/\\.:-])(an )?({'|'.join(FOR_TEXTS)})(s?)(?![\w/\\-]|\.\w)",
    re.IGNORECASE,
)
speaks_of_texts = ContextVar("speaks_of_texts", default=False)
"""It is set where a command reads its data."""


def about_texts(message: str) -> str:
    def exchanged(found: re.Match[str]) -> str:
        if not found[2]:
            return found[0]
        words = "a " * bool(found[1]) + FOR_TEXTS[found[2].lower()] + found[3]
        return words.capitalize() if found[0][0].isupper() else words

    return NOUN.sub(exchanged, message)


@contextmanager
def with_its_own_nouns() -> Iterator[None]:
    token = speaks_of_texts.set(False)
    try:
        yield
    finally:
        speaks_of_texts.reset(token)


def worded(message: str) -> str:
    return about_texts(message) if speaks_of_texts.get() else message
