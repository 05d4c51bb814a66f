"""What was decided for a run. Nothing here is open: validation refuses a missing value."""

from dataclasses import replace
from typing import Literal

from pydantic.dataclasses import dataclass

from tutelage.curriculum.presets import Curriculum


@dataclass(frozen=True)
class Objective:
    """What the student is asked to match. The fields are the settings of the same names."""

    loss: str
    alpha: float
    feature_weight: float
    relabel: bool
    lift_rare: bool
    smoothing: float
    balance: float

    @property
    def reads_teachers_answers(self) -> bool:
        return self.loss != "labels" or self.relabel


@dataclass(frozen=True)
class TeachingRecipe:
    """The part of a recipe that serves any student, in any training loop."""

    preset: str
    curriculum: Curriculum
    revise: bool
    objective: Objective
    reason: str
    """Why these were chosen, in one line."""


@dataclass(frozen=True)
class Stage:
    steps: int
    """0 for the stage in which the head is solved."""
    image_side: int
    frozen: float
    """The share of the body's blocks, from the first on, that do not learn."""


@dataclass(frozen=True)
class TeacherChoice:
    name: str = "none"
    side: int | None = None
    """None if there is no teacher."""
    glance_side: int = 0
    """0 for no glance."""


@dataclass(frozen=True)
class Head:
    """How the student's new layers start and learn: its class layer, and the feature projection."""

    start: Literal["solved", "zero", "random"]
    rate_multiple: float = 1
    """Their learning rate, as a multiple of the body's."""
    ridge: float = 0
    """The penalty of a solved start, as a multiple of the features' mean variance."""
    images: int = 0
    """The most images that a solved start is fitted on."""


@dataclass(frozen=True)
class Recipe:
    teacher: TeacherChoice
    student: str
    head: Head
    freezes_wide_filters: bool
    """Whether depthwise filters over 3x3 stay as they are, in the blocks that learn too."""
    stages: tuple[Stage, ...]
    """Their steps add up to those of the epochs."""
    teaching: TeachingRecipe
    scorer: str
    epochs: int
    batch_size: int
    optimizer: str
    learning_rate: float
    augment: str
    least_crop: float
    mirror: bool
    flip: float
    turn: float
    seed: int
    trials: tuple[str, ...] = ()
    """What the quick trials showed and what followed from it, a sentence each."""
    warm_start: bool = False
    """Whether the student's body starts as that of the run which --from names."""
    multi_label: bool = False

    @property
    def image_side(self) -> int:
        """The side that is shipped."""
        return self.stages[-1].image_side

    def with_seed(self, seed: int) -> "Recipe":
        return replace(self, seed=seed)
