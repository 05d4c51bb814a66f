"""Curriculum distillation: from images or texts to a small, fast classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tutelage._runtime.privacy import switch_off_telemetry

if TYPE_CHECKING:
    from tutelage.commands.classifier import Classifier as Classifier
    from tutelage.commands.compare import compare as compare
    from tutelage.commands.distill import distill as distill
    from tutelage.commands.evaluate import evaluate as evaluate
    from tutelage.commands.export import export_int8 as export_int8
    from tutelage.commands.export import export_litert as export_litert
    from tutelage.commands.load_student import load_student as load_student
    from tutelage.commands.predict import predict as predict
    from tutelage.commands.review import review as review
    from tutelage.commands.score import score as score
    from tutelage.curriculum.ordering import order_samples as order_samples
    from tutelage.curriculum.presets import Curriculum as Curriculum
    from tutelage.curriculum.sampler import CurriculumSampler as CurriculumSampler
    from tutelage.curriculum.scorers import label_loss as label_loss
    from tutelage.curriculum.scorers import to_ranks as to_ranks
    from tutelage.curriculum.strategies import (
        EasyToHardCurriculumStrategy as EasyToHardCurriculumStrategy,
    )
    from tutelage.curriculum.strategies import (
        HardToEasyCurriculumStrategy as HardToEasyCurriculumStrategy,
    )
    from tutelage.errors import UserError as UserError
    from tutelage.images.decode import load_image as load_image
    from tutelage.integrations.loader import LessonLoader as LessonLoader
    from tutelage.papers.sample_loss import sample_loss as sample_loss
    from tutelage.runs.folder import Run as Run
    from tutelage.settings.settings import Settings as Settings
    from tutelage.teacher.lessons import Lessons as Lessons
    from tutelage.teacher.teach import teach as teach
    from tutelage.training.projection import ProjectedStudent as ProjectedStudent

# Each name is imported on first use, so that a sampler does not cost timm, matplotlib and ONNX.
_HOMES = {
    "Classifier": "commands.classifier",
    "Curriculum": "curriculum.presets",
    "CurriculumSampler": "curriculum.sampler",
    "EasyToHardCurriculumStrategy": "curriculum.strategies",
    "HardToEasyCurriculumStrategy": "curriculum.strategies",
    "LessonLoader": "integrations.loader",
    "Lessons": "teacher.lessons",
    "ProjectedStudent": "training.projection",
    "Run": "runs.folder",
    "Settings": "settings.settings",
    "UserError": "errors",
    "compare": "commands.compare",
    "distill": "commands.distill",
    "evaluate": "commands.evaluate",
    "load_student": "commands.load_student",
    "export_int8": "commands.export",
    "export_litert": "commands.export",
    "label_loss": "curriculum.scorers",
    "load_image": "images.decode",
    "order_samples": "curriculum.ordering",
    "predict": "commands.predict",
    "review": "commands.review",
    "sample_loss": "papers.sample_loss",
    "score": "commands.score",
    "teach": "teacher.teach",
    "to_ranks": "curriculum.scorers",
}
__all__ = list(_HOMES)

switch_off_telemetry()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tutelage' has no attribute {name!r}")
    return getattr(import_module(f"tutelage.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
