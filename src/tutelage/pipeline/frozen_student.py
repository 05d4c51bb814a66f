"""A pretrained student before it learns. It sees an image at a tenth of the teacher's cost."""

import torch

from tutelage._runtime.devices import seeded
from tutelage.models.image_teacher import ImageTeacher
from tutelage.models.runtime_teacher import sped_up
from tutelage.models.students import create_student
from tutelage.models.teachers import frozen_teacher
from tutelage.recipe.students import StudentChoice
from tutelage.samples.sample_set import SampleSet

IMAGES_TO_REPAY_AN_EXPORT = 600


def frozen_student(student: StudentChoice, images: SampleSet, device: torch.device) -> ImageTeacher:
    with seeded(0):
        body = create_student(student.name, 2, student.side).body
    network = frozen_teacher(body, student.side, student.side, f"--student {student.name}")
    repays = len(images.entries) >= IMAGES_TO_REPAY_AN_EXPORT
    return sped_up(network, device, in_float=True) if repays else network
