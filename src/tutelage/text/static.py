"""The static student: a vector for each token, which the two tokens before it may turn round."""

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn

from tutelage.text.vectors import levelled

HIDDEN, GATES = 256, 16
RATE_OF_A_TOKEN, RATE_OF_THE_MIX = 3.0, 0.3
"""Multiples of the learning rate. A token is seldom seen, and the mix moves them all."""


class TokenBody(nn.Module):
    """Takes (batch, tokens) numbers. Padding has a vector of zeros, and so changes no answer."""

    def __init__(self, tokenizer: Tokenizer, vectors: nn.Module, width: int) -> None:
        super().__init__()
        self.tokenizer, self.vectors = tokenizer, vectors
        self.cues = nn.Linear(width, 3 * GATES, bias=False)
        self.gates = nn.Linear(GATES, width, bias=False)
        self.hidden = nn.Linear(width, HIDDEN)
        nn.init.zeros_(self.gates.weight)

    def forward(self, tokens: Tensor) -> Tensor:
        with torch.autocast(tokens.device.type, enabled=False):  # The sum needs its digits.
            vectors = self.vectors(tokens)
            own, last, before = self.cues(vectors).split(GATES, 2)
            context = own + F.pad(last, (0, 0, 1, 0))[:, :-1] + F.pad(before, (0, 0, 2, 0))[:, :-2]
            total = (vectors * (1 + self.gates(context.relu()))).sum(1)
            return self.hidden(levelled(total)).relu()
