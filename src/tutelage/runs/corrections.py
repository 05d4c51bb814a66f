"""The corrections that a run folder holds."""

from pathlib import Path

from tutelage.data.corrections import Corrections, beyond, corrections_in
from tutelage.data.tables.formats import TABLE_SUFFIXES, read_table
from tutelage.runs.folder import Run
from tutelage.runs.migrations.decisions import decisions_file


def decisions_of(run: Run, but: Path | None = None) -> Corrections:
    """Those that the run used, and over them any that were saved or edited in its folder since."""
    used = used_by(run)
    files = {*run.path.glob("corrections*"), *run.path.glob("scores*")} - {but}
    found = dict(used)
    for file in sorted(files, key=lambda file: (file.stat().st_mtime, file)):
        found |= beyond(named_by_content(file), used)
    return found


def used_by(run: Run) -> Corrections:
    return named_by_content(decisions_file(run))


def named_by_content(file: Path) -> Corrections:
    return (is_table(file) and corrections_in(read_table(file), strict=False)) or {}


def is_table(file: Path) -> bool:
    return file.suffix.lower() in TABLE_SUFFIXES and file.is_file()
