"""The figures of a finished student and of its teacher."""

import platform
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from tutelage._runtime.cached_files import cached
from tutelage._runtime.devices import evaluating
from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder, read_json, write_json
from tutelage._runtime.progress import say
from tutelage.curriculum.plan import Plan
from tutelage.data.others import OtherSamples
from tutelage.data.splits import Splits
from tutelage.export.limits import Limits
from tutelage.export.model_file import Answers, ModelFile, latency_ms
from tutelage.export.onnx_file import trace
from tutelage.images.store import Pixels
from tutelage.models.sentence_encoder import SentenceEncoder
from tutelage.pipeline.judge import Judged
from tutelage.pipeline.teach import Taught
from tutelage.recipe.recipe import Recipe, TeacherChoice
from tutelage.runs.confidence import calibration_error, threshold_table
from tutelage.runs.declining import declining_figures
from tutelage.runs.statistics import (
    accuracy_figures,
    class_figures,
    estimated_figures,
    share_interval,
    spanning_figures,
)
from tutelage.runs.summary import (
    Confidence,
    CurriculumTrace,
    Declining,
    ModelFigures,
    TeacherFigures,
)
from tutelage.runs.tag_statistics import tag_figures
from tutelage.tasks.decision import are_right
from tutelage.tasks.tag_figures import best_thresholds
from tutelage.teacher.review import predicted
from tutelage.teacher.true_labels import TrueLabels
from tutelage.text.tokens import TYPICAL_TEXT
from tutelage.text.vectors import StoredVectors

TRACE_POINTS = 100


def student_figures(
    model: ModelFile, pixels: Pixels, splits: Splits, found: Judged
) -> ModelFigures:
    """Those of its ONNX file, which is what users ship."""
    groups = splits.groups[splits.held_out]
    if model.is_multi_label:
        figures = tag_figures(
            found.logits, found.answers, found.labels, groups, found.truth.missing
        )
        figures["thresholds"] = model.metadata["thresholds"]
    else:
        figures = _figures(found.answers, found, groups, len(model.classes))
    if len(copies := np.setdiff1d(splits.held_out_with_copies, splits.held_out)):
        answers = np.concatenate([found.answers, model.answers(pixels, copies).classes])
        rows = np.append(splits.held_out, copies)
        is_right = are_right(answers, splits.targets[rows])
        figures["accuracy_with_copies"] = float(is_right.mean())
        figures["interval_with_copies"] = share_interval(is_right, splits.groups[rows])
    return figures | {"bytes": model.file.stat().st_size, "latency_ms": latency_ms(model.file)}


def confidence_figures(model: ModelFile, splits: Splits, found: Judged) -> Confidence:
    return {
        "is_calibrated": len(splits.val) > 0,
        "calibration_error": calibration_error(found.confidence, found.right),
        "thresholds": threshold_table(
            found.confidence, found.right, splits.groups[splits.held_out]
        ),
        "recommended": model.metadata["recommended_confidence"],
        "unfamiliar_above": model.metadata["unfamiliar_above"],
    }


def guard_figures(
    model: ModelFile, splits: Splits, found: Judged, others: OtherSamples | None
) -> Declining:
    known = Answers(found.answers, found.confidence, found.unfamiliarity)
    unknown = model.answers(others.views[model.side], others.held_out) if others else None
    limits, groups = Limits.of(model, reject_unfamiliar=True), splits.groups[splits.held_out]
    return declining_figures(model, limits, known, found.labels, groups, unknown)


def teacher_figures(
    teacher: TeacherChoice, taught: Taught, rows: np.ndarray, student: Judged | None = None
) -> TeacherFigures:
    """On some rows, by the labels that a `student` was judged by there, or else the given ones."""
    if not (taught.fitted and teacher.side):
        return {"name": "none", "accuracy": None}
    lessons, given = taught.fitted.lessons, taught.splits.targets[rows]
    groups = taught.splits.groups[rows]
    if given.ndim == 2:
        logits, chances = lessons.logits.numpy()[rows], lessons.logits.sigmoid().numpy()
        trained = chances[taught.splits.train]
        answers = chances[rows] >= best_thresholds(trained, trained)
        figures = tag_figures(
            logits, answers, given, groups, student.truth.missing if student else 0
        )
    else:
        answers = predicted(lessons.logits).numpy()[rows]
        judged = student or Judged(answers, np.ones(len(rows)), TrueLabels.as_given(given))
        figures = _figures(answers, judged, groups, lessons.logits.shape[1])
    glance: TeacherFigures = {}
    if teacher.glance_side:
        glance = {"glance_size": teacher.glance_side, "close_looks": taught.fitted.close_looks or 0}
    return glance | {
        "name": Path(teacher.name).name,
        "image_size": teacher.side,
        **figures,
        "out_of_fold_accuracy": lessons.accuracy,
        "near_chance": lessons.near_chance,
        "label_noise": lessons.noise,
        "label_noise_interval": lessons.noise_interval,
        "unseen_accuracy": lessons.unseen_accuracy,
        "scoring_teacher": taught.scoring_teacher,
    }


def curriculum_trace(recipe: Recipe, plan: Plan) -> CurriculumTrace:
    points = range(TRACE_POINTS)
    positions = [plan.total * point // TRACE_POINTS for point in points]
    sides = [stage.image_side for stage in recipe.stages for _ in range(stage.steps)]
    weight = recipe.teaching.objective.feature_weight
    return {
        "reason": recipe.teaching.reason,
        "trials": list(recipe.trials),
        "augment": recipe.augment,
        "balance": recipe.teaching.objective.balance,
        "pool": [plan.pool_size(position) / plan.size for position in positions],
        "temperature": [plan.temperature(position) for position in positions],
        "image_side": [sides[len(sides) * at // TRACE_POINTS] for at in points],
        "feature_weight": [weight * (1 - at / TRACE_POINTS) for at in points],
        "stages": [asdict(stage) for stage in recipe.stages],
    }


def _figures(answers: np.ndarray, judged: Judged, groups: np.ndarray, classes: int) -> ModelFigures:
    """`accuracy` is by the given labels, and the figures by class are by the likeliest ones."""
    truth = judged.truth
    figures = accuracy_figures(answers == truth.given, groups)
    if truth.expected_wrong:
        draws, right = truth.accuracy_draws(answers), truth.chances_of(answers)
        figures |= estimated_figures(draws, right, groups)
    elif judged.disputed is not None:
        figures |= spanning_figures(answers == truth.given, answers == judged.disputed, groups)
    return figures | class_figures(answers, judged.labels, groups, classes)


def count_parameters(model: nn.Module) -> int:
    tables = (it.table for it in model.modules() if isinstance(it, StoredVectors))
    return sum(weights.numel() for weights in (*model.parameters(), *tables))


def teacher_cost(teacher: Any) -> TeacherFigures:
    """The teacher is timed as the student is, in ONNX Runtime, but only once on each machine."""

    def time_it(file: Path) -> None:
        if isinstance(teacher, SentenceEncoder):  # It is timed in PyTorch.
            times = [teacher.seconds_for([TYPICAL_TEXT], torch.device("cpu")) for _ in range(5)]
            return write_json(file, 1000 * float(np.median(times)))
        say("Timing the teacher")
        with (
            tempfile.TemporaryDirectory(dir=cache_folder()) as folder,
            evaluating(teacher.module, torch.device("cpu")),
        ):
            exported = Path(folder) / "teacher.onnx"
            try:
                trace(teacher.module, teacher.side, exported, for_here=True)
                latency = latency_ms(exported)
            except Exception as error:  # Not every model exports, and the run can do without.
                say(f"The teacher's latency is unknown: its export failed ({type(error).__name__})")
                latency = None
        write_json(file, latency)

    key = digest(teacher.identity, platform.node()).hex()
    file = cache_folder() / "latencies" / f"{key}.json"
    latency = read_json(cached(file, time_it))
    parameters = count_parameters(teacher.module)
    return {"parameters": parameters, "bytes": 4 * parameters, "latency_ms": latency}
