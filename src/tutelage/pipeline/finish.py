"""From a trained student to a whole run folder: the model, its summary and its report."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tutelage._runtime.files import write_json
from tutelage._runtime.progress import say
from tutelage._runtime.ranks import World
from tutelage.data.catalogue import short_names
from tutelage.data.corrections import Corrections, beyond
from tutelage.data.splits import Splits
from tutelage.export.model_file import ModelFile
from tutelage.models.student import Student
from tutelage.pages.run_page import write_report
from tutelage.pipeline import measure
from tutelage.pipeline.frames import frame_figures
from tutelage.pipeline.gallery import make_gallery
from tutelage.pipeline.judge import Judge, Judged
from tutelage.pipeline.ship import facts_of, save_student, save_weights, threshold_for, write_model
from tutelage.pipeline.ship_tags import calibrate_tags, judge_tags
from tutelage.pipeline.split import count_uses, paths_of_pairs
from tutelage.pipeline.teach import Taught
from tutelage.pipeline.teacher_plan import TeacherPlan
from tutelage.pipeline.train import TrainingJob
from tutelage.runs.agreement import as_agreement
from tutelage.runs.corrections import decisions_of
from tutelage.runs.folder import Run
from tutelage.runs.statistics import confusions_of
from tutelage.runs.summary import FORMAT, Against, Summary
from tutelage.runs.versus import in_other_classes, versus, with_changed_classes
from tutelage.samples.sample_set import SampleSet
from tutelage.tasks.decision import count_classes
from tutelage.training.loop import Record


def ship_student(
    run: Run, student: Student, job: TrainingJob, samples: SampleSet, taught: Taught, world: World
) -> Judged:
    """Write the model and the report's pictures. Return its answers on the held-out images."""
    say("Exporting")
    splits, recipe = taught.splits, job.recipe
    if recipe.multi_label:
        thresholds = calibrate_tags(student, recipe.image_side, samples, taught, world.device)
        save_weights(run, student, recipe, samples.classes, thresholds=thresholds)
        _export(run, samples, splits, lambda _: None)
        found = judge_tags(model := ModelFile(run.onnx), samples, taught)
    else:
        judge = Judge(splits, job.classes, taught.lessons, samples.trusted)
        scale = save_student(run, student, job, samples.classes, judge, world.device)
        _export(run, samples, splits, partial(threshold_for, judge, job.pixels, scale))
        model = ModelFile(run.onnx)
        found = judge(splits.held_out, partial(model.logits, job.pixels), scale)
    difficulty = taught.difficulty[recipe.scorer]
    write_json(
        run.gallery_file,
        make_gallery(samples, model, splits, taught.lessons, difficulty, found),
    )
    return found


def summarise(
    run: Run,
    student: Student,
    job: TrainingJob,
    record: Record,
    samples: SampleSet,
    plan: TeacherPlan | None,
    taught: Taught,
    found: Judged,
    world: World,
) -> Summary:
    splits, recipe, model = taught.splits, job.recipe, ModelFile(run.onnx)
    held_out = splits.held_out
    trained, given, unseen = (
        count_classes(splits.targets[rows], job.classes)
        for rows in (splits.train, held_out, held_out[splits.seen_as[held_out] < 0])
    )
    teacher = measure.teacher_figures(recipe.teacher, taught, held_out, found)
    if plan and plan.glancer:
        teacher["glance_model"] = plan.glancer.name
    if teacher.get("close_looks") == 0:  # The figures are the glance's alone.
        teacher.update({"name": teacher["glance_model"], "image_size": teacher["glance_size"]})
    elif plan:
        teacher.update(measure.teacher_cost(plan.teacher))
    summary: Summary = {
        "format": FORMAT,
        "classes": samples.classes,
        "counts": count_uses(samples, splits, taught.lessons),
        "held_out": splits.held_out_name,
        "modality": "text" if samples.is_text else "image",
        "multi_label": recipe.multi_label,
        "measured": len(held_out),
        "held_out_groups": len(np.unique(splits.groups[held_out])),
        "wrong_held_out_labels": found.truth.expected_wrong,
        "disputed_held_out_labels": 0
        if found.disputed is None
        else int((found.disputed != found.truth.given).sum()),
        "measured_on_copies": [
            samples.classes[at] for at in np.flatnonzero((given > 0) & (unseen == 0))
        ],
        "teacher": teacher,
        "student": {
            "name": recipe.student,
            "image_size": recipe.image_side,
            "parameters": measure.count_parameters(student),
            **measure.student_figures(model, job.pixels, splits, found),
        },
        "steps": record.step,
        "train_images_per_second": recipe.epochs * len(job.rows) / record.seconds,
        "seconds": {"teacher": taught.seconds, "train": record.seconds},
        "device": world.device.type,
        "processes": world.size,
        "curriculum": measure.curriculum_trace(recipe, job.plan()),
        "history": record.history,
        "class_counts": {
            "train": trained.tolist(),
            "held_out": count_classes(found.labels, job.classes).tolist(),
        },
        "confusions": [],
        "skipped": samples.skipped,
        "duplicates": paths_of_pairs(samples, splits.twins),
        "copies": paths_of_pairs(samples, splits.seen_as),
        "conflicts": {samples.entries[row].path: names for row, names in samples.conflicts.items()},
        "deep_range": samples.decoding.deep_range,
    }
    if not samples.is_text:
        summary["frames"] = frame_figures(model, samples, held_out, found.labels, found.answers)
    if recipe.multi_label:
        summary["missing_held_out_tags"] = found.truth.missing
    else:
        summary["confidence"] = measure.confidence_figures(model, splits, found)
        summary["declining"] = measure.guard_figures(model, splits, found, samples.others)
        summary["confusions"] = confusions_of(found.answers, found.labels)
    is_model_labelled = (samples.labels[held_out] < 0).any()
    return as_agreement(summary) if is_model_labelled else summary


def against_parent(parent: Run, samples: SampleSet, splits: Splits, found: Judged) -> Against:
    """On the held-out images, which no ancestor was trained on, by the labels as given."""
    old, rows, labels = ModelFile(parent.onnx), splits.held_out, found.truth.given
    theirs = old.answers(samples.views[old.side], rows).classes
    theirs = in_other_classes(theirs, old.classes, labels, samples.classes)
    short = short_names(samples.listed)
    names, none = [short[samples.entries[row].path] for row in rows], np.zeros(len(rows), bool)
    verdict = versus(
        found.answers, theirs, labels, samples.classes, splits.groups[rows], names, none
    )
    return with_changed_classes(verdict, samples.classes, old.classes)


def close_run(run: Run, summary: Summary) -> None:
    """The checkpoint goes last, since a run that has one counts as unfinished."""
    write_json(run.summary_file, summary)
    write_report(run)
    run.checkpoint.unlink()


def keep_finished(run: Run, samples: SampleSet, splits: Splits | None, used: Corrections) -> None:
    """Make again what was deleted from a finished run, and point out newer corrections in it."""
    say(f"{run.path} already holds this run.")
    if splits and not run.onnx.exists():
        say(f"Exporting {run.onnx} again")
        summary = run.summary
        least = summary["confidence"]["recommended"] if "confidence" in summary else None
        _export(run, samples, splits, lambda _: least)
    if not run.report.exists() and run.gallery_file.exists():
        write_report(run)
    if newer := beyond(decisions_of(run), used):
        say(
            f"It was trained without {len(newer):,} of the corrections in its folder. "
            f"To use them, make its next version with --from {run.path}."
        )


def _export(
    run: Run, samples: SampleSet, splits: Splits, recommend: Callable[[ModelFile], float | None]
) -> None:
    facts = facts_of(run, samples.classes, samples.decoding)
    write_model(run, facts, samples.views[facts.side], splits, recommend)
