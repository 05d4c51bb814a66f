"""A curriculum as an index sampler, for anyone's DataLoader."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.data import DistributedSampler

from tutelage.curriculum.arrays import look_up
from tutelage.curriculum.plan import Plan
from tutelage.curriculum.presets import CURRICULA, Curriculum
from tutelage.errors import UserError

_CHUNK = 4096


class CurriculumSampler(DistributedSampler):
    """Yields the same number of ids every epoch, from the pool that the curriculum allows.

    `difficulty` holds one number in [0, 1] a sample. It may be a mapping from id to difficulty
    if there are `labels`; the samples that it leaves out are in the pool from the start.

    Until `set_epoch` is first called, each finished pass moves on to the next epoch.

    Ranks take turns at one shared plan. `rank` and `num_replicas` default to those of the process
    group, except under Accelerate, which shards by itself. This is a `DistributedSampler` because
    Lightning shuffles and shards any other kind.
    """

    def __init__(
        self,
        difficulty: Any,
        labels: Any = None,
        curriculum: str | Curriculum = "easy-to-hard",
        epochs: int | None = None,
        seed: int = 0,
        *,
        pacing: str | None = None,
        pool_start: float | None = None,
        pool_full_at: float | None = None,
        schedule: str | None = None,
        base_temperature: float | None = None,
        min_temperature: float | None = None,
        max_temperature: float | None = None,
        num_replicas: int | None = None,
        rank: int | None = None,
    ) -> None:
        # DistributedSampler.__init__ needs the process group, which Lightning starts later.
        if not isinstance(curriculum, Curriculum):
            curriculum = look_up(CURRICULA, curriculum, "curriculum")
        given = {"base": base_temperature, "lowest": min_temperature, "highest": max_temperature}
        curriculum = curriculum.adjusted(
            pacing=pacing,
            pool_start=pool_start,
            pool_full_at=pool_full_at,
            schedule=schedule,
            temperatures=replace(
                curriculum.temperatures, **{k: t for k, t in given.items() if t is not None}
            ),
        )
        if epochs is None and curriculum.pacing is None and curriculum.schedule == "constant":
            epochs = 1
        if epochs is None or not float(epochs).is_integer():
            raise UserError(f"epochs must be the whole number of epochs in the run, not {epochs}")
        difficulty, unscored = _densify(difficulty, labels)
        self.plan = Plan(difficulty, labels, curriculum, int(epochs), seed, unscored)
        self.seed, self.epoch = seed, 0
        self._given_shard = _checked_shard(rank, num_replicas)
        self._drawn = 0  # in this epoch, by all ranks together
        self._passes = 0  # begun since the epoch was chosen
        self._epoch_is_set = self._resuming = self._rescored = False

    @property
    def rank(self) -> int:  # type: ignore[override]
        return (self._given_shard or _ambient_shard())[0]

    @property
    def num_replicas(self) -> int:  # type: ignore[override]
        return (self._given_shard or _ambient_shard())[1]

    @property
    def position(self) -> int:
        """How many samples all ranks have drawn in the run, prefetched ones included."""
        return self.epoch * self.plan.size + self._drawn

    def __len__(self) -> int:
        return -(-self.plan.size // self.num_replicas)

    def __iter__(self) -> Iterator[Any]:
        # torchdata drops the iterator of a finished epoch unread, so this one case cannot wait.
        if self._resuming and self._drawn >= self.plan.size:
            self._resuming = False
            return iter(())
        return self._draw()

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of every later pass. A position just loaded for that epoch is kept."""
        if not isinstance(epoch, Integral) or epoch < 0:
            raise UserError(f"the epoch must be a whole number from 0 up, not {epoch!r}")
        if not (self._resuming and epoch == self.epoch):
            self._move_to(int(epoch))
        self._epoch_is_set = True

    def set_difficulty(self, difficulty: Any) -> None:
        """Replace the difficulties between epochs, with the same values on every rank."""
        self._rescore(*_densify(difficulty, self.plan.groups))

    def temperature(self, seen: int = 0) -> float:
        """For the batch that follows `seen` of this rank's samples in the current epoch.

        The caller counts, because workers draw from the sampler ahead of the loss.
        """
        return self.plan.temperature(self.epoch * self.plan.size + seen * self.num_replicas)

    def state_dict(self) -> dict[str, Any]:
        """The same on every rank, and good for any number of ranks."""
        plan = self.plan
        state: dict[str, Any] = {
            "size": plan.size,
            "epoch": self.epoch,
            "drawn": min(self._drawn, plan.size),
        }
        if self._rescored:
            state["difficulty"] = torch.from_numpy(plan.difficulty)
            state["unscored"] = None if plan.unscored is None else torch.from_numpy(plan.unscored)
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass yields the rest of the saved epoch."""
        if state["size"] != self.plan.size:
            raise UserError(f"the saved state is for {state['size']} samples, not {self.plan.size}")
        if "difficulty" in state:
            unscored = state["unscored"]
            self._rescore(state["difficulty"], None if unscored is None else unscored.cpu().numpy())
        # torchdata loads only once iteration starts, after the loop has asked for the next epoch.
        if self._epoch_is_set and not self._passes and self.epoch == state["epoch"] + 1:
            return
        self._move_to(state["epoch"])
        self._drawn, self._resuming = state["drawn"], True

    def _move_to(self, epoch: int) -> None:
        self.epoch, self._drawn, self._passes, self._resuming = epoch, 0, 0, False

    def _rescore(self, difficulty: Any, unscored: np.ndarray | None) -> None:
        old = self.plan
        self.plan = Plan(difficulty, old.groups, old.curriculum, old.epochs, old.seed, unscored)
        # Callers refill one array every epoch, which must not change a state already taken.
        self.plan.difficulty = self.plan.difficulty.copy()
        self._rescored = True

    def _begin_pass(self) -> None:
        if not self._epoch_is_set and self._drawn >= self.plan.size:
            self._move_to(self.epoch + 1)
        if not self._resuming:
            self._drawn = 0
        self._resuming = False
        self._passes += 1
        if self._passes == 3:
            _warn(f"is starting epoch {self.epoch} a third time: call set_epoch before each epoch")
        if self.plan.curriculum.follows_student and self.epoch and not self._rescored:
            _warn("is self-paced: pass the student's ranked losses to set_difficulty each epoch")

    def _draw(self) -> Iterator[int]:
        self._begin_pass()
        yield from self._draw_from(self._drawn)

    def _draw_from(self, drawn: int) -> Iterator[int]:
        epoch, replicas = self.epoch, self.num_replicas
        ids = self.plan.epoch(epoch)
        # The epoch's first ids fill its last round, so that all ranks take the same steps.
        padding = (drawn - len(ids)) % replicas
        mine = np.append(ids, np.resize(ids[:padding], padding))[drawn + self.rank :: replicas]
        chunks = (mine[start : start + _CHUNK].tolist() for start in range(0, len(mine), _CHUNK))
        for index in chain.from_iterable(chunks):
            if self.epoch != epoch:
                _warn(
                    f"had drawn from epoch {epoch} before set_epoch({self.epoch}). To resume in "
                    "Lightning, add tutelage.integrations.lightning.SamplerCheckpoint"
                )
                yield from self._draw_from(drawn)
                return
            self._drawn = drawn = drawn + replicas
            yield index


def _densify(difficulty: Any, labels: Any) -> tuple[Any, np.ndarray | None]:
    """Difficulties for all samples, and which of them a mapping left out."""
    if not isinstance(difficulty, Mapping):
        return difficulty, None
    if labels is None:
        raise UserError("a mapping of difficulties needs labels, which say how many samples exist")
    count = len(labels)
    for index in difficulty:
        if not isinstance(index, Integral) or not 0 <= int(index) < count:
            raise UserError(f"difficulty names sample {index!r}, but ids run from 0 to {count - 1}")
    dense, unscored = np.full(count, 0.5), np.ones(count, bool)
    dense[list(difficulty)], unscored[list(difficulty)] = list(difficulty.values()), False
    return dense, unscored


def _checked_shard(rank: int | None, replicas: int | None) -> tuple[int, int] | None:
    if rank is None and replicas in (None, 1):
        return None if replicas is None else (0, 1)
    if rank is None or replicas is None or not 0 <= rank < replicas:
        raise UserError("give both num_replicas and a rank from 0 to num_replicas - 1")
    return rank, replicas


def _ambient_shard() -> tuple[int, int]:
    accelerate = sys.modules.get("accelerate.state")
    if accelerate and accelerate.is_initialized():
        return 0, 1
    if dist.is_available() and dist.is_initialized():
        return dist.get_rank(), dist.get_world_size()
    return 0, 1


def _warn(complaint: str) -> None:
    warnings.warn(f"CurriculumSampler {complaint}", stacklevel=2)
