"""Keeps libraries' talk about their own internals from the user."""

import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def hushed() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


@contextmanager
def native_output_held(descriptor: int, replay: bool = False) -> Iterator[None]:
    """For what C++ writes to standard output (1) or error (2). `replay` shows it on success."""
    stream = sys.__stdout__ if descriptor == 1 else sys.__stderr__
    if stream is None:  # A program with no console.
        yield
        return
    stream.flush()
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(descriptor), "wb") as output:
        os.dup2(held.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(output.fileno(), descriptor)
        if replay:
            held.seek(0)
            output.write(held.read())
