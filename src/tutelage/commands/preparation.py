"""The stages that every command shares: source -> images -> teacher -> lessons."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tutelage._runtime.blocks import by_rows
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage.commands.student_training import Course
from tutelage.config.resolve import choose_training
from tutelage.config.settings import PATH_SETTINGS, Settings
from tutelage.curriculum.scorers import to_ranks
from tutelage.data.splits import copy_groups
from tutelage.errors import UserError
from tutelage.images.image_set import Dataset, list_entries, load_dataset
from tutelage.images.store import typical_side
from tutelage.images.symmetry import has_handedness
from tutelage.models.students import create_student
from tutelage.models.teachers import Backbone, load_backbone
from tutelage.teacher.consult import LAYER_SCORERS, Advice, consult
from tutelage.teacher.lessons import Lessons


class Study:
    """A data set and its teacher. Each stage checks all it can before the next, slower one."""

    data: Dataset

    def __init__(self, settings: Settings, scorers: Sequence[str], world: World) -> None:
        self._began = time.perf_counter()
        self.world, self.scorers = world, scorers
        self.entries = list_entries(settings, with_difficulty="column" in scorers)
        trained_on = [entry.file for entry in self.entries if entry.split != "test"]
        self.image_side = typical_side(trained_on)
        self.backbone: Backbone | None = None
        self.advice: Advice | None = None
        if settings.teacher != "none":
            self.backbone = load_backbone(settings, self.image_side)
        self.settings = self.resolved(settings)
        self.seconds = {"load": 0.0, "teacher": 0.0}

    def resolved(self, settings: Settings) -> Settings:
        """With the teacher's size, and with paths that hold from any working folder."""
        places = {key: Path(place) for key in PATH_SETTINGS if (place := getattr(settings, key))}
        absolute = {key: str(place.absolute()) for key, place in places.items() if place.exists()}
        size = self.backbone.side if self.backbone else None
        return settings.model_copy(update=absolute).with_defaults(teacher_size=size)

    @property
    def lessons(self) -> Lessons | None:
        return self.advice.lessons if self.advice else None

    @property
    def teacher_side(self) -> int:
        """The stored view that the teacher looks at."""
        return min(self.image_side, self.backbone.side) if self.backbone else self.image_side

    def load(self, students: Sequence[Any] = ()) -> None:
        """Decode the images, for the teacher and for these settings' students."""
        for name, side in {(settings.student, settings.image_size) for settings in students}:
            with torch.random.fork_rng(devices=[]):
                create_student(name, 2, side)
        sides = [settings.image_size for settings in students]
        sides += [self.teacher_side] if self.backbone else []
        self.data = load_dataset(self.entries, sides, self.settings.val_share, self.world)
        counts = [f"{count:,} {name}" for name, count in self.data.counts().items() if count]
        say(f"Images: {', '.join(counts)}; {len(self.data.classes):,} classes")
        if students and not len(self.data.held_out):
            raise UserError(
                "nothing is left to measure the student on: give a validation or test split, "
                "or a class with at least 5 images"
            )
        self.seconds["load"] = time.perf_counter() - self._began

    def fingerprints(self) -> dict[str, str]:
        teacher = self.backbone.key.hex() if self.backbone else "none"
        return {"images or labels": self.data.fingerprint.hex(), "teacher weights": teacher}

    def consult_teacher(self) -> None:
        if self.backbone is None:
            return
        began = time.perf_counter()
        layers = any(scorer in LAYER_SCORERS for scorer in self.scorers)
        self.advice = consult(
            self.backbone, self.data, self.teacher_side, self.settings, layers, self.world
        )
        self.seconds["teacher"] = time.perf_counter() - began
        lessons, facts = self.advice.lessons, self.advice.layer_facts
        if lessons.accuracy is not None:
            say(f"Teacher: {lessons.accuracy:.1%} held-out accuracy on the training labels")
        if lessons.near_chance:
            say("That is near chance, so it is not taught from. Check the labels and --teacher.")
        if facts:
            held_out = "" if facts["accuracy"] is None else f", {facts['accuracy']:.1%} held-out"
            say(f"Scoring teacher: {facts['train_accuracy']:.1%} training accuracy{held_out}")

    def teacher_answers(self, rows: np.ndarray) -> np.ndarray:
        assert self.lessons
        logits = self.lessons.logits
        return by_rows(lambda some: logits[some].argmax(1), *logits.shape).numpy()[rows]

    def difficulty(self, scorer: str) -> np.ndarray:
        """For every image; NaN where there is none."""
        if scorer == "column":
            return np.array([entry.difficulty for entry in self.data.entries], float)
        if scorer == "random":
            return to_ranks(copy_groups([key[::-1] for key in self.data.digests]))
        if self.advice:
            return self.advice.difficulty(scorer)
        return np.full(len(self.data.entries), np.nan)

    def course(self, asked: Any, watched: Sequence[str]) -> tuple[Course, str]:
        """A course for some settings, and a sentence on what was chosen."""
        settings: Any
        data, rows, groups = self.data, self.data.train, self.data.labels
        pixels, unlabelled = data.views[asked.image_size], groups[rows] < 0
        handed = asked.mirror is None and has_handedness(pixels, rows, groups)
        settings, reason = choose_training(asked, self.lessons, float(unlabelled.mean()), handed)
        if self.lessons and (settings.loss != "labels" or settings.relabel):
            suggested = self.lessons.suggested.numpy()
            groups = suggested if settings.relabel else np.where(groups < 0, suggested, groups)
        else:  # Labels alone cannot use unlabelled images, but get as many steps.
            rows = np.resize(rows[groups[rows] >= 0], len(rows))
        difficulty = self.difficulty(settings.scorer)[rows]
        if settings.curriculum == "auto" and (data.labels[rows] < 0).any():
            difficulty[data.labels[rows] >= 0] = np.nan  # Only unlabelled images wait their turn.
        splits = {"val": data.val, "test": data.test}
        return Course(
            settings,
            pixels,
            data.labels,
            len(data.classes),
            rows,
            groups[rows],
            difficulty,
            {name: splits[name] for name in watched if len(splits[name])},
            self.advice.lessons_file if self.advice else None,
        ), reason
