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
    encoders: tuple[str, str]
    """The teachers of English texts, and of any others."""
    texts: int
    """About how many a static student trains on, counting repeats."""
    text_student: str


SMALL_TEACHER = "vit_small_patch14_dinov2.lvd142m"
LARGE_TEACHER = "vit_base_patch14_dinov2.lvd142m"
SELF_TAUGHT = (SMALL_TEACHER, LARGE_TEACHER)
"""These were trained without labels, so they cannot have learnt a user's."""
SMALL_STUDENT = "mobilenetv4_conv_small.e2400_r224_in1k"
LARGE_STUDENT = "tf_efficientnet_b0.ns_jft_in1k"
SMALL_ENCODER, LARGE_ENCODER, ANY_LANGUAGE = (
    f"hf-hub:sentence-transformers/{name}"
    for name in ("all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2")
)

_MEDIUM = Effort(
    teacher=SMALL_TEACHER,
    teacher_side=224,
    enlargement=3.5,
    close_looks=2_000,
    photo_student=SMALL_STUDENT,
    small_image_student="mobile",
    samples=13_000,
    least_epochs=2,
    photo_optimizer="muon-fine",
    scratch_student="small",
    scratch_epochs=20,
    encoders=(SMALL_ENCODER, ANY_LANGUAGE),
    texts=90_000,
    text_student="static",
)
EFFORTS = {
    "low": _MEDIUM._replace(
        teacher_side=112,
        enlargement=3,
        close_looks=0,
        samples=5_000,
        least_epochs=1,
        scratch_student="tiny",
        scratch_epochs=6,
        texts=35_000,
    ),
    "medium": _MEDIUM,
    "high": _MEDIUM._replace(
        teacher=LARGE_TEACHER,
        enlargement=4,
        close_looks=None,
        photo_student=LARGE_STUDENT,
        small_image_student="mobile-plus",
        samples=45_000,
        least_epochs=4,
        photo_optimizer="adamw",
        scratch_epochs=60,
        encoders=(LARGE_ENCODER, ANY_LANGUAGE),
        texts=250_000,
        text_student="transformer",
    ),
}


def teacher_name(asked: Settings) -> str:
    return asked.teacher or EFFORTS[asked.effort].teacher
