"""The one training loop. Everything in a step is a function of the seed and the step's number."""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tutelage._runtime.batching import prefetched
from tutelage._runtime.devices import reseed, send
from tutelage._runtime.precision import mixed_precision
from tutelage._runtime.progress import progress
from tutelage._runtime.ranks import World
from tutelage.curriculum.plan import Plan
from tutelage.errors import UserError
from tutelage.losses import is_labelled
from tutelage.recipe.recipe import Stage
from tutelage.training.checkpoint import Checkpoint
from tutelage.training.feedback import Feedback
from tutelage.training.objective import Targets, answers_rightly, loss_of_no_class
from tutelage.training.optimizers import Optimizers
from tutelage.training.projection import split_output

SECONDS_BETWEEN_CHECKPOINTS = 20
WEIGHT_OF_NO_CLASS = 0.25
"""Such a sample is taught to favour none of the classes (Hendrycks et al. 2019)."""


class Step(NamedTuple):
    number: int
    epoch: int
    stage: Stage
    position: int
    """How many samples the run drew before this step."""
    ids: np.ndarray
    """The whole batch, of which each rank takes its shard."""


class Feed(Protocol):
    """Where the loop gets its inputs, and its measurements between epochs."""

    rows: np.ndarray
    """The plan's id i stands for row `rows[i]` of the targets."""

    def read(self, step: Step) -> Any:
        """This rank's raw batch. Runs on a background thread, a step ahead."""

    def inputs(self, step: Step, raw: Any) -> Tensor:
        """Any that follow the step's own belong to no class."""

    def finish(self) -> None:
        """After the last step, and before the last measurements."""

    def accuracies(self) -> dict[str, float]: ...

    def sample_losses(self) -> np.ndarray: ...


@dataclass
class Record:
    """How far a run has come. With the weights and optimisers, it is all that a resume needs."""

    step: int = 0
    seconds: float = 0.0
    """Spent in training steps, without evaluation."""
    earlier_seconds: float = 0.0
    """The part of that from before the last resume."""
    history: list[dict[str, float]] = field(default_factory=list)
    tally: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    """Summed loss, right answers and labelled samples of the epoch so far."""


@dataclass
class Trainer:
    model: nn.Module
    optimizers: Optimizers
    targets: Targets
    plan: Plan
    stages: Sequence[Stage]
    feed: Feed
    checkpoint_file: Path
    world: World
    blocks: Sequence[Sequence[nn.Parameter]] = ()
    """The weights that a stage may freeze, from the first block on."""
    revise: bool = False

    def __post_init__(self) -> None:
        self.stage_ends = list(accumulate(stage.steps for stage in self.stages))
        self.total_steps = self.stage_ends[-1]
        self.steps_per_epoch, spare = divmod(self.total_steps, self.plan.epochs)
        assert not spare, "the stages must fill whole epochs"
        if self.plan.size // self.steps_per_epoch < 2 * self.world.size:
            raise UserError("each process needs two samples a step; raise --batch-size")
        self.feedback = Feedback(self.plan, self.revise, self.targets.objective.relabel, self.world)
        saved = nn.ModuleDict({"model": self.model, "feedback": self.feedback})
        self.checkpoint = Checkpoint(self.checkpoint_file, saved, self.optimizers.parts)
        self._stage: Stage | None = None
        self._replica = self.model

    def run(
        self, on_epoch: Callable[[dict[str, float]], None] = lambda row: None, spent: float = 0.0
    ) -> Record:
        """`spent` seconds went into making the model ready."""
        saved = self.checkpoint.restore()
        record = Record(**saved) if saved else Record(seconds=spent)
        record.earlier_seconds = record.seconds if saved else 0.0
        with progress("Training", self.total_steps, record.step) as advance:
            for epoch in range(len(record.history), self.plan.epochs):
                self._train_epoch(epoch, record, advance)
                self._close_epoch(epoch, record)
                self._save(record)
                on_epoch(record.history[-1])
        return record

    def _steps(self, epoch: int, first: int) -> Iterator[Step]:
        """Batches differ in size by at most one, so that no epoch ends on a stray few samples."""
        position = epoch * self.plan.size
        batches = np.array_split(self.feedback.epoch(epoch), self.steps_per_epoch)
        for number, ids in enumerate(batches, epoch * self.steps_per_epoch):
            if number >= first:
                stage = self.stages[bisect_right(self.stage_ends, number)]
                yield Step(number, epoch, stage, position, ids)
            position += len(ids)

    def _train_epoch(self, epoch: int, record: Record, advance: Callable[[int], None]) -> None:
        self.model.train()
        tally = send(torch.tensor(record.tally), self.world.device)
        before = record.seconds
        began = saved = time.perf_counter()
        steps = self._steps(epoch, record.step)
        for step, raw in prefetched(lambda step: (step, self.feed.read(step)), steps):
            if step.stage != self._stage:
                self._enter(step.stage)
            tally += self.world.total(self._train_step(step, raw))
            advance(1)
            now = time.perf_counter()
            record.step, record.seconds = step.number + 1, before + now - began
            if now - saved > SECONDS_BETWEEN_CHECKPOINTS:
                record.tally, saved = tally.tolist(), now
                self._save(record)
        record.tally = tally.tolist()

    def _enter(self, stage: Stage) -> None:
        self._stage = stage
        for number, block in enumerate(self.blocks):
            for weight in block:
                weight.requires_grad_(number >= round(stage.frozen * len(self.blocks)))
        self.model.train()
        if self.world.size > 1:  # A wrapper is bound to the weights that learnt when it was made.
            self._replica = self.model
            self._replica = DistributedDataParallel(self.model)

    def _train_step(self, step: Step, raw: Any) -> Tensor:
        world = self.world
        rows = self.feed.rows[world.shard(step.ids)]
        reseed((self.plan.seed * 1_000_003 + step.number) * world.size + world.rank, world.device)
        done, temperature = step.number / self.total_steps, self.plan.temperature(step.position)
        lesson = self.targets.lesson(rows, step.position, done, temperature).on(world.device)
        inputs = self.feed.inputs(step, raw)
        with mixed_precision(world.device):
            output = self._replica(inputs)
        output, of_no_class = split_output(output, len(rows))
        loss = lesson.loss(output)
        if len(of_no_class):
            loss = loss + WEIGHT_OF_NO_CLASS * loss_of_no_class(of_no_class, lesson.labels)
        # Ranks' gradients are averaged, and their shards may be uneven.
        (loss * (len(rows) * world.size / len(step.ids))).backward()
        self.optimizers.step(step.number, self.total_steps)
        with torch.no_grad():
            logits, given = (
                lesson.student_logits(output),
                send(self.targets.given[rows], world.device),
            )
            self.feedback.note_step(step.ids, logits, lesson)
            right, labelled = answers_rightly(logits, given).sum(), is_labelled(given).sum()
            return torch.stack([loss * len(rows), right, labelled])

    def _close_epoch(self, epoch: int, record: Record) -> None:
        loss, right, labelled = record.tally
        if not math.isfinite(loss):
            raise UserError("training diverged; use a lower --learning-rate, with a new --out")
        if record.step == self.total_steps:
            began = time.perf_counter()
            self.feed.finish()
            record.seconds += time.perf_counter() - began
        row = {
            "epoch": epoch + 1,
            "loss": loss / self.plan.size,
            **({"train_accuracy": right / labelled} if labelled else {}),
            **self.feed.accuracies(),
            "seconds": record.seconds,
        }
        self.feedback.close_epoch(epoch, self.feed.sample_losses)
        record.history.append(row)
        record.tally = Record().tally

    def _save(self, record: Record) -> None:
        if self.world.is_first:
            self.checkpoint.save(asdict(record))
