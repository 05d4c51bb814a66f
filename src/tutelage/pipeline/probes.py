"""Quick trials on the user's own folds, with a head on the untrained student's features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.devices import evaluating, image_layout, send
from tutelage._runtime.ranks import World
from tutelage.curriculum.arrays import strata_of
from tutelage.curriculum.ordering import from_every_class
from tutelage.data.groups import first_of_each
from tutelage.data.hold_out import FOLDS
from tutelage.data.splits import Splits, assign_folds, places_in_class
from tutelage.images.augment import (
    RANDOM_NUMBERS,
    crop,
    left_to_right,
    quarter_turned,
    to_input,
    upside_down,
)
from tutelage.images.store import Pixels
from tutelage.images.symmetry import class_lost_by
from tutelage.models.image_teacher import ImageTeacher
from tutelage.pipeline.frozen_student import frozen_student
from tutelage.pipeline.teach import Taught
from tutelage.pipeline.teacher_plan import look
from tutelage.recipe.probes import (
    Probes,
    affordable_balance,
    share_to_reorient,
    steadiness_of,
    swapped_class,
)
from tutelage.recipe.students import StudentChoice, is_small
from tutelage.recipe.teaching import choose_teaching
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.settings import Settings
from tutelage.teacher.calibration import is_near_chance
from tutelage.teacher.head import HeadFitter
from tutelage.teacher.head_inputs import all_in_one
from tutelage.teacher.lead import measure_lead

IMAGES = 1024
"""The head's. More would hardly change how it answers to a changed copy."""
COPIES = 128
"""Of each change. Each costs a pass of the untrained student."""
COPIES_PER_CLASS, MOST_COPIES = 16, 512
"""So many show a swap of two classes that the heads tell apart poorly. Many classes get fewer."""
REORIENTATIONS = {"mirror": left_to_right, "flip": upside_down, "turn": quarter_turned}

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

    def is_blind_to(self, chosen: np.ndarray, features: Tensor, groups: np.ndarray) -> bool:
        """Whether heads on the `chosen` images alone are near chance, if they can be judged."""
        if not chosen.any():
            return False
        labels = self.labels[chosen]
        folds = torch.from_numpy(assign_folds(labels, groups[self.rows[chosen]]))
        if not (judged := folds >= 0).any():
            return False
        given = torch.from_numpy(labels)
        fitter = HeadFitter(features[chosen], given, folds, self.classes, features.device)
        logits = fitter.held_out_logits(torch.arange(len(given)), torch.ones(len(given)))
        return is_near_chance(logits[judged].argmax(1), given[judged])

    def _outputs(self, places: np.ndarray, change: Change) -> list[np.ndarray]:
        found, layout = [], image_layout(self.device)
        with evaluating(self.network.module, self.device):
            for rows in chunks(self.rows[places], self.network.batch_size(self.device)):
                images = change(send(self.pixels[rows], self.device))
                found.append(self.network.outputs_of(images.contiguous(memory_format=layout)))
        return [torch.cat([it[name] for it in found]).float().cpu().numpy() for name in found[0]]


def run_probes(
    asked: Settings, student: StudentChoice, samples: SampleSet, taught: Taught, world: World
) -> Probes:
    if samples.is_text:
        return Probes(for_texts=True)
    splits, lessons, fitted = taught.splits, taught.lessons, taught.fitted
    # With tags, the trials go by each image's rarest one.
    labels = strata_of(lessons.suggested if lessons else splits.targets)
    train, changes = splits.train[labels[splits.train] >= 0], _open_changes(asked, student)
    found = Probes(lead=fitted.lead, teacher_looked=fitted.close_looks != 0) if fitted else Probes()
    lost: dict[str, int | None] = {}
    # A user's other curricula are controls, and a student from scratch has nothing to probe.
    may_probe = student.is_pretrained and asked.curriculum == "auto"
    if may_probe and (bench := _bench(student, samples, train, labels, splits, world)):
        found, lost = _on_the_bench(found, bench, changes, asked, taught, labels)
    # Another shot of the same thing is a neighbour that any change loses, in any class.
    things, pixels = first_of_each(train, splits.groups), samples.views[student.side]
    for name in _in_use(changes, found.steadiness):
        if lost.get(name) is None:
            lost[name] = class_lost_by(pixels, things, labels, REORIENTATIONS[name])
    confusing = {
        name: [*samples.classes, "no tag"][at] for name, at in lost.items() if at is not None
    }
    return replace(found, confusing=confusing, tried_mirror="mirror" in changes)


def _bench(
    student: StudentChoice,
    samples: SampleSet,
    train: np.ndarray,
    labels: np.ndarray,
    splits: Splits,
    world: World,
) -> Bench | None:
    """None if no class is large enough to hold out."""
    classes = len(samples.classes) + (samples.tags is not None)
    rows = from_every_class(train, labels, IMAGES)
    for among in (train, train[splits.labels[train] >= 0]):
        rows = np.union1d(rows, _evenly(among, labels, _copies_per_class(classes)))
    if ((folds := assign_folds(labels[rows], splits.groups[rows])) < 0).all():
        return None
    network, pixels = frozen_student(student, samples, world.device), samples.views[student.side]
    outputs = [found[:] for found in look(network, samples, world, rows).values()]
    return Bench(network, pixels, rows, labels[rows], folds, outputs, classes, world.device)


def _on_the_bench(
    found: Probes,
    bench: Bench,
    changes: dict[str, Change],
    asked: Settings,
    taught: Taught,
    every_label: np.ndarray,
) -> tuple[Probes, dict[str, int | None]]:
    """With what the heads show, and the class that they lose by each change in use, if any."""
    judged, labels = np.flatnonzero(bench.folds >= 0), torch.from_numpy(bench.labels)
    weighed = {name: change for name, change in changes.items() if name != "mirror"}
    some = _evenly(judged, bench.labels)[:COPIES]
    features, (logits, *changed) = bench.answers([(some, it) for it in weighed.values()])
    saw_all, known = (None, len(taught.splits.labels)), taught.splits.labels[bench.rows] >= 0
    if taught.fitted and not found.lead and taught.fitted.close_looks in saw_all:
        rows, splits = bench.rows[known], taught.splits
        both = taught.fitted.lessons.features[rows], features[known]
        classes = taught.fitted.lessons.logits.shape[1]
        lead = measure_lead(*both, splits.targets[rows], splits.groups[rows], classes)
        found = replace(found, lead=lead)
    # A poor teacher's guesses are easy to learn, so the given labels are tried without them.
    if is_near_chance(logits[judged].argmax(1), labels[judged]) or (
        not known.all() and bench.is_blind_to(known, features, taught.splits.groups)
    ):
        return replace(found, is_blind=True), {}
    steadiness = {
        name: steadiness_of(logits[some], after, labels[some])
        for name, after in zip(weighed, changed, strict=True)
    }
    balance = 0.0
    if asked.balance is None and taught.splits.tags is None:
        share = taught.splits.unlabelled_share
        objective = choose_teaching(asked, taught.lessons, share, True, probes=found).objective
        learnt = torch.from_numpy(every_label[taught.rows_learnt_by(objective)])
        balance = affordable_balance(logits, learnt[learnt >= 0].bincount(minlength=bench.classes))
    lost = _lost_classes(bench, judged, {it: changes[it] for it in _in_use(changes, steadiness)})
    return replace(found, steadiness=steadiness, balance=balance), lost


def _in_use(changes: dict[str, Change], steadiness: Mapping[str, float]) -> list[str]:
    """Mirroring is used unless it loses a class. The others must first prove steady."""
    names = (name for name in REORIENTATIONS if name in changes)
    return [it for it in names if it == "mirror" or share_to_reorient(steadiness.get(it, 0))]


def _open_changes(asked: Settings, student: StudentChoice) -> dict[str, Change]:
    """Those that the user has not decided."""
    rng = np.random.default_rng(0)

    def cropped(pixels: Tensor) -> Tensor:
        chance = rng.random((len(pixels), RANDOM_NUMBERS))
        return crop(pixels, np.zeros(len(pixels), bool), chance, student.side)

    def after(change: Change) -> Change:
        return lambda pixels: change(to_input(pixels))

    crops = asked.augment == "crop" or (
        asked.augment in (None, "camera") and not is_small(student.side)
    )
    changes: dict[str, Change] = {"crop": cropped} if crops and asked.least_crop is None else {}
    # One who forbids mirroring says that direction matters.
    if asked.augment != "none" and asked.mirror is not False:
        changes |= {it: after(f) for it, f in REORIENTATIONS.items() if getattr(asked, it) is None}
    return changes


def _copies_per_class(classes: int) -> int:
    return int(np.clip(MOST_COPIES // classes, FOLDS, COPIES_PER_CLASS))


def _evenly(places: np.ndarray, labels: np.ndarray, most: int = COPIES) -> np.ndarray:
    """Up to `most` of each class, with the classes in turn."""
    shuffled = np.random.default_rng(0).permutation(places)
    ranks, _, _ = places_in_class(labels[shuffled], np.arange(len(places)), np.ones(len(places)))
    return shuffled[ranks.argsort(kind="stable")[: (ranks < most).sum()]]


def _lost_classes(
    bench: Bench, judged: np.ndarray, changes: dict[str, Change]
) -> dict[str, int | None]:
    """A change that swaps two classes among many leaves most answers steady."""
    if not changes:
        return {}
    some = _evenly(judged, bench.labels, _copies_per_class(bench.classes))
    _, (logits, *changed) = bench.answers([(some, change) for change in changes.values()])
    labels = torch.from_numpy(bench.labels[some])
    return {
        name: swapped_class(logits[some], after, labels)
        for name, after in zip(changes, changed, strict=True)
    }
