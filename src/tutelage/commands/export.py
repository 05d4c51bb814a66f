"""export: a run's student with 8-bit weights, or for LiteRT."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tutelage._runtime.files import require_writable, write_json
from tutelage._runtime.precision import with_gradients
from tutelage.errors import UserError
from tutelage.export.compression import is_compressed
from tutelage.export.litert import require_converter
from tutelage.pages.run_page import write_report
from tutelage.pipeline import exports
from tutelage.pipeline.open_model import open_model
from tutelage.pipeline.run_images import find_run_images
from tutelage.runs.agreement import agreement_figures, measure_of
from tutelage.runs.folder import Run
from tutelage.runs.summary import ModelFigures

MOST_DROP_IN_FLOAT, MOST_DROP_IN_INT8 = 0.005, 0.01
"""Of accuracy. A user would not notice less."""


@with_gradients()
def export_int8(run: Run | str | Path, data: str | Path | None = None) -> dict[str, ModelFigures]:
    """Write RUN/student.int8.onnx, and return its figures beside the float model's."""
    run = run if isinstance(run, Run) else Run(Path(run))
    _refuse_texts(run)
    if is_compressed(open_model(run)[0].file):
        raise UserError(f"{run.onnx} has 8-bit weights already, to fit --max-size. Ship that")
    return _export(run, data, "int8", run.int8, exports.write_int8, MOST_DROP_IN_INT8)


@with_gradients()
def export_litert(
    run: Run | str | Path, data: str | Path | None = None, *, int8: bool = False
) -> dict[str, ModelFigures]:
    """Write RUN/student.tflite or, with `int8`, RUN/student.int8.tflite.

    Return its figures, as "litert" or "litert_int8", beside those of student.onnx.
    """
    run = run if isinstance(run, Run) else Run(Path(run))
    _refuse_texts(run)
    require_converter()
    if int8:
        write = exports.write_integer_litert
        return _export(run, data, "litert_int8", run.litert_int8, write, MOST_DROP_IN_INT8)
    return _export(run, data, "litert", run.litert, exports.write_litert, MOST_DROP_IN_FLOAT)


def _refuse_texts(run: Run) -> None:
    if run.summary["modality"] == "text":
        raise UserError(f"{run.onnx} has 8-bit weights already, and is the one format for texts")


def _export(
    run: Run,
    data: str | Path | None,
    name: str,
    file: Path,
    write: Callable[[exports.Original, Path], None],
    most_drop: float,
) -> dict[str, ModelFigures]:
    require_writable(file)
    images = find_run_images(run, data, open_model(run)[0])
    both = exports.write_checked(run, images, file, write, most_drop)
    summary: Any = run.summary
    if measure_of(summary) == "agreement":
        both = agreement_figures(both[0]), agreement_figures(both[1])
    write_json(run.summary_file, summary | {name: both[1]})
    write_report(run)
    return {"float": both[0], name: both[1]}
