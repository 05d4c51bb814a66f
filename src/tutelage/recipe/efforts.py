"""What each `--effort` spends."""

from typing import NamedTuple

from tutelage.settings.settings import Settings


class Effort(NamedTuple):
    teacher: str
    teacher_side: int
    """At most. Below 224 px it tells fine classes apart less well, and finds fewer wrong labels."""
    enlargement: float
    """How many times their own side the teacher sees small images at."""
    close_looks: int | None
    """The most photos that the teacher sees after a glance, if labels are clean. None for all."""
    photo_student: str
    small_image_student: str
    samples: int
    """About how many a pretrained student trains on, for up to 10 classes."""
    least_epochs: int
    photo_optimizer: str
    scratch_student: str
    scratch_epochs: int


SMALL_TEACHER = "vit_small_patch14_dinov2.lvd142m"
LARGE_TEACHER = "vit_base_patch14_dinov2.lvd142m"
SELF_TAUGHT = (SMALL_TEACHER, LARGE_TEACHER)
"""These were trained without labels, so they cannot have learnt a user's."""
SMALL_STUDENT = "mobilenetv4_conv_small.e2400_r224_in1k"
LARGE_STUDENT = "tf_efficientnet_b0.ns_jft_in1k"

EFFORTS = {
    "low": Effort(
        SMALL_TEACHER, 112, 3, 0, SMALL_STUDENT, "mobile", 5_000, 1, "muon-fine", "tiny", 6
    ),
    "medium": Effort(
        SMALL_TEACHER, 224, 3.5, 2_000, SMALL_STUDENT, "mobile", 13_000, 2, "muon-fine", "small", 20
    ),
    "high": Effort(
        LARGE_TEACHER, 224, 4, None, LARGE_STUDENT, "mobile-plus", 45_000, 4, "adamw", "small", 60
    ),
}


def teacher_name(asked: Settings) -> str:
    return asked.teacher or EFFORTS[asked.effort].teacher
