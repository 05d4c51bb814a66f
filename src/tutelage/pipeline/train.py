"""One student's training: a recipe and its data, put into the loop."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from tutelage._runtime.batching import chunks
from tutelage._runtime.devices import image_layout, seeded, send
from tutelage._runtime.precision import mixed_precision
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.curriculum.ordering import order_samples
from tutelage.curriculum.plan import Plan
from tutelage.data.others import OtherSamples
from tutelage.images.augment import resized, to_input
from tutelage.images.feed import ImageFeed
from tutelage.images.store import Pixels
from tutelage.models.student import Student
from tutelage.models.students import WHITENED, create_student, read_student, whiten_patches
from tutelage.models.text_students import create_text_student
from tutelage.pages.wording import stage_in_words
from tutelage.pipeline.teach import Taught
from tutelage.recipe.recipe import Recipe
from tutelage.recipe.students import takes_texts
from tutelage.runs.folder import Run
from tutelage.samples.sample_set import SampleSet
from tutelage.teacher.lessons import Lessons
from tutelage.text.feed import TextFeed
from tutelage.training.loop import Record, Trainer
from tutelage.training.objective import Targets, taught_classes, taught_targets
from tutelage.training.optimizers import Optimizers
from tutelage.training.planning import make_plan
from tutelage.training.projection import ProjectedStudent
from tutelage.training.solved_head import solve_head

WHITENING_PIXELS = 2_000_000
"""Enough for the covariance of 12 numbers, whatever the images' size."""


@dataclass(frozen=True)
class TrainingJob:
    """Light enough to send to another process: images and lessons stay in their files."""

    recipe: Recipe
    pixels: Pixels
    labels: np.ndarray
    classes: int
    rows: np.ndarray
    """The rows that make up an epoch."""
    taught_labels: np.ndarray
    """Their classes, by the teacher where there is no label."""
    difficulty: np.ndarray
    """Theirs; NaN where unscored."""
    watched: Mapping[str, np.ndarray]
    """The splits to measure after each epoch."""
    lessons_file: Path | None
    frozen_features: Rows | None = None
    """The untrained student's for every image, if it has glanced at them."""
    others: OtherSamples | None = None
    start: Path | None = None
    """The weights of a warm start."""

    @property
    def measure(self) -> str:
        """What a comparison goes by. Tags have no thresholds yet."""
        return "mean_average_precision" if self.recipe.multi_label else "accuracy"

    def plan(self) -> Plan:
        recipe, labels = self.recipe, self.labels[self.rows]
        return make_plan(
            recipe.teaching, self.difficulty, labels, self.taught_labels, recipe.epochs, recipe.seed
        )


def make_job(
    recipe: Recipe,
    samples: SampleSet,
    taught: Taught,
    watched: Mapping[str, np.ndarray],
    parent: Run | None = None,
) -> TrainingJob:
    labels, objective = taught.splits.targets, recipe.teaching.objective
    # With fewer rows to learn from, a run still gets as many steps.
    rows = np.resize(taught.rows_learnt_by(objective), len(taught.splits.train))
    return TrainingJob(
        recipe,
        samples.views[recipe.image_side],
        labels,
        len(samples.classes),
        rows,
        taught_classes(objective, torch.from_numpy(labels), taught.lessons).numpy()[rows],
        taught.difficulty[recipe.scorer][rows],
        {name: split for name, split in watched.items() if len(split)},
        taught.fitted.file if taught.fitted else None,
        taught.glances.get((recipe.student, recipe.stages[0].image_side)),
        samples.others,
        parent.weights if parent and recipe.warm_start else None,
    )


def train_student(
    job: TrainingJob, checkpoint: Path, world: World, on_epoch: Callable[[dict[str, float]], None]
) -> tuple[Student, Record]:
    with seeded(job.recipe.seed, world.device):
        began = time.perf_counter()
        student, trainer = make_trainer(job, checkpoint, world)
        record = trainer.run(on_epoch, spent=time.perf_counter() - began)
    student.finish()
    return student.eval(), record


def say_recipe(recipe: Recipe) -> None:
    say(f"Curriculum {recipe.teaching.reason}")
    if recipe.warm_start:
        say("The student starts from the earlier run's, and so trains for less long")
    for sentence in recipe.trials:
        say(f"Trial: {sentence}")
    if len(recipe.stages) > 1:
        say(f"Stages: {'; '.join(stage_in_words(asdict(stage)) for stage in recipe.stages)}")


def say_epoch(row: dict[str, float]) -> None:
    keys = {split: f"{split}_accuracy" for split in ("train", "val")}
    if "val_mean_average_precision" in row:
        keys = {"val mean average precision": "val_mean_average_precision"}
    shares = "".join(f", {split} {row[key]:.1%}" for split, key in keys.items() if key in row)
    say(f"Epoch {row['epoch']}: loss {row['loss']:.3f}{shares}")


def make_trainer(job: TrainingJob, checkpoint: Path, world: World) -> tuple[Student, Trainer]:
    recipe, objective = job.recipe, job.recipe.teaching.objective
    if is_text := takes_texts(recipe.student):
        student: Student = create_text_student(recipe.student, job.classes, job.pixels[job.rows])
    else:
        student = create_student(recipe.student, job.classes, recipe.image_side)
    if job.start:
        student.body.load_state_dict(read_student(job.start).body.state_dict())
    elif recipe.student in WHITENED:
        stride = max(1, len(job.rows) * recipe.image_side**2 // WHITENING_PIXELS)
        whiten_patches(student, to_input(torch.from_numpy(job.pixels[job.rows[::stride]])))
    if recipe.freezes_wide_filters:
        student.freeze_wide_filters()
    lessons = Lessons.load(job.lessons_file) if job.lessons_file else None
    model: nn.Module = student
    if lessons and objective.feature_weight:
        model = ProjectedStudent(student, lessons, student.classifier)
    model.to(world.device, memory_format=image_layout(world.device))  # type: ignore[call-overload]
    targets = Targets(objective, torch.from_numpy(job.labels), job.classes, lessons, job.rows)
    head = set(model.parameters()) - set(student.body.parameters())
    if recipe.head.start == "solved" and not checkpoint.exists():
        taught = taught_targets(objective, targets.given, lessons)
        _solve_head(job, student, model, targets, taught, world.device)
    elif recipe.head.start == "zero":
        for weight in head:
            nn.init.zeros_(weight)
    multiples: dict[torch.Tensor, float] = dict.fromkeys(head, recipe.head.rate_multiple)
    multiples |= student.rate_multiples()
    return student, Trainer(
        model,
        Optimizers(model, recipe.optimizer, recipe.learning_rate, multiples),
        targets,
        job.plan(),
        recipe.stages,
        (TextFeed if is_text else ImageFeed)(
            recipe, job.pixels, job.labels, job.rows, job.watched, student, world, job.others
        ),
        checkpoint,
        world,
        student.blocks(),
        recipe.teaching.revise,
    )


@torch.no_grad()
def _solve_head(
    job: TrainingJob,
    student: Student,
    model: nn.Module,
    targets: Targets,
    taught: torch.Tensor,
    device: torch.device,
) -> None:
    """On some images of every class. Each rank works out the same."""
    dealt = order_samples(np.zeros(len(job.rows)), job.taught_labels, "balanced", job.recipe.seed)
    chosen = dealt[: job.recipe.head.images]
    rows, side = job.rows[chosen], job.recipe.stages[0].image_side
    if job.frozen_features and not job.start:
        features = send(job.frozen_features[rows], device)
    else:
        student.eval()
        with mixed_precision(device):
            batches = (resized(send(job.pixels[ids], device), side) for ids in chunks(rows, 16))
            features = torch.cat([student.body(samples) for samples in batches])
    projection = model.projection if isinstance(model, ProjectedStudent) else None
    wanted = None if targets.features is None else send(targets.features[rows], device)
    labels = send(taught[rows], device)
    solve_head(features, labels, job.recipe.head.ridge, student.classifier, projection, wanted)
