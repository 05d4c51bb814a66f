"""Lessons from any module, for any map-style dataset. Nothing here assumes images."""

import operator
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
import torch.distributed as dist
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.utils.data import default_collate

from tutelage._runtime.blocks import by_rows
from tutelage._runtime.digests import digest, module_digest, value_digest
from tutelage._runtime.files import cache_folder, read_json, write_json
from tutelage._runtime.progress import progress
from tutelage._runtime.ranks import World, pick_device
from tutelage._runtime.rows import RowCache, Rows
from tutelage.curriculum.arrays import as_array, look_up
from tutelage.data.splits import copy_groups
from tutelage.errors import UserError
from tutelage.teacher import fit
from tutelage.teacher.consult import lesson_difficulty
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.noise import is_near_chance
from tutelage.teacher.outputs import fill_caches

LABEL_KEYS = ("labels", "label")


def teach(
    teacher: nn.Module,
    dataset: Any,
    *,
    labels: Any = None,
    head: Literal["auto", "fit", "keep"] = "auto",
    scorer: str = "loss",
    classes: Sequence[str] | None = None,
    teacher_classes: Sequence[str] | None = None,
    batch_size: int = 64,
    collate_fn: Callable[[list[Any]], Any] | None = None,
    device: str = "auto",
) -> Lessons:
    """Run a teacher once over a dataset, and return what it says about each sample.

    An item is `(input, label)`, a bare input, or a dict of the teacher's keyword arguments with
    a `labels` key. A label is a class number, negative or None if unknown. Inputs are cached by
    content, so give the dataset without random augmentation.

    With `head="auto"`, a teacher that already classifies these classes is used as it is. Any
    other's output is taken as features, and a head is fitted on them out of fold. When
    `classes` (by default `dataset.classes`) and `teacher_classes` (by default the teacher's
    `config.id2label`) hold the same names, they are matched by name.
    """
    look_up(dict.fromkeys(("auto", "fit", "keep")), head, "head")
    peers = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else ()
    world = World(pick_device(device), *peers)
    keys, given = _survey(dataset, labels)
    with _frozen(teacher, world.device):
        outputs = _outputs(teacher, dataset, keys, collate_fn or default_collate, batch_size, world)

    classes = classes or getattr(dataset, "classes", None)
    if teacher_classes is None and hasattr(getattr(teacher, "config", None), "id2label"):
        names: Any = teacher.config.id2label  # type: ignore[union-attr]
        teacher_classes = [name for _, name in sorted(names.items())]
    columns = list(range(outputs.shape[1]))
    if classes and teacher_classes and set(classes) <= set(teacher_classes):
        columns = [list(teacher_classes).index(name) for name in classes]
    count = max(len(classes or ()), int(given.max()) + 1)

    key = digest(fit.VERSION, outputs.file, b"".join(keys), given, head, columns, count)
    file = cache_folder() / "lessons" / f"{key.hex()}.safetensors"
    if world.is_first and not file.exists():
        logits = _own_logits(outputs, columns, given, count, head)
        count = count if logits is None else len(columns)
        groups = copy_groups(keys)
        fit.fit_lessons(outputs, given, count, groups, world.device, logits=logits).save(file)
    world.wait()
    lessons = Lessons.load(file)
    if lessons.near_chance:
        warnings.warn(
            "the teacher is near chance on this data; do not distil from it", stacklevel=2
        )
    return replace(lessons, difficulty=torch.from_numpy(lesson_difficulty(lessons, scorer)))


def _split(item: Any) -> tuple[Any, Any]:
    """An item's (input, label)."""
    if isinstance(item, Mapping):
        inputs = {key: value for key, value in item.items() if key not in LABEL_KEYS}
        return inputs, next((item[key] for key in LABEL_KEYS if key in item), None)
    if isinstance(item, tuple | list):
        return item[0], item[1] if len(item) > 1 else None
    return item, None


def _survey(dataset: Any, labels: Any) -> tuple[list[bytes], np.ndarray]:
    if not len(dataset):
        raise UserError("the dataset is empty")
    keys, found = [], []
    with progress("Reading", len(dataset)) as advance:
        for index in range(len(dataset)):
            inputs, label = _split(dataset[index])
            keys.append(value_digest(inputs))
            found.append(label)
            advance(1)
    if labels is not None:
        found = as_array(labels).tolist()
    try:
        given = np.array(
            [-1 if label is None else max(operator.index(label), -1) for label in found]
        )
    except TypeError:
        raise UserError("labels must be class numbers, or None; pass them as labels=") from None
    if len(given) != len(keys):
        raise UserError(f"there are {len(keys)} samples, but {len(given)} labels")
    return keys, given


@contextmanager
def _frozen(teacher: nn.Module, device: torch.device) -> Iterator[None]:
    """Evaluate on `device`, then hand the module back as it came."""
    modes = {module: module.training for module in teacher.modules()}
    home = next((tensor.device for tensor in teacher.state_dict().values()), device)
    try:
        teacher.eval().to(device)
        yield
    finally:
        teacher.to(home)
        for module, mode in modes.items():
            module.training = mode


def _outputs(
    teacher: nn.Module,
    dataset: Any,
    keys: list[bytes],
    collate: Callable[[list[Any]], Any],
    batch_size: int,
    world: World,
) -> Rows:
    def read(ids: list[int]) -> Any:
        batch = collate([dataset[index] for index in ids])
        return _split(batch)[0]

    @torch.no_grad()
    def compute(inputs: Any) -> list[Tensor]:
        if isinstance(inputs, Mapping):
            output = teacher(**{key: _moved(value, world.device) for key, value in inputs.items()})
        else:
            output = teacher(_moved(inputs, world.device))
        for name in ("logits", "pooler_output"):
            output = output if getattr(output, name, None) is None else getattr(output, name)
        if not torch.is_tensor(output) or output.ndim < 2:
            raise UserError(
                "the teacher must return a (batch, width) tensor, or have it as .logits"
            )
        return [output.flatten(1)]

    # A collate function may tokenise or normalise, so its results are part of the key.
    probes = [] if collate is default_collate else [read([0]), read([len(keys) - 1])]
    name = f"teachers/{digest(module_digest(teacher), value_digest(probes)).hex()}"
    shape_file = cache_folder() / name / "shape.json"
    if not shape_file.exists():
        write_json(shape_file, compute(read([0]))[0].shape[1:])
    cache = RowCache(f"{name}/features", read_json(shape_file), "float32")
    return fill_caches([cache], keys, read, compute, batch_size, world)[0]


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, list | tuple):
        return [_moved(part, device) for part in value]
    return value.to(device) if torch.is_tensor(value) else value


def _own_logits(
    outputs: Rows, columns: list[int], labels: np.ndarray, classes: int, head: str
) -> Tensor | None:
    """The teacher's outputs, if they are logits for these classes in this order."""
    if head == "fit" or (head == "auto" and classes and len(columns) != classes):
        if not classes:
            raise UserError("fitting a head needs labels, and the dataset has none")
        return None
    if len(columns) < classes:
        raise UserError(f"the teacher has {len(columns)} outputs for {classes} classes")
    logits = by_rows(
        lambda rows: torch.from_numpy(outputs[rows.numpy()][:, columns]), *outputs.shape
    )
    known = torch.from_numpy(labels >= 0)
    predicted, given = logits.argmax(1)[known], torch.from_numpy(labels)[known]
    if len(given) and (is_near_chance(predicted, given) or _is_misordered(predicted, given)):
        if head == "keep":
            raise UserError(
                "the teacher's head is near chance on these labels, or has its classes in another "
                'order; give teacher_classes, or use head="fit"'
            )
        return None
    return logits


def _is_misordered(predicted: Tensor, labels: Tensor) -> bool:
    """Whether renaming the teacher's classes would make it clearly better."""
    size = int(max(predicted.max(), labels.max())) + 1
    confusions = (
        (labels * size + predicted).bincount(minlength=size * size).view(size, size).numpy()
    )
    best = confusions[linear_sum_assignment(confusions, maximize=True)].sum()
    return bool(best - confusions.trace() > 2 * len(labels) ** 0.5)
