"""A sample of the training images as the untrained student sees them, for the trials to change."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.devices import evaluating, image_layout, send
from tutelage._runtime.ranks import World
from tutelage.curriculum.ordering import from_every_class
from tutelage.data.hold_out import FOLDS
from tutelage.data.splits import Splits, assign_folds, places_in_class
from tutelage.images.store import Pixels
from tutelage.models.image_teacher import ImageTeacher
from tutelage.pipeline.frozen_student import frozen_student
from tutelage.pipeline.teacher_plan import look
from tutelage.recipe.students import StudentChoice
from tutelage.samples.sample_set import SampleSet
from tutelage.teacher.head import HeadFitter
from tutelage.teacher.head_inputs import all_in_one

IMAGES = 1024
"""The head's. More would hardly change how it answers to a changed copy."""
COPIES = 128
"""Of each change. Each costs a pass of the untrained student."""
COPIES_PER_CLASS, MOST_COPIES = 16, 512
"""So many show a swap of two classes that the heads tell apart poorly. Many classes get fewer."""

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

    def before_and_after(self, places: np.ndarray, change: Change) -> tuple[Tensor, ...]:
        """The features of some images, and those of their changed copies."""
        seen = zip((it[places] for it in self.outputs), self._outputs(places, change), strict=True)
        return all_in_one(map(np.concatenate, seen), np.arange(2 * len(places))).float().chunk(2)

    def _outputs(self, places: np.ndarray, change: Change) -> list[np.ndarray]:
        found, layout = [], image_layout(self.device)
        with evaluating(self.network.module, self.device):
            for rows in chunks(self.rows[places], self.network.batch_size(self.device)):
                images = change(send(self.pixels[rows], self.device))
                found.append(self.network.outputs_of(images.contiguous(memory_format=layout)))
        return [torch.cat([it[name] for it in found]).float().cpu().numpy() for name in found[0]]


def bench_of(
    student: StudentChoice,
    samples: SampleSet,
    train: np.ndarray,
    labels: np.ndarray,
    splits: Splits,
    world: World,
) -> Bench:
    classes = len(samples.classes) + (samples.tags is not None)
    rows = from_every_class(train, labels, IMAGES)
    for among in (train, train[splits.labels[train] >= 0]):  # Guesses may outnumber given labels.
        rows = np.union1d(rows, evenly(among, labels, copies_per_class(classes)))
    folds = assign_folds(labels[rows], splits.groups[rows])
    network, pixels = frozen_student(student, samples, world.device), samples.views[student.side]
    outputs = [found[:] for found in look(network, samples, world, rows).values()]
    return Bench(network, pixels, rows, labels[rows], folds, outputs, classes, world.device)


def copies_per_class(classes: int) -> int:
    return int(np.clip(MOST_COPIES // classes, FOLDS, COPIES_PER_CLASS))


def evenly(places: np.ndarray, labels: np.ndarray, most: int = COPIES) -> np.ndarray:
    """Up to `most` of each class, with the classes in turn."""
    shuffled = np.random.default_rng(0).permutation(places)
    ranks, _, _ = places_in_class(labels[shuffled], np.arange(len(places)), np.ones(len(places)))
    return shuffled[ranks.argsort(kind="stable")[: (ranks < most).sum()]]
