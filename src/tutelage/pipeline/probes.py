"""Quick trials on the user's own folds, with a head on the untrained student's features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.devices import evaluating, image_layout, send
from tutelage._runtime.ranks import World
from tutelage.curriculum.ordering import from_every_class
from tutelage.data.groups import first_of_each
from tutelage.data.splits import assign_folds, places_in_class
from tutelage.images.augment import RANDOM_NUMBERS, crop, quarter_turned, to_input, upside_down
from tutelage.images.image_set import ImageSet
from tutelage.images.store import Pixels
from tutelage.images.symmetry import changes_class, halves_a_class
from tutelage.models.image_teacher import ImageTeacher
from tutelage.pipeline.frozen_student import frozen_student
from tutelage.pipeline.teach import Taught
from tutelage.pipeline.teacher_plan import look
from tutelage.recipe.probes import Probes, affordable_balance, share_to_reorient, steadiness_of
from tutelage.recipe.students import StudentChoice, is_small
from tutelage.settings.settings import Settings
from tutelage.teacher.calibration import is_near_chance
from tutelage.teacher.head import HeadFitter
from tutelage.teacher.head_inputs import all_in_one
from tutelage.teacher.lead import measure_lead

IMAGES, IMAGES_PER_CLASS = 1024, 5
"""The head's. More would hardly change how it answers to a changed copy."""
COPIES = 128
"""Of each change. They measure a steadiness to about 0.02."""
COPIES_PER_CLASS = 16
"""A class that is lost by a change needs this many to show it."""
REORIENTATIONS = {"flip": upside_down, "turn": quarter_turned}

Change = Callable[[Tensor], Tensor]
"""From stored pixels to a network's input."""


@dataclass(frozen=True)
class Bench:
    """Some training images and their classes, as the untrained student sees them."""

    network: ImageTeacher
    pixels: Pixels
    rows: np.ndarray
    labels: np.ndarray
    folds: np.ndarray
    outputs: list[np.ndarray]
    classes: int
    device: torch.device

    def answers(self, copies: list[tuple[np.ndarray, Change]]) -> tuple[Tensor, list[Tensor]]:
        """The features of the images. Then the logits of them all, and of each set of copies.

        A copy is of the image at some place, and is answered by a head that did not see that.
        """
        own = np.arange(len(self.rows))
        places = [own, *(some for some, _ in copies)]
        seen = zip(self.outputs, *(self._outputs(*each) for each in copies), strict=True)
        features, every = all_in_one(map(np.concatenate, seen), own), np.concatenate(places)
        labels, folds = (torch.from_numpy(part[every]) for part in (self.labels, self.folds))
        fitter = HeadFitter(features, labels, folds, self.classes, features.device)
        logits = fitter.held_out_logits(torch.from_numpy(own), torch.ones(len(every)))
        return features[own], list(logits.split([len(some) for some in places]))

    def _outputs(self, places: np.ndarray, change: Change) -> list[np.ndarray]:
        found, layout = [], image_layout(self.device)
        with evaluating(self.network.module, self.device):
            for rows in chunks(self.rows[places], self.network.batch_size(self.device)):
                images = change(send(self.pixels[rows], self.device))
                found.append(self.network.outputs_of(images.contiguous(memory_format=layout)))
        return [torch.cat([it[name] for it in found]).float().cpu().numpy() for name in found[0]]


def run_probes(
    asked: Settings, student: StudentChoice, images: ImageSet, taught: Taught, world: World
) -> Probes:
    splits, lessons, fitted = taught.splits, taught.lessons, taught.fitted
    labels = lessons.suggested.numpy() if lessons else splits.labels
    train, classes = splits.train[labels[splits.train] >= 0], len(images.classes)
    rows = from_every_class(train, labels, max(IMAGES, IMAGES_PER_CLASS * classes))
    folds = assign_folds(labels[rows], splits.groups[rows])
    lead, looked = (fitted.lead, fitted.close_looks != 0) if fitted else (None, True)
    if not len(judged := np.flatnonzero(folds >= 0)):
        return Probes(lead=lead, teacher_looked=looked)
    network, pixels = frozen_student(student, images, world.device), images.views[student.side]
    outputs = [each[:] for each in look(network, images, world, rows).values()]
    bench = Bench(network, pixels, rows, labels[rows], folds, outputs, classes, world.device)
    changes, some = _open_changes(asked, student), _evenly(judged, labels[rows])[:COPIES]
    features, (logits, *changed) = bench.answers([(some, it) for it in changes.values()])
    given = splits.labels[rows]
    if lessons and fitted and fitted.close_looks is None and (known := given >= 0).any():
        both = lessons.features[rows[known]], features[known]
        lead = measure_lead(*both, given[known], splits.groups[rows[known]], classes)
    if is_near_chance(logits[judged].argmax(1), torch.from_numpy(labels[rows[judged]])):
        return Probes(lead=lead, teacher_looked=looked)
    steadiness = {
        name: steadiness_of(logits[some], after, torch.from_numpy(labels[rows[some]]))
        for name, after in zip(changes, changed, strict=True)
    }
    free = [name for name in REORIENTATIONS if share_to_reorient(steadiness.get(name, 0))]
    things = first_of_each(train, splits.groups)
    confusing = {it for it in free if changes_class(pixels, things, labels, REORIENTATIONS[it])}
    confusing |= _lose_a_class(
        bench, judged, {it: changes[it] for it in free if it not in confusing}
    )
    balance = affordable_balance(
        logits, torch.from_numpy(labels[train]).bincount(minlength=classes)
    )
    return Probes(steadiness, frozenset(confusing), balance, lead, looked)


def _open_changes(asked: Settings, student: StudentChoice) -> dict[str, Change]:
    """Those that the user has not decided."""
    rng = np.random.default_rng(0)

    def cropped(pixels: Tensor) -> Tensor:
        chance = rng.random((len(pixels), RANDOM_NUMBERS))
        return crop(pixels, np.zeros(len(pixels), bool), chance, student.side)

    def after(change: Change) -> Change:
        return lambda pixels: change(to_input(pixels))

    crops = asked.augment == "crop" or not (asked.augment or is_small(student.side))
    changes: dict[str, Change] = {"crop": cropped} if crops and asked.least_crop is None else {}
    # One who forbids mirroring says that direction matters.
    if asked.augment != "none" and asked.mirror is not False:
        changes |= {it: after(f) for it, f in REORIENTATIONS.items() if getattr(asked, it) is None}
    return changes


def _evenly(places: np.ndarray, labels: np.ndarray, most: int = COPIES) -> np.ndarray:
    """Up to `most` of each class, with the classes in turn."""
    shuffled = np.random.default_rng(0).permutation(places)
    ranks, _, _ = places_in_class(labels[shuffled], np.arange(len(places)), np.ones(len(places)))
    return shuffled[ranks.argsort(kind="stable")[: (ranks < most).sum()]]


def _lose_a_class(bench: Bench, judged: np.ndarray, changes: dict[str, Change]) -> set[str]:
    """A change that swaps two classes among many leaves most answers steady."""
    if not changes:
        return set()
    some = _evenly(judged, bench.labels, COPIES_PER_CLASS)
    _, (logits, *changed) = bench.answers([(some, change) for change in changes.values()])
    labels = torch.from_numpy(bench.labels[some])
    before = logits[some].argmax(1) == labels
    return {
        name
        for name, after in zip(changes, changed, strict=True)
        if halves_a_class(labels, before, after.argmax(1) == labels)
    }
