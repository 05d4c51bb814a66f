"""Runs every arm with every seed, on one teacher pass, and keeps each result as it comes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import torch

from tutelage._runtime.files import read_json, write_json
from tutelage._runtime.progress import progress, quiet, say
from tutelage._runtime.ranks import World, pick_device
from tutelage.commands.measurement import describe_teacher
from tutelage.commands.preparation import Study
from tutelage.commands.student_training import Course, train_student
from tutelage.config.arms import Experiment, plan_experiment
from tutelage.config.resolve import check, choose_student, uses_teacher
from tutelage.errors import UserError
from tutelage.process import tune_process
from tutelage.report.compare_page import write_comparison_report
from tutelage.runs.folder import FORMAT, Run, locked
from tutelage.runs.statistics import paired_difference

WORKERS_ON_A_GPU = 4


class Trial(NamedTuple):
    arm: str
    course: Course
    folder: Path

    @property
    def result(self) -> Path:
        return self.folder / f"seed-{self.course.settings.seed}.json"


def compare(
    data: str | Path | None = None,
    out: str | Path = "runs/compare",
    *,
    arms: str | Sequence[str] | None = None,
    seeds: int | None = None,
    recipe: str | None = None,
    reference: str | None = None,
    held_out: str | None = None,
    workers: int | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Return what compare.json holds. The same call resumes, and runs only what is new."""
    if torch.distributed.is_torchelastic_launched():
        raise UserError("compare starts its own processes; run it without torchrun")
    if workers is not None and workers < 1:
        raise UserError(f"--workers must be at least 1, not {workers}")
    folder = Path(out)
    experiment = plan_experiment(options | {"data": data}, config, recipe, arms, seeds, reference)
    stores = {name: Run(folder / "arms" / name) for name in experiment.arms}
    if Run(folder).report.exists() and not (folder / "arms").exists():
        raise UserError(f"{Run(folder).report} is not from a comparison; choose another --out")
    for name, settings in experiment.arms.items():
        check(settings)
        stores[name].check(settings.model_copy(update={"seed": 0}), {})
    world = World(pick_device(experiment.shared.device))
    with locked(folder, experiment.shared.data):
        study = Study(experiment.shared, [arm.scorer for arm in experiment.arms.values()], world)
        asked = {
            name: choose_student(study.resolved(arm), study.image_side).model_copy(
                update={"seed": 0}
            )
            for name, arm in experiment.arms.items()
        }
        study.load(list(asked.values()))
        held_out = held_out or study.data.held_out_name
        if held_out not in ("val", "test") or not study.data.counts()[held_out]:
            raise UserError(f"--held-out {held_out}: the data has no such split")
        for name, settings in asked.items():
            stores[name].check(settings, study.fingerprints())
        study.consult_teacher()

        trials, reasons = [], {}
        for name, settings in asked.items():
            course, reasons[name] = study.course(settings, watched=["val", "test"])
            stores[name].claim(course.settings, study.fingerprints())
            for seed in experiment.seeds:
                seeded = replace(course, settings=course.settings.model_copy(update={"seed": seed}))
                trials.append(Trial(name, seeded, stores[name].path))
        seconds = _longest_seconds(folder, study.seconds)
        _run_all(sorted(trials, key=lambda trial: trial.course.settings.seed), world, workers)

        comparison = _gather(experiment, study, trials, reasons, held_out) | {"seconds": seconds}
        write_json(folder / "compare.json", comparison)
        write_comparison_report(folder)
    return comparison


def _longest_seconds(folder: Path, seconds: dict[str, float]) -> dict[str, float]:
    """A resumed comparison finds its teacher cached, which must not make the teacher look free."""
    file = folder / "arms" / ".seconds.json"
    before = read_json(file) if file.exists() else seconds
    longest = {stage: max(seconds[stage], before[stage]) for stage in seconds}
    write_json(file, longest)
    return longest


def _run_all(trials: list[Trial], world: World, workers: int | None) -> None:
    todo = [trial for trial in trials if not trial.result.exists()]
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
        _, record = train_student(trial.course, checkpoint, world, lambda row: None)
    write_json(trial.result, {"steps": record.step, "history": record.history})
    checkpoint.unlink(missing_ok=True)
    last = record.history[-1]
    found = [f"{name} {last[f'{name}_accuracy']:.1%}" for name in trial.course.watched]
    return f"{trial.arm}, seed {trial.course.settings.seed}: {', '.join(found)}"


def _gather(
    experiment: Experiment, study: Study, trials: list[Trial], reasons: dict[str, str], split: str
) -> dict[str, Any]:
    size, arms = study.data.counts()[split], {}
    for name in experiment.arms:
        own = [trial for trial in trials if trial.arm == name]
        results = [read_json(trial.result) for trial in own]
        curves = {
            key: [[row[key] for row in result["history"]] for result in results]
            for key in results[0]["history"][0]
            if key != "epoch"
        }
        accuracy = [curve[-1] for curve in curves[f"{split}_accuracy"]]
        arms[name] = {
            "accuracy": accuracy,
            "mean": float(np.mean(accuracy)),
            "spread": float(np.std(accuracy, ddof=1)) if len(accuracy) > 1 else None,
            "steps": results[0]["steps"],
            "train_seconds": float(np.mean([curve[-1] for curve in curves["seconds"]])),
            "uses_teacher": study.advice is not None and uses_teacher(own[0].course.settings),
            "reason": reasons[name],
            "settings": own[0].course.settings.model_dump(exclude_none=True, exclude={"seed"}),
            "curves": curves,
        }
    base = arms[experiment.reference]["accuracy"]
    for name, arm in arms.items():
        if name != experiment.reference:
            arm["difference"] = asdict(
                paired_difference(arm["accuracy"], base, len(arms) - 1, size)
            )
    return {
        "format": FORMAT,
        "held_out": split,
        "counts": study.data.counts(),
        "seeds": experiment.seeds,
        "reference": experiment.reference,
        "teacher": describe_teacher(study),
        "device": study.world.device.type,
        "arms": arms,
    }
