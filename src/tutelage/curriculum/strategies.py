"""Step-by-step curricula for a loop that asks about one sample at a time.

After AiDotNet's strategies of the same names, Bengio et al. (2009) and Kumar et al. (2010).
"""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from tutelage.curriculum.arrays import as_difficulty, check_difficulty
from tutelage.curriculum.ordering import ORDERS
from tutelage.curriculum.pacing import Temperatures
from tutelage.curriculum.presets import CURRICULA, Curriculum
from tutelage.errors import UserError
from tutelage.losses import kd_loss

# 1 - 0.3 is not 0.7 in floating point, and a float32 0.3 is above a float64 one.
_ROUNDING = 1e-7


class CurriculumStrategy:
    preset: ClassVar[Curriculum]

    def __init__(
        self,
        base_temperature: float = 3.0,
        alpha: float = 0.3,
        min_temperature: float = 2.0,
        max_temperature: float = 5.0,
        total_steps: int = 100,
        sample_difficulties: Mapping[int, float] | Any = None,
        *,
        pacing: str = "progress",
        anneal: bool = True,
        pool_start: float = 0.0,
        pool_full_at: float | None = None,
    ) -> None:
        if not 0 <= alpha <= 1:
            raise UserError(f"alpha must be in [0, 1], not {alpha}")
        if total_steps < 1:
            raise UserError(f"total_steps must be at least 1, not {total_steps}")
        self.alpha, self.total_steps, self.step = alpha, total_steps, 0
        self.curriculum = self.preset.adjusted(
            pacing=pacing,
            schedule=None if anneal else "constant",
            temperatures=Temperatures(base_temperature, min_temperature, max_temperature),
            pool_start=pool_start,
            pool_full_at=pool_full_at,
        )
        self._difficulties: dict[int, float] = {}
        if isinstance(sample_difficulties, Mapping):
            for index, difficulty in sample_difficulties.items():
                self.set_sample_difficulty(index, difficulty)
        elif sample_difficulties is not None:
            self._difficulties = dict(enumerate(as_difficulty(sample_difficulties).tolist()))

    @property
    def progress(self) -> float:
        return min(max(self.step / self.total_steps, 0.0), 1.0)

    def update_progress(self, step: int) -> None:
        self.step = step

    def get_sample_difficulty(self, index: int) -> float | None:
        return self._difficulties.get(int(index))

    def set_sample_difficulty(self, index: int, difficulty: float) -> None:
        self._difficulties[int(index)] = check_difficulty(index, difficulty)

    def should_include_sample(self, index: int) -> bool:
        """An unscored sample is always included, and so is every sample in the last step."""
        difficulty = self.get_sample_difficulty(index)
        if difficulty is None or self.step >= self.total_steps - 1:
            return True
        easiest_first = ORDERS[self.curriculum.order].direction > 0
        depth = difficulty if easiest_first else 1 - difficulty
        return depth <= self.curriculum.share(self.progress) + _ROUNDING

    def compute_curriculum_temperature(self) -> float:
        return self.curriculum.temperature(self.progress)

    def compute_loss(
        self, student_logits: Tensor, teacher_logits: Tensor, labels: Tensor | None = None
    ) -> Tensor:
        temperature = self.compute_curriculum_temperature()
        return kd_loss(student_logits, teacher_logits, labels, temperature, self.alpha)


class EasyToHardCurriculumStrategy(CurriculumStrategy):
    """Includes a sample once progress reaches its difficulty. The temperature falls."""

    preset = CURRICULA["easy-to-hard"]


class HardToEasyCurriculumStrategy(CurriculumStrategy):
    """Includes a sample once progress reaches 1 - its difficulty. The temperature rises."""

    preset = CURRICULA["hard-to-easy"]
