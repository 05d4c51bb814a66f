"""summary.json: what a run measured."""

import platform
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder, read_json, write_json
from tutelage._runtime.progress import say
from tutelage.commands.preparation import Study
from tutelage.commands.student_training import Course
from tutelage.export.classifier import Classifier, latency_ms
from tutelage.export.onnx_file import trace
from tutelage.models.teachers import Backbone
from tutelage.runs.folder import FORMAT, Run
from tutelage.runs.statistics import accuracy_interval
from tutelage.training.loop import Record

TRACE_POINTS = 100


def summarise(
    run: Run, study: Study, course: Course, reason: str, student: nn.Module, record: Record
) -> dict[str, Any]:
    """The student's figures are those of its ONNX file, which is what users ship."""
    data, settings, plan = study.data, course.settings, course.plan()
    truth = data.labels[data.held_out]
    answers = Classifier(run.onnx).classify(course.pixels, data.held_out)
    confusions = Counter(zip(truth.tolist(), answers.tolist(), strict=True))
    positions = [plan.total * point // TRACE_POINTS for point in range(TRACE_POINTS)]
    trained = data.labels[data.train]
    return {
        "format": FORMAT,
        "classes": data.classes,
        "counts": data.counts()
        | {"suspects": int(study.lessons.suspect.sum()) if study.lessons else 0},
        "held_out": data.held_out_name,
        "teacher": describe_teacher(study) | (_cost(study.backbone) if study.backbone else {}),
        "student": {
            "name": settings.student,
            "image_size": settings.image_size,
            **_accuracies(answers, truth, len(data.classes)),
            "parameters": _parameters(student),
            "bytes": run.onnx.stat().st_size,
            "latency_ms": latency_ms(run.onnx),
        },
        "steps": record.step,
        "train_images_per_second": plan.total / record.seconds,
        "seconds": study.seconds | {"train": record.seconds},
        "device": study.world.device.type,
        "processes": study.world.size,
        "curriculum": {
            "reason": reason,
            "pool": [plan.pool_size(position) / plan.size for position in positions],
            "temperature": [plan.temperature(position) for position in positions],
        },
        "history": record.history,
        "class_counts": {
            "train": np.bincount(trained[trained >= 0], minlength=len(data.classes)).tolist(),
            "held_out": np.bincount(truth, minlength=len(data.classes)).tolist(),
        },
        "confusions": [[*pair, count] for pair, count in confusions.most_common()],
        "skipped": data.skipped,
        "duplicates": data.duplicates,
    }


def describe_teacher(study: Study) -> dict[str, Any]:
    if not (study.backbone and study.advice):
        return {"name": "none", "accuracy": None}
    data, lessons = study.data, study.advice.lessons
    answers, truth = study.teacher_answers(data.held_out), data.labels[data.held_out]
    return {
        "name": Path(study.settings.teacher).name,
        "image_size": study.backbone.side,
        **_accuracies(answers, truth, len(data.classes)),
        "out_of_fold_accuracy": lessons.accuracy,
        "near_chance": lessons.near_chance,
        "label_noise": lessons.noise,
        "scoring_teacher": study.advice.layer_facts,
    }


def _accuracies(answers: np.ndarray, truth: np.ndarray, classes: int) -> dict[str, Any]:
    right = np.bincount(truth[answers == truth], minlength=classes)
    sizes = np.bincount(truth, minlength=classes)
    return {
        "accuracy": int(right.sum()) / len(truth),
        "interval": accuracy_interval(int(right.sum()), len(truth)),
        "recall": [hits / size if size else None for hits, size in zip(right, sizes, strict=True)],
    }


def _parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def _cost(backbone: Backbone) -> dict[str, Any]:
    """The teacher is timed as the student is, in ONNX Runtime, but only once on each machine."""
    file = cache_folder() / "latencies" / f"{digest(backbone.key, platform.node()).hex()}.json"
    if not file.exists():
        say("Timing the teacher")
        with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
            exported = Path(folder) / "teacher.onnx"
            try:
                trace(backbone.model, backbone.side, any_batch=False).save(exported)
                latency = latency_ms(exported)
            except Exception as error:  # Not every timm model exports, and the run can do without.
                say(f"The teacher's latency is unknown: its export failed ({type(error).__name__})")
                latency = None
        write_json(file, latency)
    parameters = _parameters(backbone.model)
    return {"parameters": parameters, "bytes": 4 * parameters, "latency_ms": read_json(file)}
