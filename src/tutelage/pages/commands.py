"""Commands for a reader to paste."""

import os
import shlex
import subprocess
from collections.abc import Iterable
from pathlib import Path


def quoted(words: Iterable[str]) -> str:
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["tutelage", *words])


def command_for(*words: str | Path) -> str:
    """For a page, which may be sent to other people: a path gives only its last name."""
    names = (it.resolve().name if isinstance(it, Path) else None for it in words)
    return quoted(
        str(word) if name is None else "./" * name.startswith("-") + name
        for word, name in zip(words, names, strict=True)
    )
