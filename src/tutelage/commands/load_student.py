"""load_student: a run's student in PyTorch."""

from pathlib import Path

from torch import nn

from tutelage.errors import UserError
from tutelage.export.shipped import Shipped
from tutelage.models.students import read_student
from tutelage.pipeline.guarding import read_guard
from tutelage.runs.folder import Run


def load_student(run: Run | str | Path) -> nn.Module:
    """In evaluation mode. It takes what student.onnx takes, and gives its logits."""
    run = run if isinstance(run, Run) else Run(Path(run))
    if not run.weights.exists():
        raise UserError(f"{run.path} holds no trained student; `tutelage distill` makes one")
    student, guard = read_student(run.weights), read_guard(run)
    return Shipped(student, guard).eval() if guard else student
