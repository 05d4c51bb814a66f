"""Texts as the training loop's inputs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.devices import send
from tutelage.text.tokens import token_rows
from tutelage.training.loop import Step
from tutelage.training.measuring import MeasuringFeed

DROPPED_SHARE = 0.1


def drop_tokens(tokens: np.ndarray, padding: int, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(tokens.shape) < DROPPED_SHARE, padding, tokens)


def with_words_missing(text: str, rng: np.random.Generator) -> str:
    """At least as strange to a student as a new text is."""
    return " ".join(word for word in text.split() if rng.random() > 3 * DROPPED_SHARE) or text


@dataclass
class TextFeed(MeasuringFeed):
    def read(self, step: Step) -> np.ndarray:
        tokenizer = self.student.body.tokenizer
        tokens = token_rows(tokenizer, self._drawn(step)[0])
        if self.recipe.augment == "none":
            return tokens
        rng = np.random.default_rng([self.recipe.seed, step.number, self.world.rank, 3])
        return drop_tokens(tokens, tokenizer.padding["pad_id"], rng)

    def inputs(self, step: Step, raw: np.ndarray) -> Tensor:
        return send(raw, self.world.device)

    def finish(self) -> None:
        """There are no statistics to measure again."""

    @torch.no_grad()
    def _logits(self, stored: np.ndarray) -> Tensor:
        return self.student(self.student.inputs(stored, self.world.device))
