"""Which teacher looks at which images, and how that becomes lessons."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.data.splits import Splits
from tutelage.models import runtime_teacher
from tutelage.models.image_teacher import ImageTeacher
from tutelage.pages import wording
from tutelage.recipe.efforts import SELF_TAUGHT
from tutelage.recipe.recipe import TeacherChoice
from tutelage.recipe.students import StudentChoice
from tutelage.samples.sample_set import SampleSet
from tutelage.teacher.cached_lessons import lessons_file
from tutelage.teacher.lead import Lead
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.outputs import rows_to_compute, teacher_outputs
from tutelage.teacher.own_head import HeadChoice
from tutelage.teacher.protocol import FEATURES, POOLED, Outputs, Samples


class Fitted(NamedTuple):
    """Lessons, and the file from which other processes read them."""

    lessons: Lessons
    file: Path
    close_looks: int | None = None
    """Only after a glance: how many images the teacher then looked at."""
    lead: Lead | None = None
    """Only after a glance: the teacher's over it, on a random sample."""


@dataclass(frozen=True)
class TeacherPlan:
    """One look at every image, and heads fitted on the user's labels. The others build on this."""

    name: str
    teacher: Any
    """An `ImageTeacher` or a `SentenceEncoder`."""

    @property
    def glancer(self) -> StudentChoice | None:
        """The untrained student that has the first look, if the teacher has not."""
        return None

    @property
    def first_look(self) -> ImageTeacher:
        """The network that sees every image."""
        return self.teacher

    @property
    def choice(self) -> TeacherChoice:
        return TeacherChoice(self.name, self.teacher.side)

    def sped_up(self, device: torch.device) -> Self:
        return replace(self, teacher=runtime_teacher.sped_up(self.teacher, device))

    def looks_to_come(self, samples: SampleSet) -> list[tuple[ImageTeacher, int]]:
        """About how many images each network has still to see."""
        return [(self.first_look, rows_to_compute(self.first_look, samples.digests))]

    def fit(
        self, samples: SampleSet, outputs: Mapping[str, Rows], splits: Splits, world: World
    ) -> Fitted:
        """`outputs` are those of the first look."""
        return self._announced(self._fit_heads(samples, outputs, splits, world))

    def _fit_heads(
        self,
        samples: SampleSet,
        outputs: Mapping[str, Outputs],
        splits: Splits,
        world: World,
        glanced: Path | None = None,
    ) -> Fitted:
        offered = {
            "the details of each image": outputs.get(POOLED),
            "the untrained student": glanced,
        }
        further = {name: it for name, it in offered.items() if it is not None}
        head = HeadChoice.by_names(
            "auto" if self.teacher.is_users_own else "fit",
            samples.targets,
            samples.classes,
            self.teacher.class_names,
        )
        # A sentence encoder is trained so that neighbours mean the same.
        file = lessons_file(
            outputs[FEATURES], splits, head, world, samples.trusted, further, samples.is_text
        )
        return Fitted(Lessons.load(file), file)

    def _announced(self, fitted: Fitted) -> Fitted:
        lessons = fitted.lessons
        if self.name in SELF_TAUGHT:
            lessons = replace(lessons, unseen_accuracy=None)
        who = "Untrained student" if fitted.close_looks == 0 else "Teacher"
        if lessons.mean_average_precision is not None:
            say(
                f"{who}: without seeing their tags, it ranks the training images with a mean "
                f"average precision of {lessons.mean_average_precision:.1%}"
            )
        elif lessons.accuracy is not None:
            say(
                f"{who}: without seeing their labels, it gives {lessons.accuracy:.1%} of the "
                "training images the label that they have"
            )
        if lessons.reads:
            say(f"Its answers also draw on {' and '.join(lessons.reads)}, which proved to help.")
        if lessons.near_chance:
            say("That is near chance, so it is not taught from. Check the labels and --teacher.")
        if lessons.unseen_accuracy is not None:
            say(wording.has_seen_the_data(lessons.unseen_accuracy))
        return fitted._replace(lessons=lessons)


def look(
    teacher: ImageTeacher, images: SampleSet, world: World, rows: np.ndarray | None = None
) -> dict[str, Rows]:
    chosen = np.arange(len(images.digests)) if rows is None else rows
    keys, pixels = [images.digests[row] for row in chosen], images.views[teacher.stored_side]
    samples = Samples(keys, lambda ids: pixels[chosen[ids]], teacher.batch_size(world.device))
    return teacher_outputs(teacher, samples, world)
