"""Carries any student's pooled features into the teacher's, for feature matching."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch import Tensor, nn

from tutelage.errors import UserError
from tutelage.teacher.lessons import Lessons


class ProjectedOutput(NamedTuple):
    logits: Tensor
    features: Tensor
    """As wide as the teacher's."""


def logits_of(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        return output["logits"]
    return output[0] if isinstance(output, tuple) else output


def split_output(output: Tensor | ProjectedOutput, count: int) -> tuple[Any, Tensor]:
    """The output for the first `count` samples, and the logits of the rest."""
    rest = logits_of(output)[count:]
    if isinstance(output, ProjectedOutput):
        return ProjectedOutput(*(part[:count] for part in output)), rest
    return output[:count], rest


class FeatureProjection(nn.Linear):
    """Reads what enters a student's class layer: `classifier`, or its last `nn.Linear`."""

    def __init__(
        self, student: nn.Module, lessons: Lessons, classifier: nn.Module | None = None
    ) -> None:
        layers = [
            (name, layer)
            for name, layer in student.named_modules()
            if isinstance(layer, nn.Linear) and classifier in (None, layer)
        ]
        if not layers:
            raise UserError(
                "feature matching needs the student's class layer to be an nn.Linear; "
                "set feature_weight=0 to do without it"
            )
        name, layer = layers[-1]
        super().__init__(layer.in_features, lessons.features.shape[1], device=layer.weight.device)
        self.classifier_name = name

    @contextmanager
    def attached(self, student: nn.Module) -> Iterator[None]:
        """Meanwhile, the student returns a `ProjectedOutput`."""
        seen = threading.local()  # DataParallel runs its replicas on threads.

        def note(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            seen.features = inputs[0]

        def answer(_: nn.Module, __: Any, output: Any) -> ProjectedOutput:
            return ProjectedOutput(logits_of(output), self(seen.features.to(self.weight)))

        classifier = student.get_submodule(self.classifier_name)
        with classifier.register_forward_pre_hook(note), student.register_forward_hook(answer):
            yield


class ProjectedStudent(nn.Module):
    """A student with the layer that feature matching trains. Train this, and ship the student.

    In training mode it returns the logits and the projected features, which `lesson.loss` takes.
    In evaluation mode it returns what the student does.
    """

    def __init__(
        self, student: nn.Module, lessons: Lessons, classifier: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.student = student
        self.projection = FeatureProjection(student, lessons, classifier)

    def forward(self, *inputs: Any, **named: Any) -> Any:
        if not self.training:
            return self.student(*inputs, **named)
        with self.projection.attached(self.student):
            return self.student(*inputs, **named)
