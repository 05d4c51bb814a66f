"""Stored images as the training loop's inputs."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from tutelage._runtime.batching import side_by_side
from tutelage._runtime.devices import image_layout, send
from tutelage._runtime.precision import mixed_precision
from tutelage.images.augment import RANDOM_NUMBERS, Augmentation, crop, reoriented, to_input, usual
from tutelage.images.camera import with_some_flaws
from tutelage.settings.methods import AUGMENTATIONS, DISTORTIONS, load_method
from tutelage.training.loop import Step
from tutelage.training.measuring import MeasuringFeed


@dataclass
class ImageFeed(MeasuringFeed):
    images_for_statistics: int = 640
    """Twenty batches, over which batch norm's means and variances settle."""

    def __post_init__(self) -> None:
        self._augment: Augmentation = load_method(AUGMENTATIONS, self.recipe.augment, "--augment")
        if self._augment in (crop, usual):
            self._augment = partial(self._augment, least=self.recipe.least_crop)
        # An image is mirrored in every other epoch, which covers both views sooner than chance.
        rng = np.random.default_rng([self.recipe.seed, 2])
        self._mirrored_first = rng.integers(2, size=len(self.rows))

    def read(self, step: Step) -> Tensor:
        stored, places = self._drawn(step)
        pixels = torch.from_numpy(self._frames(stored, step.number, places))
        return pixels.pin_memory() if self.world.device.type == "cuda" else pixels

    def _frames(self, pixels: np.ndarray, number: int, places: np.ndarray) -> np.ndarray:
        """Stored images, with a camera's flaws if those are trained for."""
        if self.recipe.augment != "camera":
            return pixels

        def flawed(at: int) -> np.ndarray:
            rng = np.random.default_rng([self.recipe.seed, number, places[at], 4])
            return with_some_flaws(pixels[at], rng)

        return np.stack(list(side_by_side(flawed, range(len(pixels)))))

    def inputs(self, step: Step, raw: Tensor) -> Tensor:
        world = self.world
        rng = np.random.default_rng([self.recipe.seed, step.number, 3])
        chance = np.hstack([rng.random((len(step.ids), count)) for count in (RANDOM_NUMBERS, 2)])
        mirrored = self._mirrored_first[step.ids] == step.epoch % 2
        # The images of no class are varied as the first of the others are.
        places = np.resize(world.shard(np.arange(len(step.ids))), len(raw))
        chance, mirrored = chance[places], mirrored[places] & self.recipe.mirror
        images = self._augment(
            send(raw, world.device), mirrored, chance[:, :-2], step.stage.image_side
        )
        images = reoriented(images, *(chance[:, -2:] < (self.recipe.flip, self.recipe.turn)).T)
        return images.contiguous(memory_format=image_layout(world.device))

    @torch.no_grad()
    def finish(self) -> None:
        """Measure batch norm's statistics again on whole images, where training distorted them."""
        if self.recipe.augment not in DISTORTIONS:
            return
        self.student.train()
        norms = [m for m in self.student.modules() if isinstance(m, nn.BatchNorm2d) and m.training]
        self.student.eval()
        for norm in norms:
            norm.train().reset_running_stats()
            norm.momentum = None
        rows = np.random.default_rng(0).permutation(self.rows)[: self.images_for_statistics]
        for number, ids in enumerate(np.array_split(rows, math.ceil(len(rows) / 32))):
            if norms:
                self._logits(self._frames(self.stored[ids], number, np.arange(len(ids))))

    def _logits(self, pixels: np.ndarray) -> Tensor:
        images = to_input(send(pixels, self.world.device))
        with mixed_precision(self.world.device):
            return self.student(images)
