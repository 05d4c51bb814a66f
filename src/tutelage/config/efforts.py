"""What each `--effort` spends."""

from typing import NamedTuple


class Effort(NamedTuple):
    teacher: str
    teacher_side: int
    """At most. Below 224 px it tells fine classes apart less well, and finds fewer wrong labels."""
    photo_student: str
    photo_samples: int
    """About how many samples a pretrained student trains on."""
    small_student: str
    small_epochs: int


SMALL_TEACHER = "vit_small_patch14_dinov2.lvd142m"
SMALL_STUDENT = "mobilenetv4_conv_small.e2400_r224_in1k"

EFFORTS = {
    "low": Effort(SMALL_TEACHER, 112, SMALL_STUDENT, 7_000, "tiny", 6),
    "medium": Effort(SMALL_TEACHER, 224, SMALL_STUDENT, 16_000, "small", 20),
    "high": Effort(
        "vit_base_patch14_dinov2.lvd142m", 224, "efficientnet_b0.ra_in1k", 45_000, "small", 60
    ),
}
