"""A curriculum is an order, a pacing and a temperature schedule. Each name is a preset."""

from dataclasses import dataclass, field, replace
from typing import Any

from tutelage.curriculum.arrays import look_up
from tutelage.curriculum.ordering import ORDERS
from tutelage.curriculum.pacing import PACINGS, SCHEDULES, Temperatures
from tutelage.errors import UserError


@dataclass(frozen=True)
class Curriculum:
    order: str = "shuffled"
    """With no pacing, the order of each epoch. With one, the order of entry into the pool."""
    pacing: str | None = None
    schedule: str = "constant"
    temperatures: Temperatures = field(default_factory=Temperatures)
    pool_start: float = 0.1
    pool_full_at: float = 0.8
    follows_student: bool = False
    """Whether the student's own loss replaces the difficulties between epochs."""

    def __post_init__(self) -> None:
        look_up(ORDERS, self.order, "order")
        look_up(SCHEDULES, self.schedule, "temperature schedule")
        if self.pacing is not None:
            look_up(PACINGS, self.pacing, "pacing")
        if not (0 <= self.pool_start <= 1 and 0 < self.pool_full_at <= 1):
            raise UserError("pool_start must be in [0, 1], and pool_full_at in (0, 1]")

    @property
    def reads_difficulty(self) -> bool:
        return ORDERS[self.order].direction != 0

    def share(self, progress: float) -> float:
        if self.pacing is None:
            return 1.0
        return PACINGS[self.pacing](progress, self.pool_start, self.pool_full_at)

    def temperature(self, progress: float) -> float:
        return self.temperatures.at(progress, self.schedule)

    def adjusted(self, **changes: Any) -> "Curriculum":
        """A copy with the changes that are not None."""
        return replace(self, **{key: value for key, value in changes.items() if value is not None})


CURRICULA = {name: Curriculum(name) for name in ORDERS} | {
    "easy-to-hard": Curriculum("cba", "progress", "falling"),
    "hard-to-easy": Curriculum("cbd", "progress", "rising"),
    "random-pacing": Curriculum("balanced", "progress", "falling"),
    "self-paced": Curriculum("cba", "progress", "falling", follows_student=True),
}
