"""What every feed does alike: it draws a step's rows, and measures the student between epochs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.batching import chunks
from tutelage._runtime.ranks import World
from tutelage.curriculum.scorers import odds_against
from tutelage.data.others import OtherSamples
from tutelage.recipe.recipe import Recipe
from tutelage.tasks.decision import are_right
from tutelage.tasks.tag_figures import average_precisions, mean_of_tags
from tutelage.training.loop import Step
from tutelage.training.objective import answers_rightly


@dataclass
class MeasuringFeed(ABC):
    recipe: Recipe
    stored: Any
    """Every sample, by an array of rows."""
    labels: np.ndarray
    rows: np.ndarray
    watched: Mapping[str, np.ndarray]
    """The splits to measure after each epoch."""
    student: Any
    world: World
    others: OtherSamples | None = None
    """Some of these follow each batch, as one sample in nine."""

    @abstractmethod
    def _logits(self, stored: np.ndarray) -> Tensor: ...

    def _drawn(self, step: Step) -> tuple[np.ndarray, np.ndarray]:
        """This rank's samples, and their places in the whole batch."""
        places = self.world.shard(np.arange(len(step.ids)))
        stored = self.stored[self.rows[step.ids[places]]]
        if self.others:
            rng = np.random.default_rng([self.recipe.seed, step.number, self.world.rank, 5])
            rows = rng.choice(self.others.trained, math.ceil(len(places) / 8))
            stored = np.concatenate([stored, self.others.views[self.recipe.image_side][rows]])
            places = np.append(places, len(step.ids) + np.arange(len(rows)))
        return stored, places

    def accuracies(self) -> dict[str, float]:
        found = {}
        for split, rows in self.watched.items():
            if self.labels.ndim == 1:
                found[f"{split}_accuracy"] = float(self._measure(rows, answers_rightly).mean())
                continue
            logits, tags = self._measure(rows, lambda logits, _: logits.float()), self.labels[rows]
            found[f"{split}_accuracy"] = float(are_right(logits > 0, tags).mean())
            found[f"{split}_mean_average_precision"] = mean_of_tags(
                average_precisions(logits, tags)
            )
        return found

    def sample_losses(self) -> np.ndarray:
        return self._measure(self.rows, odds_against)

    @torch.no_grad()
    def _measure(self, rows: np.ndarray, score: Callable[[Tensor, Tensor], Tensor]) -> np.ndarray:
        """A score for each row, the same on every rank."""
        self.student.eval()
        scores = []
        mine = np.array_split(rows, self.world.size)[self.world.rank]
        for ids in chunks(mine, self.recipe.batch_size):
            logits = self._logits(self.stored[ids]).cpu()
            scores.append(score(logits, torch.from_numpy(self.labels[ids])).float().numpy())
        return np.concatenate([it for own in self.world.gather(scores) for it in own])
