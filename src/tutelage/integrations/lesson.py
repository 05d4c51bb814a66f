"""What one batch is taught, whichever framework fetched it."""

from typing import NamedTuple

import torch
from torch import Tensor

from tutelage.curriculum.arrays import look_up
from tutelage.curriculum.plan import Plan
from tutelage.errors import UserError
from tutelage.losses import LOSSES
from tutelage.teacher.lessons import Lessons


class Lesson(NamedTuple):
    """A tuple, so that frameworks pin it and move it to the device with its batch."""

    ids: Tensor
    teacher_logits: Tensor
    labels: Tensor
    position: int
    """How many samples all ranks had drawn in the run before this batch."""
    progress: float
    temperature: float
    alpha: float
    method: str

    def loss(self, student_logits: Tensor) -> Tensor:
        """The distillation loss at this point of the run, averaged over the batch."""
        labels = self.labels.to(student_logits.device)
        return LOSSES[self.method](
            student_logits, self.teacher_logits, labels, self.temperature, self.alpha, self.progress
        )


class Tutor:
    """Cuts a teacher's lessons on a whole dataset into one `Lesson` a batch."""

    def __init__(self, lessons: Lessons, samples: int, loss: str, alpha: float) -> None:
        if len(lessons) != samples:
            raise UserError(
                f"the lessons are for {len(lessons)} samples, but the dataset has {samples}; "
                "call tutelage.teach on the dataset that you train on"
            )
        if not 0 <= alpha <= 1:
            raise UserError(f"alpha must be in [0, 1], not {alpha}")
        look_up(LOSSES, loss, "loss")
        # Workers get a copy of this object, so it leaves out the large features.
        self.logits, self.labels = lessons.logits, lessons.labels
        self.method, self.alpha = loss, alpha

    def lesson(self, ids: list[int], plan: Plan, position: int) -> Lesson:
        rows = torch.tensor(ids)
        return Lesson(
            ids=rows,
            teacher_logits=self.logits[rows],
            labels=self.labels[rows],
            position=position,
            progress=plan.progress(position),
            temperature=plan.temperature(position),
            alpha=self.alpha,
            method=self.method,
        )
