"""Reading a user's dataset: which part of an item is the input, and which the label."""

import inspect
import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Number
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset, Subset, default_collate

from tutelage._runtime.digests import value_digest
from tutelage.curriculum.arrays import as_array
from tutelage.errors import UserError
from tutelage.teacher.user_module import Call

Collate = Callable[[list[Any]], Any]
LABEL_KEYS = ("labels", "label")
PROBES = 64


def require_indexable(dataset: Any) -> None:
    if isinstance(dataset, DataLoader):
        raise UserError("give the dataset and not its DataLoader: loader.dataset")
    if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__len__"):
        raise UserError("the dataset must have a length and be indexed by number")
    if not len(dataset):
        raise UserError("the dataset is empty")


def class_names(dataset: Any) -> Sequence[str] | None:
    while isinstance(dataset, Subset):
        dataset = dataset.dataset
    return getattr(dataset, "classes", None)


def split_item(item: Any) -> tuple[Any, Any]:
    """An item's inputs, as a dict or a tuple, and its label or None."""
    if isinstance(item, Mapping):
        inputs = {key: value for key, value in item.items() if key not in LABEL_KEYS}
        return inputs, next((item[key] for key in LABEL_KEYS if key in item), None)
    if not isinstance(item, tuple | list):
        return (item,), None
    last = len(item) - (len(item) > 1 and _is_multi_hot(item[-1], item[0]))
    place = next((at for at in range(1, len(item)) if _is_single(item[at])), last)
    return tuple(item[:place]), item[place] if place < len(item) else None


def _is_single(value: Any) -> bool:
    shape = getattr(value, "shape", None)
    return value is None or isinstance(value, Number | str) or shape in ((), (1,))


def _is_multi_hot(value: Any, first_input: Any = None) -> bool:
    """An attention mask looks the same, but is as long as its input."""
    if not isinstance(value, list | tuple | np.ndarray | Tensor) or not _is_flat(value):
        return False
    marks = as_array(value)
    is_mask = (
        _is_flat(first_input) and len(first_input) == len(marks) and not _has_fractions(first_input)
    )
    return len(marks) > 1 and not is_mask and bool(np.isin(marks, (-1, 0, 1)).all())


def _is_flat(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(it, Number) for it in value)
    return getattr(value, "ndim", 0) == 1


def _has_fractions(values: Any) -> bool:
    return as_array(values).dtype.kind == "f"


def class_number(label: Any) -> int | None:
    """-1 for no label, and None for what is no class number."""
    if label is None:
        return -1
    value = label.item() if hasattr(label, "item") and _is_single(label) else label
    if not isinstance(value, int | float):
        return None
    if value != value:  # NaN is how tables write a gap among numbers.
        return -1
    return max(int(value), -1) if float(value).is_integer() else None


def class_numbers(labels: Any) -> np.ndarray:
    """(N,) or, if the labels are multi-hot, (N, tags). An unlabelled sample has -1."""
    labels = labels if isinstance(labels, list | tuple) else as_array(labels).tolist()
    if (tags := _as_tags(labels)) is not None:
        return tags
    numbers = [class_number(label) for label in labels]
    if None in numbers:
        row = numbers.index(None)
        raise UserError(
            f"the label of sample {row} is {labels[row]!r:.40}, but must be a whole class number, "
            "or negative or None if unknown; labels= takes such numbers, or multi-hot rows"
        )
    return np.array(numbers)


def _as_tags(labels: Sequence[Any]) -> np.ndarray | None:
    """None also for one-hot rows, which must not be taught as if their classes were independent."""
    known = [at for at, label in enumerate(labels) if class_number(label) != -1]
    if not known or not all(_is_multi_hot(labels[at]) for at in known):
        return None
    if len({len(labels[at]) for at in known}) > 1:
        return None
    tags = np.full((len(labels), len(labels[known[0]])), -1, np.int8)
    tags[known] = [as_array(labels[at]) for at in known]
    is_known = (tags >= 0).all(1)
    if (partly := np.flatnonzero(~is_known & (tags >= 0).any(1))).size:
        raise UserError(f"sample {partly[0]} has some tags unknown; give all its tags, or none")
    return None if is_known.any() and (tags[is_known].sum(1) == 1).all() else tags


def identity(item: Any) -> tuple[int, int]:
    """A number for an item's inputs, and its own label."""
    inputs, label = split_item(item)
    number = class_number(label)
    if _is_multi_hot(label):  # Its first tag tells an order as well as a class does.
        number = int(as_array(label).argmax())
    return int.from_bytes(value_digest(inputs)[:8], signed=True), -1 if number is None else number


@contextmanager
def probing(dataset: Any) -> Iterator[list[int]]:
    """Some rows from all over a dataset. Reading them leaves the random generators as they were."""
    states = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield np.unique(np.linspace(0, len(dataset) - 1, PROBES).astype(int)).tolist()
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def warn_if_random(dataset: Any, identities: Tensor) -> None:
    with probing(dataset) as rows:
        if any(identity(dataset[row])[0] != identities[row, 0] for row in rows):
            warnings.warn(
                "the dataset gives another input each time that it is read, so the teacher sees "
                "one random view and nothing can be cached; teach on it without augmentation",
                stacklevel=3,
            )


def require_same_order(dataset: Any, identities: Tensor | None, labels: Tensor) -> None:
    """Augmentation or another tokenizer changes the inputs, and then the labels have to tell."""
    with probing(dataset) as rows:
        inputs, own = torch.tensor([identity(dataset[row]) for row in rows]).T
    known = torch.zeros(len(rows), dtype=torch.bool)
    moved, labels = (
        False,
        labels.argmax(1).where(labels[:, 0] >= 0, -1) if labels.ndim == 2 else labels,
    )
    if identities is not None:
        known, labels = torch.isin(inputs, identities[:, 0]), identities[:, 1]
        moved = bool((known & (inputs != identities[rows, 0])).any())
    telling = ~known & (own >= 0) & (labels[rows] >= 0)
    if telling.any():
        shares = labels[labels >= 0].bincount() / (labels >= 0).sum()
        by_chance = 1 - float(shares.square().sum())
        moved |= bool((own != labels[rows])[telling].float().mean() > 0.6 * by_chance)
    if moved:
        raise UserError(
            "the dataset's samples are not in the order of the lessons; call tutelage.teach on "
            "the dataset that you train on, or reorder the lessons with lessons.select(rows)"
        )


class Batcher:
    """Turns items into the arguments of a module."""

    def __init__(self, module: nn.Module, first_item: Any, collate: Collate | None) -> None:
        self.collate = collate
        parameters = inspect.signature(module.forward).parameters.values()
        self.names = {parameter.name for parameter in parameters}
        self.takes_any_name = any(p.kind is p.VAR_KEYWORD for p in parameters)
        inputs = split_item(first_item)[0]
        self.count = len(inputs) if isinstance(inputs, tuple) else 1
        if self.count > len(parameters) and not any(p.kind is p.VAR_POSITIONAL for p in parameters):
            if isinstance(first_item, tuple | list) and len(first_item) > 2:
                raise UserError(
                    f"an item holds {self.count} inputs before its label, "
                    f"but the teacher takes {len(parameters)}"
                )
            self.count = 1  # A pair is (input, label), whatever form that label has.

    def __call__(self, items: list[Any]) -> Call:
        try:
            batch = self.collate(items) if self.collate else self._stacked(items)
        except (TypeError, ValueError, RuntimeError) as error:
            raise UserError(
                f"the items cannot be made into a batch ({error}). Give a transform that makes "
                "tensors of images, a collate_fn that pads sequences, and no columns that it "
                "cannot take"
            ) from error
        if isinstance(batch, Mapping):
            return Call((), split_item(batch)[0])
        return Call(tuple(batch[: self.count]) if isinstance(batch, tuple | list) else (batch,), {})

    def _stacked(self, items: list[Any]) -> Any:
        inputs = [split_item(item)[0] for item in items]
        if isinstance(inputs[0], tuple):
            return [_stack([parts[at] for parts in inputs]) for at in range(self.count)]
        names = [
            name
            for name, value in inputs[0].items()
            if name in self.names or (self.takes_any_name and not isinstance(value, str))
        ]
        if not names:
            raise TypeError(f"the teacher takes none of the columns {', '.join(inputs[0])}")
        return {name: _stack([parts[name] for parts in inputs]) for name in names}


def _stack(values: list[Any]) -> Any:
    """A list of numbers is one input, which PyTorch's own collation would take apart."""
    first = values[0]
    while isinstance(first, list) and first:
        first = first[0]
    is_numbers = isinstance(values[0], list) and isinstance(first, Number)
    return torch.tensor(values) if is_numbers else default_collate(values)
