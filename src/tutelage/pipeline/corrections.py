"""Gathers a person's decisions from every place that they may be, and applies them to the data."""

from dataclasses import replace
from pathlib import Path

from tutelage._runtime.progress import say, some_names
from tutelage._runtime.ranks import World
from tutelage.data.classes import plain_label
from tutelage.data.corrections import Correction, Corrections, add, beyond, corrections_in
from tutelage.data.entry import Entry
from tutelage.data.tables.formats import read_table
from tutelage.data.tables.manifests import Reading, read_manifest
from tutelage.data.tables.table import Table
from tutelage.errors import UserError
from tutelage.runs.corrections import decisions_of, is_table, used_by
from tutelage.runs.folder import Run
from tutelage.runs.migrations.pixels import by_todays_contents
from tutelage.samples.store import store_of
from tutelage.settings.settings import Settings


def apply_corrections(
    entries: list[Entry], settings: Settings, world: World
) -> tuple[list[Entry], Corrections]:
    """Those of --from, of an edited scores file as DATA, and of --corrections, in rising rank."""
    found: Corrections = {}
    for source in filter(None, (settings.data, settings.test)):
        found |= _in_scores(Path(source))
    earlier = decisions_of(Run(Path(settings.from_run))) if settings.from_run else {}
    if not (found or earlier or settings.corrections):
        return entries, {}
    contents = _contents(entries, world)
    found = by_todays_contents(found, entries, contents, world)
    if settings.corrections:
        file, data = Path(settings.corrections), list(zip(contents, entries, strict=True))
        named = by_todays_contents(_given(file, data, world), entries, contents, world)
        if named and named.keys().isdisjoint(contents):
            names = some_names([it.name for it in named.values()])
            raise UserError(f"none of the images that {file} corrects is in the data: {names}")
        found = _the_newer_of(found, named, settings)
        _say_rows_missing(file, contents, entries, found)
    found, present = by_todays_contents(earlier, entries, contents, world) | found, set(contents)
    absent = [it.name for key, it in found.items() if key not in present and not it.drop]
    dropped = sum(found[key].drop for key in present & found.keys())
    say(
        f"Corrections: {len(present & found.keys()):,} applied"
        + f", with {dropped:,} dropped from the data" * bool(dropped)
        + f"; no image has the content of {some_names(absent)}" * bool(absent)
    )
    return _corrected(entries, contents, found), found


def _the_newer_of(in_data: Corrections, given: Corrections, settings: Settings) -> Corrections:
    """Where a scores file and --corrections disagree, the one that was saved later decides."""
    if not (disputed := [it.name for key, it in beyond(given, in_data).items() if key in in_data]):
        return in_data | given
    places = [Path(it) for it in (settings.data, settings.test, settings.corrections) if it]
    newest = max(filter(Path.exists, places), key=lambda place: place.stat().st_mtime)
    say(f"You corrected {some_names(disputed)} in two ways. {newest} is newer, so it decides.")
    return in_data | given if newest == places[-1] else given | in_data


def _say_rows_missing(
    place: Path, contents: list[bytes], entries: list[Entry], found: Corrections
) -> None:
    """A deleted row cannot be told from a new image or a filtered view, so it drops nothing."""
    file = Run(place).scores if place.is_dir() else place
    if not (table := _scores_table(file)):
        return
    listed = {cell.partition("-")[0] for cell in table.cells(table.names.index("content"))}
    pairs = zip(contents, entries, strict=True)
    if kept := [
        Path(e.path).name
        for key, e in pairs
        if key and key.hex() not in listed and key not in found
    ]:
        say(
            f"{len(kept):,} images are new or have no row in {file}, and are kept: "
            f"{some_names(kept)}. Only true in a column called drop takes an image out."
        )


def as_the_run_was_corrected(run: Run, entries: list[Entry], world: World) -> list[Entry]:
    if not (found := used_by(run)):
        return entries
    contents = _contents(entries, world)
    found = by_todays_contents(found, entries, contents, world)
    if count := len(found.keys() & contents):
        say(f"Corrections: {count:,} of the run's applied")
    return _corrected(entries, contents, found)


def _corrected(entries: list[Entry], contents: list[bytes], found: Corrections) -> list[Entry]:
    return [
        replace(entry, label=found[key].label, corrected=True) if key in found else entry
        for key, entry in zip(contents, entries, strict=True)
        if not (key in found and found[key].drop)
    ]


def _scores_table(file: Path) -> Table | None:
    table = read_table(file) if is_table(file) else None
    return table if table and {"content", "suspicion"} <= set(table.names) else None


def _in_scores(source: Path) -> Corrections:
    table = _scores_table(source)
    return _with_its_runs(source, corrections_in(table, strict=False) or {}) if table else {}


def _given(place: Path, data: list[tuple[bytes, Entry]], world: World) -> Corrections:
    if Run(place).config.exists():
        return decisions_of(Run(place))
    if not place.is_file():
        raise UserError(
            f"--corrections {place} is neither a file nor a run folder. "
            "Give the file that review.html saved"
        )
    if not place.stat().st_size:
        raise UserError(f"--corrections {place} is empty. Save it from review.html again")
    table = read_table(place)
    found = corrections_in(table) if table.rows else {}
    return _differences(place, data, world) if found is None else _with_its_runs(place, found)


def _with_its_runs(file: Path, own: Corrections) -> Corrections:
    """A file in a run's folder brings the other decisions there along, and its new ones win."""
    run = Run(file.parent)
    if not (run.config.exists() and run.fingerprint.exists()):
        return own
    return decisions_of(run) | beyond(own, used_by(run))


def _contents(entries: list[Entry], world: World) -> list[bytes]:
    """Empty for an unreadable image."""
    store = store_of(entries, [], world)
    contents = iter(store.contents)
    return [b"" if row in store.unreadable else next(contents) for row in range(len(entries))]


def _differences(file: Path, data: list[tuple[bytes, Entry]], world: World) -> Corrections:
    """Any other label file corrects the images that it labels otherwise than the data does."""
    given = {(key, plain_label(entry.label)) for key, entry in data}
    listed = read_manifest(file.absolute(), Reading())
    found: Corrections = {}
    for key, entry in zip(_contents(listed, world), listed, strict=True):
        if key and (key, plain_label(entry.label)) not in given:
            add(found, key, Correction(Path(entry.path).name, entry.label), file)
    return found
