"""What was asked, be it on the command line, in Python or in a TOML file."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tutelage.curriculum.pacing import PACINGS, SCHEDULES
from tutelage.curriculum.presets import CURRICULA
from tutelage.errors import UserError
from tutelage.settings.methods import (
    AUGMENTATIONS,
    EFFORT_NAMES,
    IMAGE_SCORERS,
    LESSON_SCORERS,
    LOSSES,
    OPTIMIZERS,
)
from tutelage.settings.sizes import parse_size

MODULE_PREFIX = "module:"
"""Starts the recorded name of a teacher that was given as an `nn.Module`."""
PATH_SETTINGS = (
    "data",
    "root",
    "test",
    "unlabeled",
    "others",
    "from_run",
    "corrections",
    "classes",
    "teacher",
    "text_teacher",
)

Place = Annotated[str, BeforeValidator(lambda p: os.fspath(p) if isinstance(p, os.PathLike) else p)]
Names = Annotated[
    Place, BeforeValidator(lambda it: ",".join(it) if isinstance(it, list | tuple) else it)
]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Size = Annotated[int | str, AfterValidator(parse_size)]
Side = Annotated[int, Field(ge=16, le=2048)]

if TYPE_CHECKING:
    EffortName = str
    CurriculumName = str
    PacingName = str
    ScheduleName = str
    ScorerName = str
    LossName = str
    OptimizerName = str
    AugmentationName = str
else:  # Each registry's names, for validation and for --help.
    EffortName = Literal[*EFFORT_NAMES]
    CurriculumName = Literal["auto", *CURRICULA]
    PacingName = Literal["none", *PACINGS]
    ScheduleName = Literal[*SCHEDULES]
    ScorerName = Literal[*LESSON_SCORERS, *IMAGE_SCORERS]
    LossName = Literal[*LOSSES]
    OptimizerName = Literal[*OPTIMIZERS]
    AugmentationName = Literal[*AUGMENTATIONS]


def _no_glance_or_a_side(side: int) -> int:
    if 0 < side < 16:
        raise ValueError("Give at least 16 pixels, or 0 for no glance")
    return side


class Settings(BaseModel):
    """A setting left as None is chosen from the data. A run's config.toml records the choice."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    data: Place | None = None
    """Class folders, a label file, or demo, demo-text, cifar10, cifar100 or fashion-mnist."""
    root: Place | None = None
    """The folder that a label file's relative paths start from."""
    label_column: str | None = None
    """The column that holds the labels, if several might. For a folder, folder or subfolder."""
    text_column: str | None = None
    """The column that holds the texts, if several might. Names with commas between are joined."""
    multi_label: bool | None = None
    """Whether an image can have several labels, or none. By default, if the data plainly does."""
    test: Place | None = None
    """A test split, in any form that the data may take."""
    unlabeled: Place | None = None
    """A folder of images for the teacher to label."""
    others: Place | None = None
    """A folder of images that belong to none of the classes, which the model learns to refuse."""
    classes: Names | None = None
    """For images with no labels: names such as dress,hat,shoes, or a file with one on each line."""
    corrections: Place | None = None
    """Your corrections: the file that review.html saves, an edited scores.csv, or a run folder."""
    from_run: Place | None = None
    """An earlier run, whose splits, corrections and settings are kept. Also spelt --from."""
    val_share: Annotated[float, Field(ge=0, le=0.5)] | None = None
    """The share to hold out if there is no validation split. By default 10%, up to 2,000 images."""

    effort: EffortName = "medium"
    """How much time to spend. It chooses the teacher, the student and the epochs."""

    teacher: Place | None = None
    """A timm name, hf-hub:OWNER/NAME, a saved model's folder or safetensors file, or none."""
    teacher_architecture: str | None = None
    """The timm architecture of a safetensors file that does not say."""
    teacher_size: Side | None = None
    """The teacher's input side in pixels."""
    glance_size: (
        Annotated[int, Field(ge=0, le=2048), AfterValidator(_no_glance_or_a_side)] | None
    ) = None
    """The untrained student sees all images at this side, and the teacher only some. 0 for all."""
    text_teacher: Place | None = None
    """The SigLIP model that reads class names: hf-hub:OWNER/NAME or a saved model's folder."""
    scorer: ScorerName = "loss"
    """Where difficulty comes from."""
    teacher_blocks: Annotated[int, Field(ge=0)] = 1
    """How many of the backbone's last blocks the karakose scorers train."""
    teacher_epochs: Annotated[int, Field(ge=1)] = 30
    """How long the karakose scorers train their teacher."""

    student: str = "auto"
    """auto, a timm model, vanilla, tiny, small, mobile, mobile-plus, static or transformer."""
    image_size: Side | None = None
    """The student's input side in pixels."""
    max_size: Size | None = None
    """The most that student.onnx may take, such as 3MB. 1 MB is 1,000,000 bytes."""
    start_size: Side | None = None
    """The side that training starts at, before it ends at the student's own."""
    frozen: Share | None = None
    """The share of the student's blocks, from the first on, that do not learn."""
    warm_start: bool | None = None
    """Start from the student of --from. By default, if it has learnt half of the images."""
    solve_head: bool | None = None
    """Start by fitting the student's last layer in closed form, on its frozen features."""

    curriculum: CurriculumName = "auto"
    """A preset of order, pacing and temperature schedule."""
    pacing: PacingName | None = None
    """How the pool of samples grows, in place of the preset's."""
    pool_start: Share | None = None
    """The share of the data in the first pool."""
    pool_full_at: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of training after which the pool holds everything."""
    revise: bool | None = None
    """Once the pool is full, draw more often what the student has not learnt."""
    temperature_schedule: ScheduleName | None = None
    """How the temperature moves, in place of the preset's."""
    temperature: Positive | None = None
    """The temperature of the constant schedule."""
    min_temperature: Positive | None = None
    """The low end of the falling and rising schedules."""
    max_temperature: Positive | None = None
    """The high end of the falling and rising schedules."""

    loss: LossName | None = None
    """The distillation loss. labels is cross-entropy alone."""
    alpha: Share | None = None
    """The labels' share of the kd and standardised losses."""
    smoothing: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The share of each target that is spread evenly over the classes."""
    feature_weight: Annotated[float, Field(ge=0)] | None = None
    """The weight of matching the teacher's features, which fades to 0 over training."""
    relabel: bool | None = None
    """Train a suspect image on its suggested label."""
    lift_rare: bool | None = None
    """Make up for the scarcity of a class under a quarter of the median size."""
    balance: Share | None = None
    """How far to answer as if the classes were equally common: 0 not at all, 1 wholly."""

    epochs: Annotated[int, Field(ge=1)] | None = None
    """How many passes to make over the training images."""
    batch_size: Annotated[int, Field(ge=2)] | None = None
    """The most samples in a step, over all processes together."""
    optimizer: OptimizerName | None = None
    """muon-fine is muon for pretrained weights. All but adam warm up and decay."""
    learning_rate: Positive | None = None
    """The peak learning rate."""
    augment: AugmentationName | None = None
    """camera adds the blur, dimness, noise, compression, tilt and distance of real frames."""
    least_crop: Annotated[float, Field(ge=0.1, le=1)] | None = None
    """The least share of each side that --augment crop keeps."""
    mirror: bool | None = None
    """Train on mirror images too. By default, unless the classes have a left and a right."""
    flip: Share | None = None
    """The share of the training images that are shown upside down, such as 0.5."""
    turn: Share | None = None
    """The share of the training images that are shown with a quarter turn, such as 0.5."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Fixes initial weights, order and augmentation. The splits do not depend on it."""
    device: str = "auto"
    """auto, cpu, cuda, cuda:N or mps."""

    def given(self) -> dict[str, Any]:
        """The settings that were stated, not defaulted."""
        return self.model_dump(exclude_unset=True, exclude_none=True)


def is_there(place: Path) -> bool:
    """`Path.exists` raises on what is too long for a name, such as a list of classes."""
    return os.path.exists(place)  # noqa: PTH110


def parse_settings(values: Mapping[str, Any], origin: str = "") -> Settings:
    try:
        return Settings(**{key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        raise UserError(origin + explain(error)) from None


def explain(error: ValidationError, as_option: bool = False) -> str:
    problem = error.errors()[0]
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(key, Settings.model_fields, 1)
        return f"unknown setting {key!r}" + (f"; try {near[0]!r}" if near else "")
    name = f"--{key.replace('_', '-')}" if as_option else key
    return f"{name} cannot be {problem['input']!r}. {problem['msg'].removeprefix('Value error, ')}"
