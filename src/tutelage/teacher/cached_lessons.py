"""From any teacher's outputs to its lessons, fitted once and kept in the cache."""

from pathlib import Path

from tutelage._runtime.cached_files import cached
from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder
from tutelage._runtime.precision import with_gradients
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.data.splits import Splits
from tutelage.teacher import fit
from tutelage.teacher.own_head import HeadChoice, own_logits


def lessons_file(features: Rows, splits: Splits, head: HeadChoice, world: World) -> Path:
    """The first rank fits the lessons, and the others wait for it."""
    key = digest(fit.VERSION, features.key, splits.key, head)
    file = cache_folder() / "lessons" / f"{key.hex()}.safetensors"

    def make(path: Path) -> None:
        logits = own_logits(features, splits.labels, splits.train, head)
        classes = head.classes if logits is None else logits.shape[1]
        with with_gradients():
            fit.fit_lessons(features, splits, classes, world.device, logits).save(path)

    if world.is_first:
        cached(file, make)
    world.wait()
    return file
