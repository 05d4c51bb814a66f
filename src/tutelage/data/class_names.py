"""--classes: names for images that have no labels."""

import csv
from collections.abc import Sequence
from pathlib import Path

from tutelage.config.settings import is_there
from tutelage.data.classes import plain_label
from tutelage.data.entry import Entry
from tutelage.data.split_names import split_called
from tutelage.data.tables.formats import read_text
from tutelage.errors import UserError


def read_class_names(asked: str | None) -> dict[str, str]:
    """Each class and its description, from `a,b,c` or a file of `NAME` or `NAME: words` lines."""
    if asked is None:
        return {}
    if is_there(Path(asked)):
        lines = [line.partition(":")[::2] for line in read_text(Path(asked)).splitlines()]
    else:
        lines = [(name, "") for name in next(csv.reader([asked], skipinitialspace=True), [])]
    lines = [(name.strip(), words.strip()) for name, words in lines if name.strip()]
    if len(lines) < 2:
        raise UserError(
            f"--classes {asked} is neither two or more names with commas between them, "
            "nor a file with a name on each line"
        )
    plain = [plain_label(name) for name, _ in lines]
    if twice := [name for at, name in enumerate(plain) if name in plain[:at]]:
        raise UserError(f"--classes names {twice[0]!r} twice")
    return {name: words or name.replace("_", " ") for name, words in lines}


def read_loose(root: Path, images: list[Path], names: Sequence[str]) -> list[Entry]:
    """A folder tells an image's label or split only if it is named as one."""
    by_spelling = {plain_label(name): name for name in names}
    entries = []
    for image in images:
        folders = [plain_label(part) for part in image.relative_to(root).parent.parts]
        labels = [by_spelling[part] for part in folders if part in by_spelling]
        splits = [split_called(part) for part in folders if part not in by_spelling]
        split = next(filter(None, splits), "train")
        entries.append(Entry(str(image), str(image), labels[-1] if labels else "", split))
    return entries
