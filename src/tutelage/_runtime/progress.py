"""Messages and progress bars, all on standard error."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

from tutelage._nouns import worded

SECONDS_BETWEEN_LOG_LINES = 30


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


# Markup is off because messages quote users' file and class names. One rank speaks for all.
console = Console(
    stderr=True,
    markup=False,
    emoji=False,
    highlight=False,
    quiet=not is_first_process(),
)


def say(message: str) -> None:
    console.print(worded(message), soft_wrap=True)


@contextmanager
def quiet() -> Iterator[None]:
    before, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = before


@contextmanager
def progress(stage: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. A log file gets a line now and then instead."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=120,
        disable=console.quiet or not console.is_terminal,
    )
    task_id = bar.add_task(stage, total=total, completed=done)
    last_line = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal last_line
        bar.advance(task_id, amount)
        if bar.disable and time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
            last_line, task = time.monotonic(), bar.tasks[0]
            left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
            say(f"{stage}: {task.completed:,.0f} of {total:,}{left}")

    with bar:
        yield advance


def say_cases(problem: str, cases: list[str], most: int = 10) -> None:
    if cases:
        say(f"{len(cases):,} {'image is' if len(cases) == 1 else 'images are'} {problem}:")
        for case in cases[:most]:
            say(f"  {case}")
        if len(cases) > most:
            say(f"  and {len(cases) - most:,} more")


def some_names(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
