"""Everything that a teacher has to say about a data set, computed once and cached."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tutelage._runtime.blocks import by_rows
from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage._runtime.tensor_file import read_tensors, write_tensors
from tutelage.config.settings import Settings
from tutelage.curriculum.arrays import look_up
from tutelage.curriculum.scorers import doubt, to_ranks
from tutelage.data.splits import copy_groups
from tutelage.images.image_set import Dataset
from tutelage.models.teachers import Backbone
from tutelage.papers.karakose import DenseTeacher, fit_dense_teacher, score_layers
from tutelage.papers.tail import Tail
from tutelage.teacher import fit
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.outputs import look_at

LAYER_SCORERS = ("karakose", "label-loss", "sample-loss")


@dataclass(frozen=True)
class Advice:
    lessons: Lessons
    lessons_file: Path
    layer_scores: dict[str, Tensor] = field(default_factory=dict)
    layer_facts: dict[str, Any] | None = None
    """How the teacher of the karakose scorers did, if one was trained."""

    def difficulty(self, scorer: str) -> np.ndarray:
        if scorer == "karakose":
            return to_ranks(self.layer_scores["label-loss"] + self.layer_scores["sample-loss"])
        if scorer in self.layer_scores:
            return to_ranks(self.layer_scores[scorer])
        return lesson_difficulty(self.lessons, scorer)


def lesson_difficulty(lessons: Lessons, scorer: str) -> np.ndarray:
    logits = lessons.logits
    scorers = {
        "loss": lambda: lessons.difficulty,
        "confidence": lambda: by_rows(lambda rows: doubt(logits[rows]), *logits.shape),
        "rarity": lambda: lessons.rarity,
    }
    return to_ranks(look_up(scorers, scorer, "scorer")())


def consult(
    backbone: Backbone, data: Dataset, side: int, settings: Settings, layers: bool, world: World
) -> Advice:
    """`side` picks the stored view to look at. With `layers`, train the karakose teacher too."""
    tail = Tail(backbone, settings.teacher_blocks) if layers and settings.teacher_blocks else None
    outputs = look_at(backbone, data.views[side], side, data.digests, world, tail)
    key = digest(fit.VERSION, backbone.key, side, data.fingerprint)
    file = cache_folder() / "lessons" / f"{key.hex()}.safetensors"
    if world.is_first and not file.exists():
        groups, classes = copy_groups(data.digests), len(data.classes)
        fit.fit_lessons(
            outputs[0], data.labels, classes, groups, world.device, data.train, data.test
        ).save(file)
    layer_key = digest(key, settings.teacher_blocks, settings.teacher_epochs)
    layer_file = file.with_stem(layer_key.hex())
    if layers and world.is_first and not layer_file.exists():
        _save_layer_scores(layer_file, backbone, tail, outputs[-1], data, side, settings, world)
    world.wait()
    if layers:
        return Advice(Lessons.load(file), file, *read_tensors(layer_file))
    return Advice(Lessons.load(file), file)


def _save_layer_scores(
    file: Path,
    backbone: Backbone,
    tail: Tail | None,
    inputs: Rows,
    data: Dataset,
    side: int,
    settings: Settings,
    world: World,
) -> None:
    checkpoint, epochs = file.with_suffix(".checkpoint"), settings.teacher_epochs
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        teacher = DenseTeacher(tail or nn.Identity(), backbone.width, side, len(data.classes))
        seconds = fit_dense_teacher(teacher, inputs, data, epochs, checkpoint, world)
    scores, facts = score_layers(teacher, inputs, data.views[side], data, world)
    write_tensors(file, scores, facts | {"epochs": epochs, "seconds": seconds})
    checkpoint.unlink(missing_ok=True)
