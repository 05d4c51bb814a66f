"""Says what was read, so that a wrong reading shows before any long work."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tutelage._runtime.progress import say
from tutelage.data.classes import Labelling
from tutelage.data.entry import Entry
from tutelage.data.image_files import SUFFIXES
from tutelage.data.sources import Source

MOST_CLASSES_SHOWN = 12


def say_reading(
    source: Source, tests: Source | None, entries: list[Entry], labelling: Labelling
) -> None:
    origin = f"from {source.origin}" if any(e.label for e in source.entries) else "none"
    say(f"Labels: {origin}" + (f"; for the test, from {tests.origin}" if tests else ""))
    if labelling.tagged:
        say_tags(entries)
    sizes = Counter(at for entry in entries for at in labelling.numbers(entry.label))
    shown = [f"{name!r} {sizes[at]:,}" for at, name in enumerate(labelling.classes)]
    if len(shown) > MOST_CLASSES_SHOWN:
        rest = [sizes[at] for at in range(MOST_CLASSES_SHOWN - 2, len(shown))]
        span = " to ".join(f"{size:,}" for size in sorted({min(rest), max(rest)}))
        shown[MOST_CLASSES_SHOWN - 2 :] = [f"and {len(rest):,} more with {span} each"]
    say(f"Classes ({len(labelling.classes):,}): {', '.join(shown) or 'none'}")
    given = Counter(entry.split if entry.label else "unlabelled" for entry in entries)
    names = ("train", "val", "test", "unlabelled")
    say(f"As given: {', '.join(f'{given[name]:,} {name}' for name in names if given[name])}")
    sources = [it for it in (source, tests) if it]
    listed = {entry.file for own in (entries, *(it.entries for it in sources)) for entry in own}
    if missed := sorted({file for it in sources for file in _nearby_images(it)} - listed):
        say(f"Left out: {len(missed):,} images nearby that no row lists, such as {missed[0]}")


def say_tags(entries: list[Entry]) -> None:
    counts = Counter(min(len(Labelling.tags_in(it.label)), 2) for it in entries if it.label)
    say(
        f"This is multi-label data: {counts[2]:,} images have several tags, "
        f"{counts[1]:,} have one, and {counts[0]:,} are taught as having none."
    )


def _nearby_images(source: Source) -> Iterator[str]:
    """Those in the listed images' folders and the folders beside them, but not a whole disk."""
    if source.listed_from is None:
        return
    files = (entry.file for entry in source.entries if entry.file == entry.path)
    folders = set(map(Path, {file.rpartition(os.sep)[0] for file in files}))
    above = {it.parent for it in folders if it.parent.is_relative_to(source.listed_from)}
    folders |= {Path(it.path) for folder in above for it in _visible(folder) if it.is_dir()}
    for folder in folders:
        children = _visible(folder)
        yield from (it.path for it in children if it.name[it.name.rfind(".") :].lower() in SUFFIXES)


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as scan:
        return [child for child in scan if not child.name.startswith(".")]
    return []
