"""A run's student in another format, kept only if the saved file holds its accuracy."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tutelage._runtime.files import replacing
from tutelage._runtime.progress import say
from tutelage.errors import UserError
from tutelage.export import litert
from tutelage.export.compression import compress
from tutelage.export.guard import Guard
from tutelage.export.litert_integers import in_integers, with_integer_weights
from tutelage.export.litert_metadata import write_with_metadata
from tutelage.export.model_file import ModelFile, latency_ms
from tutelage.export.onnx_file import export_onnx, set_metadata
from tutelage.export.shipped import Shipped
from tutelage.images.camera import flat_frames, with_some_flaws
from tutelage.models.students import read_student
from tutelage.pipeline.guarding import guard_of, matching_limit
from tutelage.pipeline.run_images import RunImages
from tutelage.pipeline.ship import calibration_rows, checking_rows, facts_of
from tutelage.runs.folder import Run
from tutelage.runs.summary import ModelFigures
from tutelage.tasks.decision import are_right, share_right
from tutelage.tasks.tag_figures import f1_scores, mean_of_tags


@dataclass(frozen=True)
class Original:
    """The float student, and the images on which a conversion is fitted."""

    run: Run
    guard: Guard | None
    model: ModelFile
    """In a scratch folder."""
    images: RunImages
    calibration: np.ndarray
    checks: np.ndarray

    def metadata_for(self, file: Path) -> dict[str, Any]:
        if not self.guard:
            return self.model.metadata
        limit = matching_limit(self.model, ModelFile(file), self.images.pixels, self.checks)
        return self.model.metadata | {"unfamiliar_above": limit}


def write_checked(
    run: Run,
    images: RunImages,
    file: Path,
    write: Callable[[Original, Path], None],
    most_drop: float,
) -> tuple[ModelFigures, ModelFigures]:
    """The figures of student.onnx and of `file`. The test split only passes or fails the result."""
    pixels, truth = images.pixels, images.targets[images.held_out]

    def measure(file: Path) -> tuple[ModelFigures, float]:
        answers = ModelFile(file).answers(pixels, images.held_out).classes
        figures: ModelFigures = {"accuracy": float(are_right(answers, truth).mean())}
        if truth.ndim == 2:
            figures["macro_f1"] = mean_of_tags(f1_scores(answers, truth))
        figures |= {"bytes": file.stat().st_size, "latency_ms": latency_ms(file)}
        return figures, share_right(answers, truth)

    with tempfile.TemporaryDirectory() as folder, replacing(file) as scratch:
        write(_original(run, images, Path(folder, "float.onnx")), scratch)
        (exact, before), (converted, after) = measure(run.onnx), measure(scratch)
        if before - after > most_drop + 1e-9:
            raise UserError(
                f"{file.name} would take this student from {before:.1%} to {after:.1%}, a drop of "
                f"over {100 * most_drop:g} point, so nothing was written. Export it without "
                "--int8, or train another --student"
            )
    return exact, converted


def _original(run: Run, images: RunImages, file: Path) -> Original:
    shipped, student = ModelFile(run.onnx), read_student(run.weights)
    guard = None if shipped.is_multi_label else guard_of(run, student, images)
    facts = facts_of(run, shipped.classes, shipped.decoding).metadata()
    kept = shipped.metadata.keys() & {"date", "recommended_confidence"}
    facts |= {key: shipped.metadata[key] for key in kept}
    export_onnx(Shipped(student, guard), facts, images.pixels[images.train[:2]], file)
    calibration = calibration_rows(images.train, images.labels)
    checks = checking_rows(images.train, images.val)
    return Original(run, guard, ModelFile(file), images, calibration, checks)


def write_int8(original: Original, file: Path) -> None:
    compress(original.model.file, file, original.images.pixels[original.calibration])
    set_metadata(file, original.metadata_for(file))


def write_litert(original: Original, file: Path) -> None:
    write_with_metadata(_converted(original), _for_litert(original.model.metadata, False), file)


def write_integer_litert(original: Original, file: Path, most_changed: float = 0.06) -> None:
    """If integers change over `most_changed` of the answers, only the weights get them."""
    content, rng = _converted(original), np.random.default_rng(0)
    say("Quantising")
    pixels = original.images.pixels[original.calibration]
    # On training images alone, the range of the guard's scores would end near its limit.
    strange = (*flat_frames(original.model.side, 2), *(255 - pixels[:4]))
    flawed = (with_some_flaws(image, rng) for image in pixels[::4])
    small = in_integers(content, (*pixels, *flawed, *strange))
    write_with_metadata(small, original.model.metadata, file)
    exact, found = (
        model.answers(original.images.pixels, original.checks).classes
        for model in (original.model, ModelFile(file))
    )
    if not (is_integer := (changed := 1 - share_right(found, exact)) <= most_changed):
        say(
            f"Integer arithmetic would change {changed:.0%} of this student's answers, so only its "
            "weights get 8 bits, and the file takes floats. Other students may bear it."
        )
        small = with_integer_weights(content, list(pixels))
        write_with_metadata(small, original.model.metadata, file)
    write_with_metadata(small, _for_litert(original.metadata_for(file), is_integer), file)


def _converted(original: Original) -> bytes:
    say("Converting for LiteRT")
    shipped = Shipped(read_student(original.run.weights), original.guard)
    return litert.convert(shipped, original.model.side, original.model.is_multi_label)


def _for_litert(metadata: dict[str, Any], is_integer: bool) -> dict[str, Any]:
    kind, values = ("uint8", "as they are") if is_integer else ("float32", "divided by 255")
    layout = {"input": f"{kind}, (1, size, size, 3), pixel values {values}"}
    return metadata | {"preprocessing": metadata["preprocessing"] | layout}
