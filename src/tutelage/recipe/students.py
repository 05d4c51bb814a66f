"""Which student a run trains, and at which side. For images, their size alone decides."""

import re
from typing import NamedTuple

from tutelage.recipe.efforts import EFFORTS, teacher_name
from tutelage.settings.settings import Settings

LARGEST_SMALL_IMAGE = 64
"""Up to this side, a network made for photos has too few pixels to work with."""
PHOTO_SIDE = 224
"""The side that the photo students were pretrained at."""
LEAST_PRETRAINED_SIDE = 96
"""A pretrained network shrinks an image 32 times, which then leaves 3x3 places."""
FROM_SCRATCH = ("vanilla", "tiny", "small")
MOST_TOKENS = 256
"""Of a text, about 200 English words. It stands where an image's side does."""
TEXT_STUDENTS = ("static", "transformer")
STATIC_WIDTHS = (112, 64, 32, 16)
"""Numbers for each token. With the first, an English student is under 5 MB."""


def text_name(width: int | None, encoder: str) -> str:
    """A transformer has no `width` of its own."""
    return f"static-{width}:{encoder}" if width else f"transformer:{encoder}"


def takes_texts(name: str) -> bool:
    return bool(re.match(r"(static-[1-9]\d*|transformer):", name))


def is_transformer(name: str) -> bool:
    return name.startswith("transformer:")


def text_parts(name: str) -> tuple[int | None, str]:
    kind, _, encoder = name.partition(":")
    return None if is_transformer(name) else int(kind.removeprefix("static-")), encoder


class Mobile(NamedTuple):
    """A pretrained network for small images."""

    backbone: str
    inner_side: int
    """It shrinks an image 32 times, and so enlarges it first."""
    frozen: float


MOBILES = {
    "mobile": Mobile("mobilenetv3_small_100.lamb_in1k", 128, frozen=0.5),
    "mobile-plus": Mobile("mobilenetv4_conv_small.e2400_r224_in1k", 160, frozen=0.3),
}
SMALLER_STUDENTS = (
    "mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenetv3_small_100.lamb_in1k",
    "mobilenetv3_small_050.lamb_in1k",
    "small",
    "tiny",
)
"""What a size budget falls back on, from the best on photos down."""


class StudentChoice(NamedTuple):
    name: str
    side: int
    runs_at_other_sides: bool = True

    @property
    def is_pretrained(self) -> bool:
        return self.name not in FROM_SCRATCH


def is_small(side: int) -> bool:
    """The one definition of a small image. Any other is a photo."""
    return side <= LARGEST_SMALL_IMAGE


def choose_student(asked: Settings, image_side: int) -> StudentChoice:
    name = _usual_student(asked, image_side) if asked.student == "auto" else asked.student
    return _with_its_side(name, asked, image_side)


def students_by_size(asked: Settings, image_side: int) -> list[StudentChoice]:
    """The usual student and, unless it was asked for by name, the smaller ones that may serve."""
    usual = choose_student(asked, image_side)
    smaller = [it for it in SMALLER_STUDENTS if it in FROM_SCRATCH or not is_small(usual.side)]
    names = dict.fromkeys([usual.name, *smaller] if asked.student == "auto" else [usual.name])
    return [_with_its_side(name, asked, image_side) for name in names]


def _usual_student(asked: Settings, image_side: int) -> str:
    effort = EFFORTS[asked.effort]
    if not is_small(asked.image_size or image_side):
        return effort.photo_student
    # With a teacher of the user's choice or none, small images need no download.
    is_usual = teacher_name(asked) == effort.teacher
    return effort.small_image_student if is_usual else effort.scratch_student


def _with_its_side(name: str, asked: Settings, image_side: int) -> StudentChoice:
    if name in FROM_SCRATCH:
        return StudentChoice(name, asked.image_size or min(image_side, LARGEST_SMALL_IMAGE))
    least = 0 if name in MOBILES else LEAST_PRETRAINED_SIDE
    return StudentChoice(name, asked.image_size or min(max(image_side, least), PHOTO_SIDE))
