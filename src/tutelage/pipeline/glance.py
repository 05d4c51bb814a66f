"""The untrained student glances at every image, and the teacher looks at those that repay it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.curriculum.ordering import from_every_class
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.models.image_teacher import ImageTeacher
from tutelage.models.runtime_teacher import sped_up
from tutelage.pipeline.class_names import Naming
from tutelage.pipeline.scorers import plug_ins
from tutelage.pipeline.teacher_plan import Fitted, TeacherPlan, look
from tutelage.recipe.auto import need_of_teacher, trust_by_lead
from tutelage.recipe.recipe import TeacherChoice
from tutelage.recipe.students import StudentChoice, choose_student
from tutelage.recipe.teachers import count_close_looks, glancer, images_to_sample, usually_glances
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.settings import Settings
from tutelage.teacher.cached_lessons import glanced_lessons_file
from tutelage.teacher.close_look import FilledIn, worth_a_close_look
from tutelage.teacher.head_inputs import standardised
from tutelage.teacher.lead import Lead, measure_lead
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.protocol import FEATURES


@dataclass(frozen=True)
class GlanceFirst(TeacherPlan):
    student: StudentChoice
    frozen: ImageTeacher
    most_looks: int | None
    """Of training images, while their labels are clean. None for no limit."""

    @property
    def glancer(self) -> StudentChoice:
        return self.student

    @property
    def first_look(self) -> ImageTeacher:
        return self.frozen

    @property
    def choice(self) -> TeacherChoice:
        return replace(super().choice, glance_side=self.frozen.side)

    def sped_up(self, device: torch.device) -> Self:
        """A teacher that may get no look is made ready only when it gets one."""
        return self if self.most_looks == 0 else super().sped_up(device)

    def looks_to_come(self, samples: SampleSet) -> list[tuple[ImageTeacher, int]]:
        [(_, unseen)] = glances = super().looks_to_come(samples)
        unlabelled = float((samples.labels < 0).mean())
        looks = count_close_looks(self._most_of(unseen), unseen, 0.4, unlabelled)
        return [*glances, (self.teacher, looks)]

    def fit(
        self, samples: SampleSet, outputs: Mapping[str, Rows], splits: Splits, world: World
    ) -> Fitted:
        file = glanced_lessons_file(outputs, splits, len(samples.classes), world, samples.trusted)
        glanced, train = Lessons.load(file), splits.train
        seen, lead = self._choose_rows(glanced, samples, splits, world)
        if not len(seen):
            say("The labels are reviewed by the untrained student alone, to save time.")
            return self._announced(Fitted(glanced, file, close_looks=0))
        say(f"The teacher looks at {len(seen):,} of the {len(splits.labels):,} images")
        filled = {
            name: FilledIn(glanced.features, seen, rows, train, file.name.encode())
            for name, rows in look(
                sped_up(self.teacher, world.device), samples, world, seen
            ).items()
        }
        fitted = self._fit_heads(samples, filled, splits, world, file)
        return self._announced(fitted._replace(close_looks=len(seen), lead=lead))

    def _most_of(self, images: int) -> int:
        return images if self.most_looks is None else self.most_looks

    def _choose_rows(
        self, glanced: Lessons, samples: SampleSet, splits: Splits, world: World
    ) -> tuple[np.ndarray, Lead | None]:
        """The rows for the teacher to look at, and its lead on the random ones among them."""
        train, labels, most = splits.train, splits.labels, self._most_of(len(splits.train))
        size = images_to_sample(most, len(samples.classes))
        sample = from_every_class(train[labels[train] >= 0], labels, size) if size else train[:0]
        lead = self._lead(glanced, sample, samples, splits, world) if size else None
        trust = 1 if self.most_looks is None else trust_by_lead(lead)
        need = need_of_teacher(glanced, splits.unlabelled_share)
        count = count_close_looks(most, len(train), trust, need)
        count = len(train) if count + len(sample) >= len(train) else count
        return np.union1d(sample, worth_a_close_look(glanced, train, count)), lead

    def _lead(
        self, glanced: Lessons, sample: np.ndarray, samples: SampleSet, splits: Splits, world: World
    ) -> Lead | None:
        seen = look(self.teacher, samples, world, sample)[FEATURES]
        features = standardised(seen, np.arange(len(sample))), glanced.features[sample]
        labels, groups = splits.targets[sample], splits.groups[sample]
        return world.agree(
            world.is_first and measure_lead(*features, labels, groups, len(samples.classes))
        )


def choose_glancer(
    plan: TeacherPlan,
    asked: Settings,
    side: int | None,
    scorers: Collection[str],
    students: Collection[StudentChoice],
    image_side: int,
) -> StudentChoice | None:
    """At `side`, or where that pays if it is None. None if the teacher sees every image itself."""
    obstacles = [f"--scorer {name}" for name, it in plug_ins(scorers).items() if it.needs_teacher]
    obstacles += ["--classes"] if isinstance(plan, Naming) else []
    obstacles += ["a teacher given as a module"] if plan.teacher.is_users_own else []
    if side and obstacles:
        raise UserError(
            f"{obstacles[0]} needs a close look at every image; leave out --glance-size"
        )
    is_usual = usually_glances(asked, students or [choose_student(asked, image_side)])
    glances = is_usual and not obstacles if side is None else side > 0
    return glancer(image_side, side) if glances else None
