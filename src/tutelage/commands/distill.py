"""distill: source -> images -> teacher -> lessons -> recipe -> training -> files."""

import time
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tutelage._runtime.devices import seeded
from tutelage._runtime.files import write_json
from tutelage._runtime.precision import with_gradients
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import joined
from tutelage._runtime.tensor_file import write_tensors
from tutelage.commands import resuming
from tutelage.commands.forecast import expected_seconds
from tutelage.commands.gallery import make_gallery
from tutelage.commands.measurement import summarise
from tutelage.commands.preparation import Inputs, load_inputs, prepare, take_module
from tutelage.commands.score import write_review
from tutelage.commands.student_training import make_job, train_student
from tutelage.config.resolve import check
from tutelage.config.settings import load_settings
from tutelage.export.onnx_file import export_onnx
from tutelage.images.image_set import ImageSet
from tutelage.models.students import Student, read_student
from tutelage.report.run_page import write_report
from tutelage.report.wording import duration, stage_in_words
from tutelage.runs.folder import Run
from tutelage.runs.ownership import locked, require_same_settings

EXPORT_CHECK_IMAGES = 7


@with_gradients()
def distill(
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    config: str | Path | None = None,
    **options: Any,
) -> Run:
    """Train and export a student. `options` are those of `Settings`; the same call resumes.

    `teacher` may also be an `nn.Module` that takes a batch of images.
    """
    began, module = time.perf_counter(), take_module(options)
    asked = load_settings(config, options | {"data": data})
    run = Run(Path(out) if out else Path("runs", Path(asked.data or "").absolute().stem))
    check(asked)
    require_same_settings(run, asked, run.path)
    with (
        joined(asked.device) as world,
        locked(run.path, asked.data) if world.is_first else nullcontext(),
    ):
        inputs = load_inputs(
            resuming.with_teacher_size(run, asked),
            module,
            [asked.scorer],
            lambda side: [resuming.student(run, asked, side)],
            world,
        )
        splits = resuming.earlier_splits(run, inputs, run.path)
        if world.agree(run.is_finished and run.weights.exists()):
            say(f"{run.path} already holds this run.")
            if world.is_first:
                _restore_lost_files(run, inputs)
            world.wait()
            return run
        if world.agree(run.config.exists() and not run.recipe_file.exists()):
            splits = None
            if world.is_first:
                _start_again(run)
        if world.is_first and not run.checkpoint.exists():
            say(f"This should take about {duration(expected_seconds(inputs, asked, world))} more.")
        prepared = prepare(inputs, world, splits)
        recipe = world.agree(world.is_first and resuming.decide(run, asked, prepared))
        say(f"Curriculum {recipe.teaching.reason}")
        if len(recipe.stages) > 1:
            say(f"Stages: {'; '.join(stage_in_words(asdict(stage)) for stage in recipe.stages)}")
        if run.checkpoint.exists():
            say("Resuming from the last checkpoint")
        if world.is_first:
            write_review(prepared, recipe.scorer, run.scores)
        job = make_job(recipe, prepared, watched={"val": prepared.splits.val})
        student, record = train_student(job, run.checkpoint, world, _say_epoch)
        if world.is_first:
            classes = inputs.images.classes
            facts = {"student": recipe.student, "classes": classes, "image_size": recipe.image_side}
            write_tensors(run.weights, student.state_dict(), facts)
            say("Exporting")
            _export(student, inputs.images, recipe.image_side, run)
            summary = summarise(run, prepared, job, student, record, world)
            write_json(run.gallery_file, make_gallery(prepared, job))
            summary["seconds"]["total"] = time.perf_counter() - began + record.earlier_seconds
            write_json(run.summary_file, summary)
            write_report(run)
            run.checkpoint.unlink()
        world.wait()
    return run


def _export(student: Student, images: ImageSet, side: int, run: Run) -> None:
    sample = images.views[side][np.arange(min(EXPORT_CHECK_IMAGES, len(images.entries)))]
    export_onnx(student, images.classes, sample, images.decoding, run.onnx)


def _restore_lost_files(run: Run, inputs: Inputs) -> None:
    if not run.onnx.exists():
        say(f"Exporting {run.onnx} again")
        with seeded(0):
            _export(
                read_student(run.weights), inputs.images, run.summary["student"]["image_size"], run
            )
    if not run.report.exists() and run.gallery_file.exists():
        write_report(run)


def _start_again(run: Run) -> None:
    say(f"An earlier version of Tutelage left {run.path} unfinished. Training starts again.")
    for file in (run.checkpoint, run.summary_file, run.config):
        file.unlink(missing_ok=True)


def _say_epoch(row: dict[str, float]) -> None:
    val = f", val {row['val_accuracy']:.1%}" if "val_accuracy" in row else ""
    say(f"Epoch {row['epoch']}: loss {row['loss']:.3f}, train {row['train_accuracy']:.1%}{val}")
