"""The rule that different work never lands in the same folder, and never on a user's files."""

import itertools
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from tutelage._runtime.files import PARTIAL, require_writable
from tutelage.errors import UserError
from tutelage.runs.decision import NOT_PART_OF_IDENTITY, stored_decision
from tutelage.runs.folder import IMAGES, OTHERS, PARENT, Run
from tutelage.runs.migrations.configs import asked_for
from tutelage.settings.settings import Settings


def require_same_settings(run: Run, asked: Settings, out: Path) -> None:
    """Each setting must be as it was asked before, or as it was then decided."""
    taken = [file for file in run.files if file.exists()]
    if taken and not _is_ours(run):
        raise taken_error(f"{taken[0]} exists and is not from this run", out)
    if not run.config.exists():
        return
    decided, decision = run.settings, stored_decision(run)
    before = Settings().model_dump() | (decision.asked if decision else asked_for(decided))
    changes = [
        f"{key} = {_shown(decided.get(key))}, not {_shown(value)}"
        for key, value in asked.model_dump(exclude=set(NOT_PART_OF_IDENTITY)).items()
        if value != before[key] and (value is None or value != decided.get(key))
    ]
    if changes:
        problem = f"{run.path} holds a run with different settings ({'; '.join(changes)})"
        raise taken_error(problem, out)


def require_same_inputs(run: Run, fingerprints: Mapping[str, str], out: Path) -> None:
    stored = {OTHERS: "none", PARENT: "none"} | run.fingerprints
    if changes := [f"other {key}" for key in stored if stored[key] != fingerprints[key]]:
        raise taken_error(
            f"{run.path} holds a different run, made with {' and '.join(changes)}", out
        )


def _is_ours(run: Run) -> bool:
    return run.fingerprint.exists() and IMAGES.encode() in run.fingerprint.read_bytes()


def _shown(value: Any) -> Any:
    return "open" if value is None else value


def taken_error(problem: str, out: Path) -> UserError:
    """The folder may hold the user's only corrections, or their photos, so it is never emptied."""
    place = out.resolve()
    stem = Path("runs", place.name) if Path.cwd().resolve().is_relative_to(place) else out
    names = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count(2))
    free = next(name for name in names if not name.exists())
    return UserError(f"{problem}. It is kept as it is; use --out {free}", retry={"out": str(free)})


@contextmanager
def locked(folder: Path, data: str | None) -> Iterator[None]:
    """Make an output folder, prove it writable, and keep other commands out of it."""
    if data and folder.resolve() == Path(data).resolve():
        raise taken_error(f"--out {folder} is the data itself", folder)
    existed = folder.exists()
    require_writable(folder / ".lock")
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False).lock
    except filelock.Timeout:
        raise UserError(f"another command is writing to {folder}; wait for it to end") from None
    try:
        for leftover in folder.glob(f"{PARTIAL}*"):
            leftover.unlink()
        yield
    finally:
        lock.release()
        if not existed and {file.name for file in folder.iterdir()} <= {".lock"}:
            shutil.rmtree(folder)
