"""A DataLoader that brings each batch's lesson with it: for plain loops, Lightning, Accelerate."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from torch.utils.data import DataLoader, Dataset, DistributedSampler, default_collate

from tutelage.curriculum.plan import Plan
from tutelage.curriculum.sampler import CurriculumSampler
from tutelage.errors import UserError
from tutelage.integrations.lesson import Lesson, Tutor
from tutelage.teacher.lessons import Lessons

Draw = tuple[int, int]
"""A sample's id, and the position in the run at which it was drawn."""


class LessonLoader(DataLoader):
    """Yields `(batch, lesson)`, where `lesson.loss(student_logits)` is the loss to minimise.

    A sample carries its position through the workers, so however far ahead they run, a batch gets
    the temperature of its own place in the run. Other options are those of `DataLoader`.
    """

    def __init__(
        self,
        dataset: Any,
        lessons: Lessons,
        sampler: CurriculumSampler,
        batch_size: int = 1,
        *,
        loss: str = "kd",
        alpha: float = 0.3,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(sampler, CurriculumSampler) or sampler.plan.size != len(dataset):
            raise UserError(f"sampler must be a CurriculumSampler of all {len(dataset)} samples")
        if batch_size is None or options.get("shuffle") or options.get("batch_sampler"):
            raise UserError("the sampler sets the order: give batch_size, and no shuffle")
        tutor = Tutor(lessons, len(dataset), loss, alpha)
        super().__init__(
            _Drawn(dataset),
            batch_size,
            sampler=_Draws(sampler),
            collate_fn=partial(_collate, collate_fn or default_collate, tutor, sampler.plan),
            **options,
        )
        self._sampler = sampler
        self._handed_out: int | None = None

    def __iter__(self) -> Iterator[tuple[Any, Lesson]]:  # type: ignore[override]
        # Being a generator delays prefetching: on resuming, Lightning calls iter before set_epoch.
        for batch, lesson in super().__iter__():
            self._handed_out = lesson.position + len(lesson.ids) * self._sampler.num_replicas
            yield batch, lesson

    def state_dict(self) -> dict[str, Any]:
        """The sampler's state, less what the workers have prefetched."""
        state = self._sampler.state_dict()
        if self._handed_out is not None:
            in_epoch = self._handed_out - state["epoch"] * state["size"]
            state["drawn"] = min(state["drawn"], max(in_epoch, 0))
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._sampler.load_state_dict(state)
        self._handed_out = None


class _Draws(DistributedSampler):
    """The sampler's ids with their positions. Lightning leaves a `DistributedSampler` alone."""

    def __init__(self, sampler: CurriculumSampler) -> None:
        self.sampler = sampler

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[Draw]:
        # Every rank gives the position at which the round began, so their temperatures agree.
        replicas = self.sampler.num_replicas
        return ((index, self.sampler.position - replicas) for index in self.sampler)

    def set_epoch(self, epoch: int) -> None:
        self.sampler.set_epoch(epoch)


class _Drawn(Dataset):
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, draw: Draw) -> tuple[Any, int, int]:
        return self.dataset[draw[0]], *draw


def _collate(
    collate: Callable[[list[Any]], Any], tutor: Tutor, plan: Plan, drawn: list[tuple[Any, int, int]]
) -> tuple[Any, Lesson]:
    items, ids, positions = zip(*drawn, strict=True)
    return collate(list(items)), tutor.lesson(list(ids), plan, positions[0])
