"""The files of a run, and the rule that different work never lands in the same folder."""

import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import tomli_w

from tutelage.errors import UserError
from tutelage._runtime.files import PARTIAL, read_json, require_writable, write_text
from tutelage.config.settings import PATH_SETTINGS, Settings

FORMAT = 1
# The data and the teacher are compared by content, so that their files may move.
NOT_PART_OF_IDENTITY = (*PATH_SETTINGS, "teacher_architecture", "device")


@dataclass(frozen=True)
class Run:
    """A run folder."""

    path: Path

    config = property(lambda self: self.path / "config.toml")
    fingerprint = property(lambda self: self.path / "fingerprint.txt")
    checkpoint = property(lambda self: self.path / "checkpoint.safetensors")
    scores = property(lambda self: self.path / "scores.csv")
    weights = property(lambda self: self.path / "student.safetensors")
    onnx = property(lambda self: self.path / "student.onnx")
    int8 = property(lambda self: self.path / "student.int8.onnx")
    gallery = property(lambda self: self.path / "gallery.json")
    report = property(lambda self: self.path / "report.html")
    summary_file = property(lambda self: self.path / "summary.json")

    @property
    def is_finished(self) -> bool:
        """The summary is written after the model, and the checkpoint removed after all else."""
        return self.summary_file.exists() and not self.checkpoint.exists()

    @property
    def summary(self) -> dict[str, Any]:
        if not self.summary_file.exists():
            raise UserError(f"{self.path} holds no finished run; `tutelage distill` makes one")
        summary = read_json(self.summary_file)
        if summary["format"] > FORMAT:
            raise UserError(f"{self.path} was written by a newer Tutelage; upgrade to open it")
        return summary

    @property
    def settings(self) -> dict[str, Any]:
        return tomllib.loads(self.config.read_text(encoding="utf-8"))

    def check(self, settings: Settings, fingerprints: dict[str, str]) -> None:
        """Refuse to mix with another run. Settings that are still undecided are not compared."""
        if not self.fingerprint.exists():
            ours = (
                self.config,
                self.scores,
                self.weights,
                self.onnx,
                self.report,
                self.summary_file,
            )
            if taken := [file for file in ours if file.exists()]:
                raise UserError(f"{taken[0]} exists and is not from this run; choose another --out")
            return
        stored = self.settings if self.config.exists() else {}
        stored |= tomllib.loads(self.fingerprint.read_text(encoding="utf-8"))
        wanted = {
            key: value
            for key, value in settings.model_dump(exclude_none=True).items()
            if key not in NOT_PART_OF_IDENTITY and (key, value) != ("student", "auto")
        }
        changes = [
            f"other {key}" if key in fingerprints else f"{key} = {stored[key]}, not {value}"
            for key, value in (wanted | fingerprints).items()
            if stored.get(key, value) != value
        ]
        if changes:
            raise UserError(
                f"{self.path} holds a run with different settings ({'; '.join(changes)}). "
                "Choose another --out, or delete that folder to start again"
            )

    def claim(self, settings: Settings, fingerprints: dict[str, str]) -> None:
        self.check(settings, fingerprints)
        write_text(self.fingerprint, tomli_w.dumps(fingerprints))
        write_text(self.config, tomli_w.dumps(settings.model_dump(exclude_none=True)))


@contextmanager
def locked(folder: Path, data: str | None) -> Iterator[None]:
    """Make an output folder, prove it writable, and keep other commands out of it."""
    if data and folder.resolve() == Path(data).resolve():
        raise UserError(
            f"--out {folder} is the data itself; choose another, such as runs/{folder.name}"
        )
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
