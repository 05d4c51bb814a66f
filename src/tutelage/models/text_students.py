"""Makes the student for texts from a sentence encoder, and reads a stored one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from tutelage._runtime.batching import chunks
from tutelage._runtime.devices import send
from tutelage.models.sentence_encoder import load_encoder, load_tokenizer
from tutelage.models.student import Student
from tutelage.recipe.students import static_parts
from tutelage.text import network
from tutelage.text.network import HIDDEN, LearningVectors, StoredVectors, TokenBody
from tutelage.text.tokens import token_rows


class TextStudent(Student):
    def inputs(self, stored: np.ndarray, device: torch.device) -> Tensor:
        return send(token_rows(self.body.tokenizer, stored), device)

    def blocks(self) -> list[list[nn.Parameter]]:
        return []

    def rate_multiples(self) -> dict[Tensor, float]:
        vectors = self.body.vectors
        return {vectors.corrections: network.RATE_OF_A_TOKEN, vectors.mix: network.RATE_OF_THE_MIX}

    def finish(self) -> None:
        self.body.vectors = self.body.vectors.stored()

    def facts(self) -> dict[str, Any]:
        return {"tokenizer": self.body.tokenizer.to_str()}


def create_text_student(name: str, classes: int, texts: np.ndarray) -> TextStudent:
    """`texts` are those that it will train on."""
    width, encoder = static_parts(name)
    tokenizer = load_tokenizer(encoder)
    special = [at for at, it in tokenizer.get_added_tokens_decoder().items() if it.special]
    seen = [np.unique(token_rows(tokenizer, some)) for some in chunks(texts, 256)]
    theirs = load_encoder(encoder).module.get_input_embeddings().weight.detach().float().cpu()
    width = min(width, theirs.shape[1])
    blank = [*special, (tokenizer.padding or {})["pad_id"]]
    vectors = LearningVectors(theirs, blank, np.concatenate(seen), width)
    return TextStudent(TokenBody(tokenizer, vectors, width), HIDDEN, classes)


def stored_text_student(weights: Mapping[str, Tensor], facts: Mapping[str, Any]) -> TextStudent:
    parts = (weights[f"body.vectors.{name}"].clone() for name in ("rows", "table", "scales"))
    vectors = StoredVectors(*parts)
    body = TokenBody(Tokenizer.from_str(facts["tokenizer"]), vectors, vectors.table.shape[1])
    return TextStudent(body, HIDDEN, len(facts["classes"]))


def shipped_bytes(name: str, classes: int, texts: list[str]) -> int:
    """A little over what its file will take, with the guard's layers."""
    width, encoder = static_parts(name)
    tokenizer = load_tokenizer(encoder)
    size, beyond = tokenizer.get_vocab_size(), set[int]()
    for some in chunks(texts, 256) if size > network.KEPT_TOKENS else ():
        tokens = token_rows(tokenizer, some)
        beyond.update(tokens[tokens >= network.KEPT_TOKENS].tolist())
    rows = min(size, network.KEPT_TOKENS) + len(beyond)
    floats = size + rows + (width + 2 * classes + 70) * HIDDEN + 4 * network.GATES * width
    return rows * width + 4 * floats + round(1.1 * len(tokenizer.to_str().encode())) + 50_000
