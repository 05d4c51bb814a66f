"""From decoded images to their splits, their lessons and their difficulty."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tutelage._runtime.devices import device_name
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.data.splits import Splits
from tutelage.pipeline.class_names import Naming, with_a_hold_out, with_the_teachers_labels
from tutelage.pipeline.frozen_student import frozen_student
from tutelage.pipeline.scorers import ScorerInputs, score_images
from tutelage.pipeline.split import (
    require_a_measure,
    require_usable,
    say_splits,
    split_by_look_alikes,
)
from tutelage.pipeline.teacher_plan import Fitted, TeacherPlan, look
from tutelage.recipe.recipe import Objective
from tutelage.recipe.students import StudentChoice
from tutelage.runs.summary import ScoringTeacher
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.settings import Settings
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.protocol import FEATURES


@dataclass(frozen=True)
class Taught:
    splits: Splits
    """Their labels are the ones to go by: held-out images may have the teacher's."""
    fitted: Fitted | None
    """None if there is no teacher."""
    difficulty: Mapping[str, np.ndarray]
    """By scorer, for every image; NaN where there is none."""
    scoring_teacher: ScoringTeacher | None
    seconds: float
    """The teacher's."""
    glances: Mapping[tuple[str, int], Rows]
    """The features of the untrained student that saw every image, if any, by its name and side."""

    @property
    def lessons(self) -> Lessons | None:
        return self.fitted.lessons if self.fitted else None

    def rows_learnt_by(self, objective: Objective) -> np.ndarray:
        """Unlabelled samples are of use only with the teacher's answers."""
        rows = self.splits.train
        return rows if objective.reads_teachers_answers else rows[self.splits.labels[rows] >= 0]


def teach_samples(
    asked: Settings,
    samples: SampleSet,
    plan: TeacherPlan | None,
    scorers: Iterable[str],
    students: Collection[StudentChoice],
    splits: Splits | None,
    world: World,
) -> Taught:
    """`splits` are those of earlier work that this goes on with."""
    began = time.perf_counter()
    counted = f"{len(samples.entries):,} in {len(samples.classes):,} classes"
    say(f"Images: {counted}. Device: {device_name(world.device)}")
    # With no teacher, a pretrained student's features tell which images show one thing.
    glancer = (
        plan.glancer
        if plan
        else min((s for s in students if s.is_pretrained and not samples.is_text), default=None)
    )
    first = plan.first_look if plan else glancer and frozen_student(glancer, samples, world.device)
    outputs = look(first, samples, world) if first else {}
    if splits is None:
        features = outputs.get(FEATURES)
        splits = split_by_look_alikes(samples, features, bool(glancer), asked.val_share, world)
        if isinstance(plan, Naming):
            splits = with_a_hold_out(samples, splits, asked.val_share)
        else:
            require_usable(samples, splits, bool(students))
    else:  # Stored splits may hold the teacher's labels for their validation images.
        splits = replace(splits, labels=samples.labels, tags=samples.tags)
    fitted = plan.fit(samples, outputs, splits, world) if plan else None
    lessons = fitted.lessons if fitted else None
    if lessons and isinstance(plan, Naming):
        splits = with_the_teachers_labels(splits, lessons)
        require_a_measure(splits, bool(students))
    say_splits(samples, splits)
    seen = ScorerInputs(asked, samples, splits, plan.teacher if plan else None, outputs, world)
    scores = {name: score_images(name, seen, lessons) for name in dict.fromkeys(scorers)}
    scoring_teacher = next(filter(None, (found.scoring_teacher for found in scores.values())), None)
    if scoring_teacher:
        _say_scoring_teacher(scoring_teacher)
    difficulty = {name: found.difficulty for name, found in scores.items()}
    seconds = time.perf_counter() - began if plan else 0.0
    glances = {(glancer.name, glancer.side): outputs[FEATURES]} if glancer else {}
    return Taught(splits, fitted, difficulty, scoring_teacher, seconds, glances)


def _say_scoring_teacher(figures: ScoringTeacher) -> None:
    unseen = "" if figures["accuracy"] is None else f", {figures['accuracy']:.1%} held-out"
    say(f"Scoring teacher: {figures['train_accuracy']:.1%} training accuracy{unseen}")
