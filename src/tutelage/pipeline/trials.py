"""A comparison's runs, one for each arm and seed. Each result is kept as it comes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import torch

from tutelage._runtime.files import read_json, write_json
from tutelage._runtime.progress import progress, quiet, say
from tutelage._runtime.ranks import World
from tutelage.pipeline.train import TrainingJob, train_student
from tutelage.process import tune_process
from tutelage.recipe.checks import uses_teacher
from tutelage.runs.folder import Run
from tutelage.runs.statistics import paired_difference
from tutelage.runs.summary import Arm
from tutelage.settings.settings import Settings

WORKERS_ON_A_GPU = 4
SAME_TIME = 1.1
"""An arm that could have under this many times its epochs already has equal time."""


class Trial(NamedTuple):
    arm: str
    job: TrainingJob
    store: Run

    def is_measured_on(self, split: str) -> bool:
        return self.result.exists() and f"{split}_accuracy" in read_json(self.result)["history"][0]

    @property
    def result(self) -> Path:
        return self.store.path / f"seed-{self.job.recipe.seed}.json"


def trials_of(arm: str, job: TrainingJob, store: Run, seeds: list[int]) -> list[Trial]:
    return [Trial(arm, replace(job, recipe=job.recipe.with_seed(seed)), store) for seed in seeds]


def given_equal_time(
    asked: Mapping[str, Settings], measured: Mapping[str, Arm], teacher_seconds: float
) -> dict[str, Settings]:
    """A twin of each quicker arm, with as many epochs as fit in the slowest arm's time."""
    waits = {name: arm["uses_teacher"] * teacher_seconds for name, arm in measured.items()}
    longest = max(waits[name] + arm["train_seconds"] for name, arm in measured.items())
    twins = {}
    for name, arm in measured.items():
        before = arm["settings"]["epochs"]
        epochs = round(before * (longest - waits[name]) / arm["train_seconds"])
        if epochs > SAME_TIME * before:
            twins[f"{name} at equal time"] = asked[name].model_copy(update={"epochs": epochs})
    return twins


def longest_seconds(folder: Path, seconds: dict[str, float]) -> dict[str, float]:
    """So that a resumed comparison keeps the times of its first sitting."""
    file = folder / "arms" / ".seconds.json"
    before = read_json(file) if file.exists() else seconds
    longest = {stage: max(seconds[stage], before[stage]) for stage in seconds}
    write_json(file, longest)
    return longest


def run_trials(trials: list[Trial], split: str, world: World, workers: int | None) -> None:
    todo = [trial for trial in trials if not trial.is_measured_on(split)]
    todo.sort(key=lambda trial: trial.job.recipe.seed)  # Stopped early, it has whole pairs.
    say(f"Runs: {len(todo)} to do, {len(trials) - len(todo)} already done")
    if not todo:
        return
    # A small student keeps neither many cores nor a GPU busy; several side by side do.
    cores = torch.get_num_threads()
    usual = cores if world.device.type == "cpu" else min(cores, WORKERS_ON_A_GPU)
    workers = min(workers or usual, len(todo))
    jobs = (joblib.delayed(_run)(trial, world, max(1, cores // workers)) for trial in todo)
    parallel = joblib.Parallel(
        workers,
        return_as="generator_unordered",
        max_nbytes=None,
        batch_size=1,
        initializer=tune_process,
    )
    with progress("Runs", len(trials), len(trials) - len(todo)) as advance:
        for line in parallel(jobs):
            say(line)
            advance(1)


def _run(trial: Trial, world: World, threads: int) -> str:
    torch.set_num_threads(threads)
    checkpoint = trial.result.with_suffix(".safetensors")
    with quiet():
        _, record = train_student(trial.job, checkpoint, world, lambda row: None)
    write_json(trial.result, {"steps": record.step, "history": record.history})
    checkpoint.unlink(missing_ok=True)
    last = record.history[-1]
    found = [f"{name} {last[f'{name}_{trial.job.measure}']:.1%}" for name in trial.job.watched]
    return f"{trial.arm}, seed {trial.job.recipe.seed}: {', '.join(found)}"


def gather_arms(trials: list[Trial], reference: str, split: str) -> dict[str, Arm]:
    arms: dict[str, Any] = {}
    measure = trials[0].job.measure
    for name in dict.fromkeys(trial.arm for trial in trials):
        own = [trial for trial in trials if trial.arm == name]
        recipe, results = own[0].job.recipe, [read_json(trial.result) for trial in own]
        measures = dict.fromkeys(("accuracy", measure))
        watched = [f"{each}_{it}" for each in own[0].job.watched for it in measures]
        curves = {
            key: [[row[key] for row in result["history"]] for result in results]
            for key in ("loss", "train_accuracy", *watched, "seconds")
        }
        finals: Any = {it: [curve[-1] for curve in curves[f"{split}_{it}"]] for it in measures}
        arms[name] = finals | {
            "mean": float(np.mean(finals[measure])),
            "spread": float(np.std(finals[measure], ddof=1)) if len(own) > 1 else None,
            "steps": results[0]["steps"],
            "train_seconds": float(np.mean([curve[-1] for curve in curves["seconds"]])),
            "uses_teacher": bool(own[0].job.lessons_file)
            and uses_teacher(recipe.teaching, recipe.scorer),
            "reason": recipe.teaching.reason,
            "settings": {k: value for k, value in own[0].store.settings.items() if k != "seed"},
            "curves": curves,
        }
    base, size = arms[reference][measure], len(trials[0].job.watched[split])
    for name, arm in arms.items():
        if name != reference:
            arm["difference"] = paired_difference(arm[measure], base, len(arms) - 1, size)
    return arms
