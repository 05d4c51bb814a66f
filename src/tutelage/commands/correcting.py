"""Applies --corrections to a command's entries, and finds those that a run folder holds."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tutelage._runtime.progress import say, some_names
from tutelage._runtime.ranks import World
from tutelage.data.classes import plain_label
from tutelage.data.corrections import Correction, Corrections, add, corrections_in
from tutelage.data.entry import Entry
from tutelage.data.tables.formats import read_table
from tutelage.data.tables.manifests import Reading, read_manifest
from tutelage.errors import UserError
from tutelage.images.store import build_store
from tutelage.runs.folder import Run


def apply_corrections(
    entries: list[Entry], file: Path, world: World
) -> tuple[list[Entry], Corrections]:
    if not file.is_file():
        raise UserError(f"--corrections {file} is not a file. Give the one that review.html saved")
    corrections = corrections_in(read_table(file))
    contents = _contents(entries, world)
    if corrections is None:
        corrections = _differences(file, list(zip(contents, entries, strict=True)), world)
    present = set(contents)
    absent = [it.name for pixels, it in corrections.items() if pixels not in present]
    if corrections and len(absent) == len(corrections):
        raise UserError(
            f"none of the images that {file} corrects is in the data: {some_names(absent)}"
        )
    say(
        f"Corrections: {len(corrections) - len(absent):,} applied"
        + f"; no image has the content of {some_names(absent)}" * bool(absent)
    )
    kept = []
    for pixels, entry in zip(contents, entries, strict=True):
        if pixels not in corrections:
            kept.append(entry)
        elif not corrections[pixels].drop:
            kept.append(replace(entry, label=corrections[pixels].label, corrected=True))
    return kept, corrections


def _contents(entries: list[Entry], world: World) -> list[bytes]:
    """Empty for an unreadable image."""
    is_training = np.array([entry.split != "test" for entry in entries])
    store = build_store([entry.file for entry in entries], [], world, None, is_training)
    digests = iter(store.digests)
    return [b"" if row in store.unreadable else next(digests) for row in range(len(entries))]


def _differences(file: Path, data: list[tuple[bytes, Entry]], world: World) -> Corrections:
    """Any other label file corrects the images that it labels otherwise than the data does."""
    given = {(pixels, plain_label(entry.label)) for pixels, entry in data}
    listed = read_manifest(file.absolute(), Reading())
    found: Corrections = {}
    for pixels, entry in zip(_contents(listed, world), listed, strict=True):
        if pixels and (pixels, plain_label(entry.label)) not in given:
            add(found, pixels, Correction(Path(entry.path).name, entry.label), file)
    return found


def latest_corrections(run: Run) -> Path | None:
    """Of the files that were saved or edited in the run's folder, or that the run was given."""
    files = [*run.path.glob("corrections*.json"), *run.path.glob("scores*.*")]
    given = [Path(run.settings["corrections"])] if "corrections" in run.settings else []
    earlier = set().union(*map(_decisions, given))
    files = [file for file in files if _decisions(file) - earlier] or given
    return max(filter(Path.is_file, files), key=lambda file: file.stat().st_mtime, default=None)


def _decisions(file: Path) -> set[tuple[bytes, str, bool]]:
    with suppress(UserError, OSError):
        found = corrections_in(read_table(file)) or {}
        return {(pixels, it.label, it.drop) for pixels, it in found.items()}
    return set()
