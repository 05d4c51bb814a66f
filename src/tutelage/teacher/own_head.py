"""Whether a teacher's outputs are already its answers for these classes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from tutelage._runtime.blocks import blocks, by_rows
from tutelage.errors import UserError
from tutelage.losses import class_logits
from tutelage.teacher import fit_tags, review
from tutelage.teacher.calibration import is_near_chance
from tutelage.teacher.protocol import Outputs

HeadMode = Literal["auto", "fit", "keep"]
LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True)
class HeadChoice:
    mode: HeadMode
    classes: int
    """How many there are, or at least, if they are not `counted`."""
    counted: bool = True
    columns: tuple[int, ...] | None = None
    """Where each class is among the outputs, if names say so."""

    @classmethod
    def by_names(
        cls, mode: HeadMode, labels: np.ndarray, names: Any, teacher_names: Any
    ) -> "HeadChoice":
        names, theirs = list(names or ()), list(teacher_names or ())
        columns = tuple(map(theirs.index, names)) if names and set(names) <= set(theirs) else None
        if labels.ndim == 2:
            return cls(mode, labels.shape[1], True, columns)
        return cls(mode, max(len(names), int(labels.max()) + 1), bool(names), columns)


def class_names_of(module: Any) -> list[str] | None:
    numbered = getattr(getattr(module, "config", None), "id2label", None)
    return [name for _, name in sorted(numbered.items())] if numbered else None


def own_logits(
    outputs: Outputs, labels: np.ndarray, train: np.ndarray, choice: HeadChoice
) -> Tensor | None:
    """The outputs as logits, if the `train` rows show them to be for these classes in order."""
    width = len(choice.columns) if choice.columns else max(outputs.shape[1], 2)
    fits = width == choice.classes or (width > choice.classes and not choice.counted)
    if choice.mode == "fit" or (choice.mode == "auto" and not fits):
        if not choice.classes:
            raise UserError("fitting a head needs labels, and the dataset has none")
        return None
    if width < choice.classes:
        raise UserError(f"the teacher has {width} outputs for {choice.classes} classes")
    if labels.ndim == 2:
        return _own_tag_logits(outputs, labels, train, choice)
    logits = _as_logits(outputs, choice.columns)
    known = torch.from_numpy(train[labels[train] >= 0])
    predicted = review.predicted(logits)[known]
    given = torch.from_numpy(labels)[known]
    if not len(given):
        return logits
    # A classifier seldom answers a class that the data lacks. Mere features do so freely.
    strays = float((predicted >= choice.classes).float().mean())
    if choice.mode == "auto" and strays > (width - choice.classes) / width / 2:
        return None
    if is_near_chance(predicted, given) or _is_misordered(predicted, given):
        if choice.mode == "keep":
            raise UserError(
                "the teacher's head is near chance on these labels, or has its classes in another "
                'order; give teacher_classes, or use head="fit"'
            )
        return None
    return logits


def _own_tag_logits(
    outputs: Outputs, tags: np.ndarray, train: np.ndarray, choice: HeadChoice
) -> Tensor | None:
    logits = torch.tensor(outputs[np.arange(len(tags))]).float()
    logits = logits[:, choice.columns or slice(choice.classes)]
    logits = logits.logit(1e-7) if logits.min() >= 0 and logits.max() <= 1 else logits
    known = train[tags[train, 0] >= 0]
    if len(known) and fit_tags.is_near_chance(logits[known], torch.from_numpy(tags[known])):
        if choice.mode == "keep":
            raise UserError('the teacher\'s head is near chance on these tags; use head="fit"')
        return None
    return logits


def _as_logits(outputs: Outputs, columns: tuple[int, ...] | None) -> Tensor:
    count, width = outputs.shape
    are_chances = all(_are_chances(outputs[rows]) for rows in blocks(np.arange(count), width))

    def convert(rows: Tensor) -> Tensor:
        values = torch.from_numpy(outputs[rows.numpy()])
        if are_chances:
            values = torch.cat([1 - values, values], 1) if width == 1 else values
            values = values.clamp(min=LEAST_PROBABILITY).log()
        values = class_logits(values)
        return values[:, columns] if columns and width > 1 else values

    return by_rows(convert, count, width)


def _are_chances(values: np.ndarray) -> bool:
    """As after a softmax or, for one output, a sigmoid."""
    add_up = values.shape[1] == 1 or np.allclose(values.sum(1), 1, atol=0.02)
    return add_up and values.min() >= 0 and values.max() <= 1


def _is_misordered(predicted: Tensor, labels: Tensor) -> bool:
    """Whether renaming the teacher's classes would make it clearly better."""
    size = int(max(predicted.max(), labels.max())) + 1
    confusions = (
        (labels * size + predicted).bincount(minlength=size * size).view(size, size).numpy()
    )
    best = confusions[linear_sum_assignment(confusions, maximize=True)].sum()
    return bool(best - confusions.trace() > 2 * len(labels) ** 0.5)
