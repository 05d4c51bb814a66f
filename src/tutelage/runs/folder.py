"""The files of a run, and how each is read."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tutelage._runtime.files import read_json
from tutelage.errors import UserError
from tutelage.runs.migrations.configs import whole_config
from tutelage.runs.migrations.summaries import whole_gallery, whole_summary
from tutelage.runs.summary import FORMAT, Gallery, Summary

IMAGES, TEACHER = "images or labels", "teacher weights"
NAMING, OTHERS = "class descriptions or --text-teacher", "examples in --others"
PARENT = "weights in --from"
"""The keys of a run's fingerprints, which also name them in messages."""


@dataclass(frozen=True)
class Run:
    """A run folder."""

    path: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))

    config = property(lambda self: self.path / "config.toml")
    recipe_file = property(lambda self: self.path / "recipe.json")
    fingerprint = property(lambda self: self.path / "fingerprint.txt")
    splits_file = property(lambda self: self.path / "splits.safetensors")
    ancestry = property(lambda self: self.path / "ancestry.safetensors")
    checkpoint = property(lambda self: self.path / "checkpoint.safetensors")
    scores = property(lambda self: self.path / "scores.csv")
    decisions = property(lambda self: self.path / "decisions.json")
    answers = property(lambda self: self.path / "corrections.json")
    review = property(lambda self: self.path / "review.html")
    weights = property(lambda self: self.path / "student.safetensors")
    onnx = property(lambda self: self.path / "student.onnx")
    guard = property(lambda self: self.path / "guard.safetensors")
    model_facts = property(lambda self: self.path / "student.json")
    tokenizer = property(lambda self: self.path / "student.tokenizer.json")
    int8 = property(lambda self: self.path / "student.int8.onnx")
    litert = property(lambda self: self.path / "student.tflite")
    litert_int8 = property(lambda self: self.path / "student.int8.tflite")
    gallery_file = property(lambda self: self.path / "gallery.json")
    report = property(lambda self: self.path / "report.html")
    summary_file = property(lambda self: self.path / "summary.json")

    @property
    def models(self) -> list[Path]:
        return [self.onnx, self.int8, self.litert, self.litert_int8]

    @property
    def files(self) -> list[Path]:
        """All that Tutelage may write here."""
        return [
            *(self.config, self.recipe_file, self.fingerprint, self.splits_file, self.checkpoint),
            *(self.scores, self.weights, self.guard, self.ancestry, self.model_facts, *self.models),
            *(self.gallery_file, self.report, self.review, self.decisions, self.summary_file),
            self.tokenizer,
        ]

    @property
    def is_finished(self) -> bool:
        """The summary is written after the model, and the checkpoint removed after all else."""
        return self.summary_file.exists() and not self.checkpoint.exists()

    @property
    def summary(self) -> Summary:
        if not self.summary_file.exists():
            raise UserError(f"{self.path} holds no finished run; `tutelage distill` makes one")
        summary = read_json(self.summary_file)
        if summary["format"] > FORMAT:
            raise UserError(f"{self.path} was written by a newer Tutelage; upgrade to open it")
        return whole_summary(summary)

    @property
    def gallery(self) -> Gallery:
        return whole_gallery(read_json(self.gallery_file), self.summary)

    @property
    def fingerprints(self) -> dict[str, str]:
        return tomllib.loads(self.fingerprint.read_text(encoding="utf-8"))

    @property
    def settings(self) -> dict[str, Any]:
        return whole_config(tomllib.loads(self.config.read_text(encoding="utf-8")))
