"""Which teacher a run has, and at which sides it sees the images."""

from collections.abc import Iterable

from tutelage.recipe.efforts import EFFORTS, Effort, teacher_name
from tutelage.recipe.students import PHOTO_SIDE, StudentChoice, choose_student
from tutelage.recipe.teaching import weighs_teacher
from tutelage.settings.settings import Settings

LEAST_TEACHER_SIDE = 96
"""Pretrained networks see little in fewer pixels."""
SAMPLED, SAMPLED_PER_CLASS = 400, 5
"""So many random images tell the teacher's lead over the frozen student, to about a tenth."""
SHARE_TO_REVIEW = 0.15
"""Of its close looks, a teacher that is not taught from takes these, to find wrong labels."""
NAMED_PER_CLASS, FEWEST_NAMED = 40, 500
"""The image-text model is slow, and a head learns a class from about this many of its labels."""


def wanted_teacher_side(image_side: int, effort: Effort) -> int:
    """Small images are enlarged, but not far: time grows with the square of the side."""
    enlarged = round(effort.enlargement * image_side)
    return min(max(enlarged, LEAST_TEACHER_SIDE), effort.teacher_side)


def glancer(image_side: int, side: int | None) -> StudentChoice:
    """The default student, whichever is trained, so that runs and arms share their lessons."""
    usual = choose_student(Settings(), image_side)
    return usual._replace(side=side or usual.side)


def usually_glances(asked: Settings, students: Iterable[StudentChoice]) -> bool:
    """A teacher that the user chose or weighted, or a student from scratch, needs every image."""
    effort = EFFORTS[asked.effort]
    is_usual = teacher_name(asked) == effort.teacher and asked.curriculum == "auto"
    is_open = not (asked.teacher_size or weighs_teacher(asked))
    are_pretrained = all(student.is_pretrained for student in students)
    return effort.close_looks is not None and is_usual and is_open and are_pretrained


def most_close_looks(asked: Settings, teacher_side: int, on_cpu: bool) -> int | None:
    """None for no limit. A smaller side costs less, so the teacher sees more images at it."""
    most = EFFORTS[asked.effort].close_looks
    if most is None or not on_cpu:
        return None
    return round(most * (PHOTO_SIDE / teacher_side) ** 2)


def images_to_sample(most: int, classes: int) -> int:
    return min(max(SAMPLED, SAMPLED_PER_CLASS * classes, most // 10), most)


def count_close_looks(most: int, images: int, trust: float, need: float) -> int:
    """`trust` is by the teacher's lead. Wrong or missing labels `need` it for all the `images`."""
    planned = min(most * (SHARE_TO_REVIEW + (1 - SHARE_TO_REVIEW) * trust), images)
    return round(planned + need * (images - planned))


def images_to_name(classes: int) -> int:
    """How many images the image-text model labels at first."""
    return max(FEWEST_NAMED, NAMED_PER_CLASS * classes)
