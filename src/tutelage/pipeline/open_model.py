"""Finds the shipped model that a command names. It needs no PyTorch."""

from functools import lru_cache
from pathlib import Path

from tutelage.errors import UserError
from tutelage.export.model_file import ModelFile
from tutelage.runs.folder import Run


def open_model(run: Run | str | Path, threads: int = 1) -> tuple[ModelFile, Run | None]:
    """A run's model or an exported file, and the finished run that it lies in, if any."""
    place = run.path if isinstance(run, Run) else Path(run)
    folder = Run(place.parent if place.is_file() else place)
    model = place if place.is_file() else folder.onnx
    if not model.exists():
        raise UserError(f"{place} holds no exported student; `tutelage distill` makes one")
    is_its_own = model in folder.models and folder.config.exists()
    state = model.stat()
    version = (state.st_dev, state.st_ino, state.st_mtime_ns, state.st_size)
    return _opened(model, threads, version), folder if is_its_own else None


@lru_cache(2)
def _opened(file: Path, threads: int, version: tuple[int, ...]) -> ModelFile:
    """Opening takes as long as 20 answers, and a program may ask for one at a time."""
    return ModelFile(file, threads)
