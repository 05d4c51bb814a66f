"""What the student's own answers change in the plan: revision, and self-paced difficulties."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from tutelage._runtime.devices import send
from tutelage._runtime.ranks import World
from tutelage.curriculum.plan import Plan
from tutelage.curriculum.scorers import to_ranks
from tutelage.losses import are_tags, chances, is_labelled
from tutelage.training.objective import BatchLesson


class Feedback(nn.Module):
    """It changes the plan only between epochs, and is a module so that checkpoints hold it."""

    difficulty: Tensor
    gaps: Tensor

    def __init__(self, plan: Plan, revises: bool, relabels: bool, world: World) -> None:
        super().__init__()
        self.plan, self.revises, self.world = plan, revises, world
        # Some relabelled targets are still wrong, so revision dwells on their gaps less.
        self.gap_weight = 0.5 if relabels else 1.0
        if plan.curriculum.follows_student:
            self.register_buffer("difficulty", torch.tensor(plan.difficulty, dtype=torch.float64))
        if revises:  # Each sample's gap when the epoch began, and when it was last seen.
            self.register_buffer("gaps", torch.ones(2, plan.size, device=world.device))

    def epoch(self, epoch: int) -> np.ndarray:
        plan = self.plan
        if plan.curriculum.follows_student:
            plan = plan.with_difficulty(self.difficulty.clone())
        return plan.epoch(epoch, self.gaps[0].cpu().numpy() if self.revises else None)

    def note_step(self, ids: np.ndarray, logits: Tensor, lesson: BatchLesson) -> None:
        """`ids` are the whole batch, and the others this rank's shard of it."""
        if not self.revises:
            return
        gaps = self.gaps.new_zeros(len(ids))
        self.world.shard(gaps).copy_(self.gap_weight * _gaps(logits, lesson))
        # A sample may come twice in a batch, and every rank must keep the same of its two gaps.
        self.gaps[1].scatter_reduce_(
            0, send(ids, gaps.device), self.world.total(gaps), "amax", include_self=False
        )

    def close_epoch(self, epoch: int, sample_losses: Callable[[], np.ndarray]) -> None:
        if self.plan.curriculum.follows_student and epoch + 1 < self.plan.epochs:
            self.difficulty.copy_(torch.from_numpy(to_ranks(sample_losses())))
        if self.revises:
            self.gaps[0] = self.gaps[1]


@torch.no_grad()
def _gaps(logits: Tensor, lesson: BatchLesson) -> Tensor:
    """The total variation distance from each answer to its blend of label and teacher."""
    labels, taught = lesson.labels, lesson.method != "labels"
    label_share = is_labelled(labels)[:, None] * (lesson.alpha if taught else 1.0)
    error = chances(logits, labels)
    if are_tags(labels):
        error -= label_share * labels
    else:
        error.scatter_add_(1, labels[:, None].clamp(min=0), -label_share)
    if taught:
        error -= (1 - label_share) * chances(lesson.teacher_logits, labels)
    return error.abs().amax(1) if are_tags(labels) else error.abs().sum(1) / 2
