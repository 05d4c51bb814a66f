"""From any teacher's outputs to its lessons, fitted once and kept in the cache."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from tutelage._runtime.cached_files import cached
from tutelage._runtime.digests import digest
from tutelage._runtime.files import cache_folder
from tutelage._runtime.precision import with_gradients
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.data.splits import Splits
from tutelage.teacher import fit
from tutelage.teacher.fit_tags import fit_tag_lessons
from tutelage.teacher.head_inputs import all_in_one
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.own_head import HeadChoice, own_logits
from tutelage.teacher.protocol import Outputs
from tutelage.teacher.spreading import Named, spread_lessons
from tutelage.teacher.spreading_tags import spread_tags


def lessons_file(
    features: Outputs,
    splits: Splits,
    head: HeadChoice,
    world: World,
    trusted: Sequence[int] = (),
    further: Mapping[str, Outputs | Path] | None = None,
    propagates: bool = False,
) -> Path:
    """The heads may read `further` outputs, or the features in a file of other lessons."""
    others = further or {}

    def make() -> Lessons:
        logits = own_logits(features, splits.targets, splits.train, head)
        classes = head.classes if logits is None else logits.shape[1]
        tables = {
            name: Lessons.load(it).features if isinstance(it, Path) else it
            for name, it in others.items()
        }
        return fitter_of(splits, propagates)(
            features, splits, classes, world.device, logits, trusted, tables
        )

    keys = [it.name if isinstance(it, Path) else it.key for it in others.values()]
    return _kept(
        digest(features.key, splits.key, head, list(trusted), propagates, *keys), make, world
    )


def glanced_lessons_file(
    outputs: Mapping[str, Rows], splits: Splits, classes: int, world: World, trusted: Sequence[int]
) -> Path:
    """From all of a small network's outputs together, since each alone tells too little."""

    def make() -> Lessons:
        features = all_in_one(outputs.values(), splits.train)
        return fitter_of(splits)(features, splits, classes, world.device, trusted=trusted)

    keys = (rows.key for rows in outputs.values())
    return _kept(digest("glance", *keys, splits.key, classes, list(trusted)), make, world)


def spread_lessons_file(features: Rows, splits: Splits, named: Named, world: World) -> Path:
    spread = spread_lessons if splits.tags is None else spread_tags
    make = partial(spread, features, splits, named, world.device)
    key = digest(features.key, splits.key, named.rows.numpy(), named.fits.numpy())
    return _kept(key, make, world)


def fitter_of(splits: Splits, propagates: bool = False) -> Callable[..., Lessons]:
    if splits.tags is not None:
        return fit_tag_lessons
    return partial(fit.fit_lessons, propagates=propagates)


def _kept(key: bytes, make: Callable[[], Lessons], world: World) -> Path:
    """The first rank fits the lessons, and the others wait for it."""
    file = cache_folder() / "lessons" / f"{digest(fit.VERSION, key).hex()}.safetensors"
    if world.is_first:
        with with_gradients():
            cached(file, lambda path: make().save(path))
    world.wait()
    return file
