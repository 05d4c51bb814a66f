"""distill and score: source -> images -> teacher -> lessons -> curriculum -> training -> files."""

import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from tutelage._runtime.files import require_writable, write_json
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import joined
from tutelage._runtime.tensor_file import write_tensors
from tutelage.commands.gallery import make_gallery
from tutelage.commands.measurement import summarise
from tutelage.commands.preparation import Study
from tutelage.commands.student_training import train_student
from tutelage.config.resolve import check, choose_student
from tutelage.config.settings import load_settings
from tutelage.errors import UserError
from tutelage.export.onnx_file import export_onnx
from tutelage.report.run_page import write_report
from tutelage.runs.folder import Run, locked
from tutelage.runs.scores import write_scores
from tutelage.teacher.lessons import Lessons


def distill(
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    config: str | Path | None = None,
    **options: Any,
) -> Run:
    """Train and export a student. `options` are those of `Settings`; the same call resumes."""
    began, asked = time.perf_counter(), load_settings(config, options | {"data": data})
    run = Run(Path(out) if out else Path("runs", Path(asked.data or "").absolute().stem))
    check(asked)
    run.check(asked, {})
    with (
        joined(asked.device) as world,
        locked(run.path, asked.data) if world.is_first else nullcontext(),
    ):
        study = Study(asked, [asked.scorer], world)
        settings = choose_student(study.settings, study.image_side)
        study.load([settings])
        run.check(settings, study.fingerprints())
        study.consult_teacher()
        course, reason = study.course(settings, watched=["val"])
        run.check(course.settings, {})
        if world.agree(run.is_finished):
            say(f"{run.path} already holds this run.")
            return run
        say(f"Curriculum {reason}")
        if world.is_first:
            run.claim(course.settings, study.fingerprints())
            write_scores(study, run.scores)
        if run.checkpoint.exists():
            say("Resuming from the last checkpoint")
        student, record = train_student(course, run.checkpoint, world, _say_epoch)
        if world.is_first:
            classes, side = study.data.classes, course.settings.image_size
            facts = {"student": settings.student, "classes": classes, "image_size": side}
            write_tensors(run.weights, student.state_dict(), facts)
            say("Exporting")
            export_onnx(student, classes, course.pixels[course.rows[:7]], run.onnx)
            summary = summarise(run, study, course, reason, student, record)
            write_json(run.gallery, make_gallery(study, course))
            summary["seconds"]["total"] = time.perf_counter() - began + record.earlier_seconds
            write_json(run.summary_file, summary)
            write_report(run)
            run.checkpoint.unlink()
        world.wait()
    return run


def score(
    data: str | Path | None = None,
    out: str | Path = "scores.csv",
    *,
    config: str | Path | None = None,
    **options: Any,
) -> Lessons:
    """Write every image's difficulty and label review. The lessons' rows are the file's."""
    settings, file = load_settings(config, options | {"data": data}), Path(out)
    if settings.teacher == "none":
        raise UserError("scoring needs a teacher; leave out --teacher none")
    require_writable(file)
    with joined(settings.device) as world:
        study = Study(settings, [settings.scorer], world)
        study.load()
        study.consult_teacher()
        if world.is_first:
            write_scores(study, file)
        world.wait()
    assert study.lessons
    return replace(study.lessons, difficulty=torch.from_numpy(study.difficulty(settings.scorer)))


def _say_epoch(row: dict[str, float]) -> None:
    val = f", val {row['val_accuracy']:.1%}" if "val_accuracy" in row else ""
    say(f"Epoch {row['epoch']}: loss {row['loss']:.3f}, train {row['train_accuracy']:.1%}{val}")
