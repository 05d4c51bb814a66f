"""The commands that an error offers in place of the one that failed."""

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path

from tutelage.errors import UserError
from tutelage.pages.commands import quoted


def ways_out(arguments: Sequence[str], error: UserError) -> str:
    lines = [f":\n  {_command(arguments, error.retry)}"] if error.retry else []
    lines += [f"\n{words}:\n  {_command(arguments, own)}" for words, own in error.choices.items()]
    return "".join(lines)


def _command(arguments: Sequence[str], options: Mapping[str, str]) -> str:
    """The user's command with some options replaced, ready to paste."""
    flags = {f"--{name}": value for name, value in options.items()}
    kept = [
        word
        for before, word in pairwise(["", *arguments])
        if before not in flags and word.partition("=")[0] not in flags
    ]
    for at, word in enumerate(kept[1:], 1):  # A label file takes the place of its folder.
        is_data = kept[at - 1] not in (
            "--root",
            "--test",
            "--unlabeled",
            "--others",
            "--from",
            "--out",
        )
        if (
            is_data
            and "--data" in flags
            and Path(flags["--data"]).resolve().is_relative_to(Path(word).resolve())
        ):
            kept[at] = flags.pop("--data")
    return quoted([*kept, *filter(None, chain(*flags.items()))])
