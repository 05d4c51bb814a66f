"""One student's training: the images, targets and plan that the loop is given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.ranks import World
from tutelage.config.resolve import curriculum_of
from tutelage.curriculum.plan import Plan
from tutelage.curriculum.scorers import odds_against
from tutelage.images.augment import AUGMENTATIONS, RANDOM_NUMBERS, to_input
from tutelage.images.store import Pixels
from tutelage.losses import rare_class_handicap
from tutelage.models.students import FROM_SCRATCH, WHITENED, Student, create_student, whiten_patches
from tutelage.teacher.lessons import Lessons
from tutelage.training.loop import Record, Step, Trainer
from tutelage.training.objective import Objective, Targets
from tutelage.training.optimizers import Optimizers

WHITENING_PIXELS = 2_000_000


@dataclass(frozen=True)
class Course:
    """Light enough to send to another process: images and lessons stay in their files."""

    settings: Any
    """`Settings`, with nothing left to choose."""
    pixels: Pixels
    labels: np.ndarray
    classes: int
    rows: np.ndarray
    """The rows that make up an epoch."""
    groups: np.ndarray
    """Their classes, by the teacher where there is no label."""
    difficulty: np.ndarray
    """Theirs; NaN where unscored."""
    watched: dict[str, np.ndarray]
    """The splits to measure after each epoch."""
    lessons_file: Path | None

    def plan(self) -> Plan:
        curriculum, seed = curriculum_of(self.settings), self.settings.seed
        difficulty = self.difficulty
        if curriculum.follows_student:  # An untrained student finds nothing easier than the rest.
            difficulty = np.random.default_rng(seed).random(len(self.rows))
        known, unscored = np.nan_to_num(difficulty), np.isnan(difficulty)
        return Plan(known, self.groups, curriculum, self.settings.epochs, seed, unscored)


def train_student(
    course: Course, checkpoint: Path, world: World, on_epoch: Callable[[dict[str, float]], None]
) -> tuple[Student, Record]:
    with torch.random.fork_rng(devices=[]):
        student, trainer = make_trainer(course, checkpoint, world)
        record = trainer.run(on_epoch)
    return student.eval(), record


def make_trainer(course: Course, checkpoint: Path, world: World) -> tuple[Student, Trainer]:
    settings = course.settings
    torch.manual_seed(settings.seed)
    student = create_student(settings.student, course.classes, settings.image_size)
    if settings.student in WHITENED:
        stride = max(1, len(course.rows) * settings.image_size**2 // WHITENING_PIXELS)
        whiten_patches(student, to_input(torch.from_numpy(course.pixels[course.rows[::stride]])))
    sizes = torch.from_numpy(course.groups).bincount(minlength=course.classes)
    targets = Targets(
        course.rows,
        torch.from_numpy(course.labels),
        Lessons.load(course.lessons_file) if course.lessons_file else None,
        settings.loss,
        settings.alpha,
        settings.feature_weight,
        settings.relabel,
        settings.revise,
        rare_class_handicap(sizes) if settings.lift_rare else torch.zeros(course.classes),
    )
    objective = Objective(student.body, student.classifier, targets)
    objective.to(world.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    on_top = set(objective.parameters()) - set(student.body.parameters())
    new = () if settings.student in FROM_SCRATCH else on_top
    optimizers = Optimizers(objective, settings.optimizer, settings.learning_rate, new)
    feed = ImageFeed(course, student, world)
    return student, Trainer(
        objective, optimizers, course.plan(), feed, settings.batch_size, checkpoint, world
    )


@dataclass
class ImageFeed:
    course: Course
    student: Student
    world: World

    def __post_init__(self) -> None:
        # An image is mirrored in every other epoch, which covers both views sooner than chance.
        rng = np.random.default_rng([self.course.settings.seed, 2])
        self._mirrored_first = rng.integers(2, size=len(self.course.rows))

    def read(self, step: Step) -> Tensor:
        return torch.from_numpy(self.course.pixels[self.course.rows[self.world.shard(step.ids)]])

    def inputs(self, step: Step, raw: Tensor) -> Tensor:
        settings, world = self.course.settings, self.world
        rng = np.random.default_rng([settings.seed, step.number, 3])
        chance = world.shard(rng.random((len(step.ids), RANDOM_NUMBERS)))
        mirrored = self._mirrored_first[world.shard(step.ids)] == step.epoch % 2
        mirrored &= settings.mirror
        pixels = raw.to(world.device, non_blocking=world.device.type == "cuda")
        return AUGMENTATIONS[settings.augment](pixels, mirrored, chance)

    def accuracies(self) -> dict[str, float]:
        def right(logits: Tensor, labels: Tensor) -> Tensor:
            return logits.argmax(1) == labels

        return {
            f"{split}_accuracy": float(self._measure(rows, right).mean())
            for split, rows in self.course.watched.items()
        }

    def sample_losses(self) -> np.ndarray:
        return self._measure(self.course.rows, odds_against)

    @torch.no_grad()
    def _measure(self, rows: np.ndarray, score: Callable[[Tensor, Tensor], Tensor]) -> np.ndarray:
        """A score for each row, the same on every rank."""
        self.student.eval()
        scores = [torch.zeros(0)]
        mine = np.array_split(rows, self.world.size)[self.world.rank]
        for ids in chunks(mine, self.course.settings.batch_size):
            images = to_input(torch.from_numpy(self.course.pixels[ids]).to(self.world.device))
            labels = torch.from_numpy(self.course.labels[ids])
            scores.append(score(self.student(images).cpu(), labels))
        return np.concatenate(self.world.gather(torch.cat(scores).numpy()))
