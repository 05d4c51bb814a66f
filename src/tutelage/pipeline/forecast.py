"""How long a run will take, from timing a few images."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.devices import evaluating, image_layout, seeded
from tutelage._runtime.precision import mixed_precision
from tutelage._runtime.ranks import World
from tutelage.models.image_teacher import ImageTeacher
from tutelage.models.students import create_student
from tutelage.pipeline.teacher_plan import Fitted, TeacherPlan
from tutelage.recipe.resolve import Findings, resolve
from tutelage.recipe.students import StudentChoice
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.settings import Settings
from tutelage.teacher.protocol import FEATURES

BACKWARD_COST = 2.5
"""Of the layers that learn, as a multiple of the forward pass."""
SECONDS_TO_FINISH = 10


def expected_seconds(
    asked: Settings,
    chosen: StudentChoice,
    images: SampleSet,
    image_side: int,
    plan: TeacherPlan | None,
    world: World,
) -> float:
    """From here to the end. It is seldom out by more than a half."""
    device, samples = world.device, int((images.given_splits == "train").sum())
    recipe = resolve(asked, Findings(image_side, samples, len(images.classes)), chosen)
    looks = plan.looks_to_come(images) if plan else []
    seconds = sum(_pass(network, count, device) for network, count in looks)
    with seeded(0):
        student = create_student(recipe.student, 2, recipe.image_side, pretrained=False)
    with evaluating(student, device), mixed_precision(device):
        step = _timed(student, recipe.batch_size, recipe.image_side, device)
    for stage in recipe.stages:
        area = (stage.image_side / recipe.image_side) ** 2
        seconds += stage.steps * step * area * (1 + BACKWARD_COST * (1 - stage.frozen))
    return seconds / world.size + SECONDS_TO_FINISH


def seconds_of_passes(
    plan: TeacherPlan, samples: SampleSet, fitted: Fitted, device: torch.device
) -> float:
    """What the teacher's looks take with an empty cache."""
    count = len(set(samples.digests))
    if samples.is_text:
        some = samples.views[plan.teacher.stored_side][np.arange(0, count, max(1, count // 200))]
        return plan.teacher.seconds_for(some, device) * count / len(some)
    return _pass(plan.first_look, count, device) + _pass(
        plan.teacher, fitted.close_looks or 0, device
    )


def _pass(teacher: ImageTeacher, images: int, device: torch.device) -> float:
    if images <= 0:
        return 0.0
    with evaluating(teacher.module, device):
        count = min(teacher.batch_size(device), images)
        return (
            images
            / count
            * _timed(lambda it: teacher.outputs_of(it)[FEATURES], count, teacher.side, device)
        )


def _timed(run: Callable[[Tensor], Tensor], count: int, side: int, device: torch.device) -> float:
    images = torch.zeros(count, 3, side, side, device=device)
    images = images.contiguous(memory_format=image_layout(device))
    run(images).cpu()
    began = time.perf_counter()
    run(images).cpu()
    return time.perf_counter() - began
