"""The one training loop. Everything in a step is a function of the seed and the step's number."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tutelage._runtime.batching import prefetched
from tutelage._runtime.precision import mixed_precision, trains_in_bfloat16
from tutelage._runtime.progress import progress
from tutelage._runtime.ranks import World
from tutelage.curriculum.plan import Plan
from tutelage.curriculum.scorers import to_ranks
from tutelage.errors import UserError
from tutelage.training.checkpoint import Checkpoint
from tutelage.training.objective import Objective
from tutelage.training.optimizers import Optimizers

SECONDS_BETWEEN_CHECKPOINTS = 20


class Step(NamedTuple):
    number: int
    epoch: int
    position: int
    """How many samples the run drew before this step."""
    ids: np.ndarray
    """The whole batch, of which each rank takes its shard."""


class Feed(Protocol):
    """Where the loop gets its inputs, and its measurements between epochs."""

    def read(self, step: Step) -> Any:
        """This rank's raw batch. Runs on a background thread, a step ahead."""

    def inputs(self, step: Step, raw: Any) -> Tensor: ...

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
    objective: Objective
    optimizers: Optimizers
    plan: Plan
    feed: Feed
    batch_size: int
    checkpoint_file: Path
    world: World

    def __post_init__(self) -> None:
        self.steps_per_epoch = math.ceil(self.plan.size / self.batch_size)
        self.total_steps = self.steps_per_epoch * self.plan.epochs
        if self.plan.size // self.steps_per_epoch < 2 * self.world.size:
            raise UserError("each process needs two samples a step; raise --batch-size")
        self.mixed = trains_in_bfloat16(self.objective, self.world.device)
        # Self-paced difficulties are a buffer, so that they are saved with the weights.
        self.difficulty = torch.tensor(self.plan.difficulty, dtype=torch.float64)
        saved = nn.ModuleDict({"objective": self.objective})
        if self.plan.curriculum.follows_student:
            saved.register_buffer("difficulty", self.difficulty)
        # Each sample's gap when the epoch began, which fixes its plan, and when it was last seen.
        self.gaps = torch.ones(2, self.plan.size, device=self.world.device)
        self.revises = self.objective.targets.revise
        if self.revises:
            saved.register_buffer("gaps", self.gaps)
        self.checkpoint = Checkpoint(self.checkpoint_file, saved, self.optimizers.parts)

    def run(self, on_epoch: Callable[[dict[str, float]], None]) -> Record:
        record = Record(**self.checkpoint.restore() or {})
        record.earlier_seconds = record.seconds
        model: nn.Module = self.objective
        if self.world.size > 1:
            model = DistributedDataParallel(model)
        with progress("Training", self.total_steps, record.step) as advance:
            for epoch in range(len(record.history), self.plan.epochs):
                if self.plan.curriculum.follows_student:
                    self.plan = self.plan.with_difficulty(self.difficulty.clone())
                self._train_epoch(model, epoch, record, advance)
                self._close_epoch(epoch, record)
                self._save(record)
                on_epoch(record.history[-1])
        return record

    def _steps(self, epoch: int, first: int) -> Iterator[Step]:
        """Batches differ in size by at most one, so that no epoch ends on a stray few samples."""
        position = epoch * self.plan.size
        gaps = self.gaps[0].cpu().numpy() if self.revises else None
        batches = np.array_split(self.plan.epoch(epoch, gaps), self.steps_per_epoch)
        for number, ids in enumerate(batches, epoch * self.steps_per_epoch):
            if number >= first:
                yield Step(number, epoch, position, ids)
            position += len(ids)

    def _train_epoch(
        self, model: nn.Module, epoch: int, record: Record, advance: Callable[[int], None]
    ) -> None:
        model.train()
        tally = torch.tensor(record.tally, device=self.world.device)
        before = record.seconds
        began = saved = time.perf_counter()
        steps = self._steps(epoch, record.step)
        for step, raw in prefetched(lambda step: (step, self.feed.read(step)), steps):
            tally += self.world.total(self._train_step(model, step, raw))
            advance(1)
            now = time.perf_counter()
            record.step, record.seconds = step.number + 1, before + now - began
            if now - saved > SECONDS_BETWEEN_CHECKPOINTS:
                record.tally, saved = tally.tolist(), now
                self._save(record)
        record.tally = tally.tolist()

    def _train_step(self, model: nn.Module, step: Step, raw: Any) -> Tensor:
        ids = self.world.shard(step.ids)
        seed = (self.plan.seed * 1_000_003 + step.number) * self.world.size + self.world.rank
        torch.default_generator.manual_seed(seed)  # for dropout
        inputs = self.feed.inputs(step, raw)
        done = step.number / self.total_steps
        with mixed_precision(self.world.device, self.mixed):
            loss, tally, gaps = model(inputs, ids, self.plan.temperature(step.position), done)
        if self.world.size > 1:  # Ranks' gradients are averaged, and their shards may be uneven.
            loss = loss * (len(ids) * self.world.size / len(step.ids))
        loss.backward()
        self.optimizers.step(step.number, self.total_steps)
        if gaps is not None:
            self._note_gaps(step.ids, gaps)
        return tally

    def _note_gaps(self, ids: np.ndarray, own: Tensor) -> None:
        gaps = own.new_zeros(len(ids))
        self.world.shard(gaps).copy_(own)
        places = torch.from_numpy(ids).to(gaps.device, non_blocking=gaps.is_cuda)
        # A sample may come twice in a batch, and every rank must keep the same of its two gaps.
        self.gaps[1].scatter_reduce_(0, places, self.world.total(gaps), "amax", include_self=False)

    def _close_epoch(self, epoch: int, record: Record) -> None:
        loss, right, labelled = record.tally
        if not math.isfinite(loss):
            raise UserError("training diverged; use a lower --learning-rate, with a new --out")
        row = {
            "epoch": epoch + 1,
            "loss": loss / self.plan.size,
            "train_accuracy": right / max(labelled, 1),
            **self.feed.accuracies(),
            "seconds": record.seconds,
        }
        if self.plan.curriculum.follows_student and epoch + 1 < self.plan.epochs:
            self.difficulty.copy_(torch.from_numpy(to_ranks(self.feed.sample_losses())))
        self.gaps[0] = self.gaps[1]
        record.history.append(row)
        record.tally = Record().tally

    def _save(self, record: Record) -> None:
        if self.world.is_first:
            self.checkpoint.save(asdict(record))
