"""Chooses every setting that the user left open, from the data and from what the teacher saw."""

from typing import Any

from tutelage.config.auto import FEATURE_WEIGHT, choose_auto
from tutelage.config.settings import Settings
from tutelage.curriculum.pacing import Temperatures
from tutelage.curriculum.presets import CURRICULA, Curriculum
from tutelage.errors import UserError
from tutelage.models.students import FROM_SCRATCH
from tutelage.teacher.lessons import Lessons

LARGEST_SMALL_IMAGE = 64
PHOTO_STUDENT = "mobilenetv4_conv_small.e2400_r224_in1k"
PHOTO_SIDE = 224
LABELS_ALONE = {"loss": "labels", "feature_weight": 0.0, "relabel": False}
TEXTBOOK = {"loss": "kd", "alpha": 0.3, "temperature": 3.0, "relabel": False, "revise": False}
OWN_SCORERS = ("column", "random")
"""The scorers that need no teacher."""


def choose_student(settings: Settings, image_side: int) -> Settings:
    """The student and its input, from the size of the images."""
    student = settings.student
    if student == "auto":
        small = (settings.image_size or image_side) <= LARGEST_SMALL_IMAGE
        student = "small" if small else PHOTO_STUDENT
    if student in FROM_SCRATCH:
        side = min(image_side, LARGEST_SMALL_IMAGE)
        optimizer = settings.optimizer or "muon"
        training = {"epochs": 20, "batch_size": 128}
        rate = {"muon": 0.01, "adamw": 0.008, "adam": 0.001}[optimizer]
    else:
        side = min(max(image_side, 96), PHOTO_SIDE)
        optimizer = settings.optimizer or "adamw"
        training = {"epochs": 12, "batch_size": 32}
        rate = 0.0005
    return settings.model_copy(update={"student": student}).with_defaults(
        image_size=side, optimizer=optimizer, learning_rate=rate, **training
    )


def choose_training(
    settings: Any, lessons: Lessons | None, unlabelled_share: float = 0, handed: bool = False
) -> tuple[Settings, str]:
    """Fill in the rest. The sentence says what was chosen and why."""
    if settings.image_size > LARGEST_SMALL_IMAGE:
        augment = "crop"
    else:  # Larger shifts slow learning down, and pay only in a long run.
        augment = "shift" if settings.epochs >= 10 else "nudge"
    reason = f"{settings.curriculum}, as asked"
    if lessons is None or lessons.near_chance:
        settings = settings.model_copy(update=LABELS_ALONE)
        why = "there is no teacher" if lessons is None else "the teacher is near chance"
        reason = f"{settings.curriculum}: the labels alone, since {why}"
    elif settings.curriculum == "auto":
        choices, why = choose_auto(lessons, unlabelled_share, settings.epochs)
        overruled = [key for key in choices if getattr(settings, key) not in (None, choices[key])]
        reason = f"auto: {why}" + (f"; but {', '.join(overruled)} as asked" if overruled else "")
        settings = settings.with_defaults(**choices)
    preset = _preset(settings)
    return settings.with_defaults(
        **TEXTBOOK,
        feature_weight=FEATURE_WEIGHT,
        lift_rare=settings.curriculum == "auto",
        augment=augment,
        mirror=not handed and settings.augment != "none",
        pacing=preset.pacing or "none",
        pool_start=preset.pool_start,
        pool_full_at=preset.pool_full_at,
        temperature_schedule=preset.schedule,
        min_temperature=preset.temperatures.lowest,
        max_temperature=preset.temperatures.highest,
    ), reason


def _preset(settings: Settings) -> Curriculum:
    if settings.curriculum != "auto":
        return CURRICULA[settings.curriculum]
    return Curriculum("shuffled" if settings.pacing in (None, "none") else "cba")


def curriculum_of(settings: Any) -> Curriculum:
    """The curriculum that fully chosen settings describe."""
    preset = _preset(settings)
    paced = settings.pacing != "none"
    return Curriculum(
        order=preset.order if paced or preset.pacing is None else "shuffled",
        pacing=settings.pacing if paced else None,
        schedule=settings.temperature_schedule,
        temperatures=Temperatures(
            settings.temperature, settings.min_temperature, settings.max_temperature
        ),
        pool_start=settings.pool_start,
        pool_full_at=settings.pool_full_at,
        follows_student=preset.follows_student,
    )


def uses_teacher(settings: Settings) -> bool:
    matches = settings.loss != "labels" or settings.feature_weight or settings.relabel
    return bool(matches) or _needs_teacher_scores(settings)


def _needs_teacher_scores(settings: Settings) -> bool:
    curriculum = curriculum_of(settings)
    scored = curriculum.reads_difficulty and not curriculum.follows_student
    return scored and settings.scorer not in OWN_SCORERS


def check(settings: Settings) -> None:
    """Refuse settings that contradict each other, before any long work."""
    needs_scores = _needs_teacher_scores(choose_training(choose_student(settings, 32), None)[0])
    preset = _preset(settings)
    if settings.revise and settings.curriculum not in ("auto", "shuffled") and not preset.pacing:
        raise UserError(
            f"--revise would undo the fixed order of --curriculum {settings.curriculum}"
        )
    if settings.teacher != "none":
        return
    needs_teacher = {
        f"--curriculum {settings.curriculum}": needs_scores,
        "--unlabeled": settings.unlabeled,
        f"--loss {settings.loss}": settings.loss not in (None, "labels"),
        "--feature-weight": settings.feature_weight,
        "--relabel": settings.relabel,
    }
    for option, is_set in needs_teacher.items():
        if is_set:
            raise UserError(f"{option} needs a teacher; leave out that or --teacher none")
