"""How much of the data, and what temperature, a point in training allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tutelage.curriculum.arrays import look_up
from tutelage.errors import UserError

Pacing = Callable[[float, float, float], float]
"""(progress, starting share, progress at which the pool is full) -> the pool's share."""


def _growing(shape: Callable[[float], float]) -> Pacing:
    """The family of Wu, Dyer and Neyshabur (2021)."""

    def share(progress: float, start: float, full_at: float) -> float:
        return 1.0 if progress >= full_at else start + (1 - start) * shape(progress / full_at)

    return share


def _staged(progress: float, start: float, full_at: float) -> float:
    return 0.3 if progress < 0.3 else 0.7 if progress < 0.7 else 1.0


PACINGS: dict[str, Pacing] = {
    "progress": lambda progress, start, full_at: max(start, progress),
    "staged": _staged,
    "linear": _growing(lambda u: u),
    "quadratic": _growing(lambda u: u * u),
    "root": _growing(math.sqrt),
    "exponential": _growing(lambda u: math.expm1(10 * u) / math.expm1(10)),
    "log": _growing(lambda u: min(1.0, 1 + 0.1 * math.log(u + math.exp(-10)))),
    "step": _growing(lambda u: 0.0),
}

SCHEDULES: dict[str, Callable[["Temperatures", float], float]] = {
    "constant": lambda t, progress: t.base,
    "falling": lambda t, progress: t.highest - progress * (t.highest - t.lowest),
    "rising": lambda t, progress: t.lowest + progress * (t.highest - t.lowest),
}


@dataclass(frozen=True)
class Temperatures:
    base: float = 3.0
    lowest: float = 2.0
    highest: float = 5.0

    def __post_init__(self) -> None:
        if not all(0 < value < math.inf for value in (self.base, self.lowest, self.highest)):
            raise UserError("temperatures must be positive and finite")
        if self.lowest > self.highest:
            raise UserError(
                f"min_temperature ({self.lowest:g}) is above max_temperature ({self.highest:g})"
            )

    def at(self, progress: float, schedule: str) -> float:
        return look_up(SCHEDULES, schedule, "temperature schedule")(self, progress)
