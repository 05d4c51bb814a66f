"""A comparison's work: one pass of the teacher, and then every arm with every seed."""

import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from torch import nn

from tutelage._runtime.devices import pick_device
from tutelage._runtime.ranks import World
from tutelage.data.splits import Splits
from tutelage.errors import UserError
from tutelage.pipeline import resume
from tutelage.pipeline.arms import Experiment
from tutelage.pipeline.comparison_folder import store_of
from tutelage.pipeline.decide import decide, student_for
from tutelage.pipeline.forecast import seconds_of_passes
from tutelage.pipeline.judge import count_suspects
from tutelage.pipeline.load import list_data, load, tried_out
from tutelage.pipeline.measure import teacher_figures
from tutelage.pipeline.request import Request
from tutelage.pipeline.split import count_uses
from tutelage.pipeline.teach import teach_samples
from tutelage.pipeline.train import make_job
from tutelage.pipeline.trials import (
    Trial,
    gather_arms,
    given_equal_time,
    longest_seconds,
    run_trials,
    trials_of,
)
from tutelage.recipe.students import StudentChoice
from tutelage.recipe.teachers import usually_glances
from tutelage.runs.folder import Run
from tutelage.runs.summary import FORMAT, Comparison
from tutelage.settings.settings import Settings


def run_experiment(
    folder: Path,
    experiment: Experiment,
    module: nn.Module | None,
    held_out: str | None,
    workers: int | None,
    equal_time: bool,
) -> Comparison:
    began, shared, arms = time.perf_counter(), experiment.shared, experiment.arms
    world, scorers = World(pick_device(shared.device)), [arm.scorer for arm in arms.values()]
    stores = {name: store_of(folder, name) for name in arms}
    listing = list_data(resume.with_earlier_task(shared, *stores.values()), scorers, world)
    side = listing.image_side
    try_once = cache(tried_out)  # Most arms share their student.

    def student_of(store: Run, asked: Settings) -> StudentChoice:
        return try_once(student_for(store, asked, listing), asked.start_size)

    students = {student_of(stores[name], arms[name]) for name in arms}
    teacher = resume.earlier_teacher(*stores.values())
    may_glance = all(usually_glances(arm, students) for arm in arms.values())
    looked = shared.model_copy(
        update={} if may_glance else {"glance_size": shared.glance_size or 0}
    )
    samples, plan = load(Request(looked, module), listing, scorers, students, teacher, world)
    if held_out not in (None, "val", *{"test"}.intersection(samples.given_splits)):
        raise UserError(f"--held-out {held_out}: the data has no such split")
    for store in stores.values():
        samples = resume.as_the_run_read_them(store, samples, plan, world)
    earlier = [resume.earlier_splits(store, samples, plan, folder) for store in stores.values()]
    loading, splits = time.perf_counter() - began, next(filter(None, earlier), None)

    taught = teach_samples(shared, samples, plan, scorers, students, splits, world)
    split = held_out or taught.splits.held_out_name
    watched, uncached = _watched(taught.splits, split), taught.seconds
    if plan and taught.fitted:  # A teacher whose outputs were in the cache must not look free.
        uncached = max(uncached, seconds_of_passes(plan, samples, taught.fitted, world.device))
    seconds = longest_seconds(folder, {"load": loading, "teacher": uncached})

    def run_arms(some: Mapping[str, Settings]) -> list[Trial]:
        trials = []
        for name, asked in some.items():
            store = store_of(folder, name)
            resume.earlier_splits(store, samples, plan, folder)
            recipe = decide(
                store, asked, student_of(store, asked), samples, side, plan, taught, world
            )
            job = make_job(recipe, samples, taught, watched)
            trials += trials_of(name, job, store, experiment.seeds)
        run_trials(trials, split, world, workers)
        return trials

    trials = run_arms(arms)
    if equal_time:
        measured = gather_arms(trials, experiment.reference, split)
        trials += run_arms(given_equal_time(arms, measured, seconds["teacher"]))
    return {
        "format": FORMAT,
        "held_out": split,
        "measure": trials[0].job.measure,
        "counts": count_uses(samples, taught.splits, taught.lessons),
        "measured": len(watched[split]),
        "measured_suspects": count_suspects(taught.lessons, watched[split]),
        "seeds": experiment.seeds,
        "reference": experiment.reference,
        "teacher": teacher_figures(trials[0].job.recipe.teacher, taught, watched[split]),
        "device": world.device.type,
        "seconds": seconds,
        "arms": gather_arms(trials, experiment.reference, split),
    }


def _watched(splits: Splits, split: str) -> dict[str, np.ndarray]:
    watched = {"val": splits.fair(splits.val)}
    if split == "test":  # While settings are chosen on val, the test split stays unseen.
        watched["test"] = splits.fair(splits.test)
    if not len(watched[split]):
        raise UserError(f"--held-out {split}: the data has no such split")
    return watched
