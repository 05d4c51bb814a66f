"""The one step from `Settings` to a `Recipe`, with the numbers that it goes by."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tutelage.recipe.efforts import EFFORTS
from tutelage.recipe.overrides import as_asked
from tutelage.recipe.probes import (
    GENTLE_CROP,
    NOTHING_PROBED,
    USUAL_CROP,
    Probes,
    choose_views,
    in_words,
)
from tutelage.recipe.recipe import Head, Recipe, Stage, TeacherChoice
from tutelage.recipe.students import (
    LEAST_PRETRAINED_SIDE,
    MOBILES,
    StudentChoice,
    choose_student,
    is_small,
    is_transformer,
    takes_texts,
)
from tutelage.recipe.teaching import choose_teaching
from tutelage.settings.methods import OPTIMIZERS
from tutelage.settings.settings import Settings
from tutelage.teacher.lessons import Lessons

PRETRAINED_BATCH, SCRATCH_BATCH = 32, 128
"""A pretrained student sees few samples, and needs the steps that small batches give."""
PHOTO_RATE, SMALL_IMAGE_RATE = 0.0008, 0.0005
"""A pretrained student's. Small images come in long runs, in which a gentler rate ends better."""
SMALL_TAGGED_RATE = 0.0015
"""Several things in a small image are far from what the student has seen before."""
TEXT_BATCH, TEXT_RATE = 64, 0.004
TRANSFORMER_RATE = 0.00015
MOST_TEXT_EPOCHS, FEWEST_TEXTS = 8, 20_000
"""In more passes, rare words learn their own texts by heart. But a small set needs some steps."""
FROZEN_SHARE = 0.5
"""A pretrained student's first blocks suit most images, and take most of the time to train."""
START_SHARE = 160 / 224
"""The first stage's side, as a share of the last's. Its steps cost half as much. The gentler
the crop, the nearer to 1 this share is, since small images would then lose what the crop spares."""
LAST_STAGE = 0.2
"""The share of the steps that are at the shipped side, which the student must get used to."""
GROWTH_WITH_CLASSES = 0.3
"""More classes take longer to tell apart: by this power, twice as long for ten times as many."""
LONGER_FOR_A_CAMERA = 1.5
"""Flawed images take longer to learn, and clean ones would otherwise pay for that."""
MOST_EPOCHS = 30
"""More passes over a small set only memorise it."""
EPOCHS_FOR_SHIFTS = 10
"""Larger shifts slow learning down, and pay only in a run this long."""
LOOSE_HEAD = Head("solved", rate_multiple=1, ridge=40, images=2048)
"""On photos, a close fit would hold the body back."""
CLOSE_HEAD = Head("solved", rate_multiple=2, ridge=1, images=2048)
"""On small images, the head must do more of the work."""
ZERO_HEAD = Head("zero", rate_multiple=2)
"""A random head's gradients would scramble a pretrained body, and one at zero must catch up."""
TRANSFORMER_HEAD = Head("zero", rate_multiple=15)
LEARNT_TO_START_WARM = 0.5
"""With less, the earlier student saves little, and may know the new hold-out in another form."""
WARM_SHARES, WARM_RATE = (0.2, 0.6), 0.5
"""A warm student's epochs and learning rate, as shares of a fresh one's. The epochs grow from the
first share to the second, with the share of the images that is new."""
WARM_HEAD_IMAGES = 512
"""A warm student's features part the classes so well that few images solve its head."""
SOLVED_PER_CLASS = 4
"""With very many classes, a solved head still sees this many images of each."""


@dataclass(frozen=True)
class Findings:
    """What the training images and the teacher showed."""

    image_side: int
    samples: int
    classes: int = 2
    unlabelled_share: float = 0.0
    lessons: Lessons | None = None
    probes: Probes = NOTHING_PROBED
    learnt_share: float = 0.0
    """Of the training images, by an earlier student that this one could start from."""
    multi_label: bool = False


@dataclass(frozen=True)
class Schedule:
    """The fields are the settings of the same names."""

    epochs: int
    batch_size: int
    optimizer: str
    learning_rate: float
    frozen: float = 0
    solve_head: bool = False
    start_size: int | None = None


def resolve(
    asked: Settings,
    findings: Findings,
    student: StudentChoice | None = None,
    teacher: TeacherChoice | None = None,
) -> Recipe:
    """The networks are chosen first, since the images are decoded for them."""
    student = student or choose_student(asked, findings.image_side)
    probes = findings.probes
    views = as_asked(choose_views(probes), asked)
    if is_text := takes_texts(student.name):
        usual = _for_texts(asked, findings, student)
    elif student.is_pretrained:
        usual = _for_pretrained(asked, findings, student, views.least_crop)
    else:
        usual = _from_scratch(asked)
    is_warm = findings.learnt_share >= LEARNT_TO_START_WARM
    is_warm = is_warm if asked.warm_start is None else asked.warm_start
    schedule = as_asked(_warm(usual, findings) if is_warm else usual, asked)
    teaching = choose_teaching(
        asked,
        findings.lessons,
        findings.unlabelled_share,
        student.is_pretrained and not is_text,  # Its vectors are far from a whole network.
        schedule.epochs,
        probes,
    )
    augment = asked.augment or ("drop" if is_text else _augmentation(student.side, schedule.epochs))
    may_mirror = probes.allows_mirror and asked.augment != "none" and not is_text
    return Recipe(
        teacher=teacher or TeacherChoice(),
        student=student.name,
        head=_head(schedule, student, findings, is_warm),
        freezes_wide_filters=schedule.frozen > 0,
        stages=_stages(schedule, findings.samples, student.side),
        teaching=teaching,
        scorer=asked.scorer,
        epochs=schedule.epochs,
        batch_size=schedule.batch_size,
        optimizer=schedule.optimizer,
        learning_rate=schedule.learning_rate,
        augment=augment,
        least_crop=views.least_crop,
        mirror=may_mirror if asked.mirror is None else asked.mirror,
        flip=views.flip,
        turn=views.turn,
        seed=asked.seed,
        trials=in_words(probes, views),
        warm_start=is_warm,
        multi_label=findings.multi_label,
    )


def _warm(usual: Schedule, findings: Findings) -> Schedule:
    share = max(WARM_SHARES[0], WARM_SHARES[1] * (1 - findings.learnt_share))
    return replace(
        usual,
        epochs=max(round(share * usual.epochs), 1),
        learning_rate=WARM_RATE * usual.learning_rate,
        solve_head=True,
    )


def _from_scratch(asked: Settings) -> Schedule:
    rate = OPTIMIZERS[asked.optimizer or "muon"].rate_from_scratch
    return Schedule(EFFORTS[asked.effort].scratch_epochs, SCRATCH_BATCH, "muon", rate)


def _for_texts(asked: Settings, findings: Findings, student: StudentChoice) -> Schedule:
    effort = EFFORTS[asked.effort]
    if is_transformer(student.name):
        epochs = min(max(round(effort.samples / findings.samples), 1), MOST_TEXT_EPOCHS)
        return Schedule(epochs, PRETRAINED_BATCH, "adamw", TRANSFORMER_RATE)
    usual = min(max(round(effort.texts / findings.samples), effort.least_epochs), MOST_TEXT_EPOCHS)
    epochs = max(usual, min(round(FEWEST_TEXTS / findings.samples), MOST_EPOCHS))
    return Schedule(epochs, TEXT_BATCH, "adamw", TEXT_RATE)


def _for_pretrained(
    asked: Settings, findings: Findings, student: StudentChoice, least_crop: float
) -> Schedule:
    """Only `auto` goes in stages, so that every other curriculum is its control."""
    effort, is_staged = EFFORTS[asked.effort], asked.curriculum == "auto"
    samples = effort.samples * max(findings.classes / 10, 1) ** GROWTH_WITH_CLASSES
    samples *= LONGER_FOR_A_CAMERA if asked.augment == "camera" else 1
    share = np.interp(least_crop, (USUAL_CROP, GENTLE_CROP), (START_SHARE, 1))
    start = max(32 * round(share * student.side / 32), LEAST_PRETRAINED_SIDE)
    small_rate = SMALL_TAGGED_RATE if findings.multi_label else SMALL_IMAGE_RATE
    grows = is_staged and start < student.side and student.runs_at_other_sides
    return Schedule(
        epochs=min(max(round(samples / findings.samples), effort.least_epochs), MOST_EPOCHS),
        batch_size=PRETRAINED_BATCH,
        optimizer="adamw" if is_small(findings.image_side) else effort.photo_optimizer,
        learning_rate=small_rate if is_small(findings.image_side) else PHOTO_RATE,
        frozen=MOBILES[student.name].frozen if student.name in MOBILES else FROZEN_SHARE,
        solve_head=is_staged,
        start_size=start if grows else None,
    )


def _head(schedule: Schedule, student: StudentChoice, findings: Findings, is_warm: bool) -> Head:
    if is_transformer(student.name):
        return TRANSFORMER_HEAD
    if not schedule.solve_head:
        return (
            ZERO_HEAD if student.is_pretrained and not takes_texts(student.name) else Head("random")
        )
    head = CLOSE_HEAD if is_small(min(student.side, findings.image_side)) else LOOSE_HEAD
    images = WARM_HEAD_IMAGES if is_warm else head.images
    return replace(head, images=max(images, SOLVED_PER_CLASS * findings.classes))


def _augmentation(side: int, epochs: int) -> str:
    if not is_small(side):
        return "crop"
    return "shift" if epochs >= EPOCHS_FOR_SHIFTS else "nudge"


def _stages(schedule: Schedule, samples: int, side: int) -> tuple[Stage, ...]:
    steps, start = (
        schedule.epochs * math.ceil(samples / schedule.batch_size),
        schedule.start_size or side,
    )
    early = 0 if start == side else min(round((1 - LAST_STAGE) * steps), steps - 1)
    stages = [Stage(0, side, frozen=1)] if schedule.solve_head else []
    stages += [Stage(early, start, schedule.frozen)] if early else []
    return (*stages, Stage(steps - early, side, schedule.frozen))
