"""Classifying image files with a run's exported student."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tutelage.data.sources import list_images
from tutelage.errors import UserError
from tutelage.export.classifier import Classifier, Prediction
from tutelage.runs.folder import Run


def predict(
    run: Run | str | Path, paths: Iterable[str | Path] | str | Path
) -> Iterator[Prediction]:
    """`run` is a run folder or an exported ONNX file. Folders are searched at any depth."""
    place = run.path if isinstance(run, Run) else Path(run)
    model = place if place.is_file() else Run(place).onnx
    if not model.exists():
        raise UserError(f"{place} holds no exported student; `tutelage distill` makes one")
    listed = [paths] if isinstance(paths, str | Path) else paths
    return Classifier(model).predict(list_images(map(Path, listed)))
