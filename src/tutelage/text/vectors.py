"""Tables with a vector for each token."""

import unicodedata
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn

COMMON_TOKENS = 31_000
"""A vocabulary's first tokens are its commonest, and an English one has no more."""


def kept_tokens(tokenizer: Tokenizer, count: int, seen: np.ndarray) -> Tensor:
    """The common ones of `count` tokens, and all in the scripts of the `seen` ones.

    New texts bring words that training never showed, but seldom another alphabet.
    """

    def scripts(token: int) -> set[str]:
        return {*map(_script, tokenizer.id_to_token(token) or "")}

    in_use = {""}.union(*map(scripts, np.unique(seen)))
    return torch.tensor([at < COMMON_TOKENS or scripts(at) <= in_use for at in range(count)])


@cache
def _script(character: str) -> str:
    """Such as LATIN or CJK, with which Unicode's name for a letter starts."""
    return unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else ""


class StoredVectors(nn.Module):
    """In 8 bits, with a scale for each. Row 0 is for the tokens that count for nothing."""

    rows: Tensor
    table: Tensor
    scales: Tensor

    def __init__(self, rows: Tensor, table: Tensor, scales: Tensor) -> None:
        super().__init__()
        for name, tensor in (("rows", rows), ("table", table), ("scales", scales)):
            self.register_buffer(name, tensor)

    def forward(self, tokens: Tensor) -> Tensor:
        rows = self.rows[tokens].long()
        return self.table[rows].float() * self.scales[rows]


def in_eight_bits(vectors: Tensor, is_kept: Tensor) -> StoredVectors:
    """From the `vectors` of the kept tokens alone."""
    vectors = F.pad(vectors, (0, 0, 1, 0))
    scales = vectors.abs().amax(1, True) / 127
    table = (vectors / scales.clamp(min=1e-12)).round().char()
    return StoredVectors((is_kept.cumsum(0) * is_kept).int(), table, scales)


class LearningVectors(nn.Module):
    """A learnt mix of the teacher's own vectors, so that unseen words move with their kin.

    Each token of the training texts also gets a correction of its own.
    """

    base: Tensor
    slots: Tensor

    def __init__(self, theirs: Tensor, is_kept: Tensor, seen: np.ndarray, width: int) -> None:
        super().__init__()
        centred = theirs - theirs[:COMMON_TOKENS].mean(0)
        common = centred[:COMMON_TOKENS]
        directions = torch.linalg.eigh(common.T @ common)[1].flip(1)
        seen = np.intersect1d(seen, np.flatnonzero(is_kept))
        base = centred @ directions / (common @ directions[:, :width]).std() * is_kept[:, None]
        slots = torch.zeros(len(base), dtype=torch.long)
        slots[seen] = torch.arange(1, len(seen) + 1)
        self.register_buffer("base", base, persistent=False)
        self.register_buffer("slots", slots, persistent=False)
        self.mix = nn.Parameter(torch.eye(base.shape[1], width))
        self.corrections = nn.Parameter(torch.zeros(len(seen) + 1, width))

    def forward(self, tokens: Tensor) -> Tensor:
        distinct, places = tokens.unique(return_inverse=True)
        return F.embedding(places, self._of(distinct))

    def _of(self, tokens: Tensor) -> Tensor:
        return self.base[tokens] @ self.mix + F.embedding(self.slots[tokens], self.corrections, 0)

    @torch.no_grad()
    def stored(self) -> StoredVectors:
        is_kept = self.base.any(1)
        return in_eight_bits(self._of(is_kept.nonzero()[:, 0]), is_kept)


def levelled(vectors: Tensor) -> Tensor:
    """With a mean square of 1, so that a text's length does not count."""
    return vectors * torch.rsqrt(vectors.square().mean(1, True) + 1e-6)
