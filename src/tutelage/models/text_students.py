"""Makes the students for texts from a sentence encoder, and reads stored ones."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from tutelage._runtime.batching import chunks
from tutelage._runtime.chatter import hushed
from tutelage._runtime.devices import send
from tutelage.errors import UserError
from tutelage.models.sentence_encoder import load_encoder, load_tokenizer
from tutelage.models.student import Student
from tutelage.recipe.students import text_parts
from tutelage.text import static
from tutelage.text.static import HIDDEN, TokenBody
from tutelage.text.tokens import token_rows
from tutelage.text.transformer import TransformerBody
from tutelage.text.vectors import (
    COMMON_TOKENS,
    LearningVectors,
    StoredVectors,
    in_eight_bits,
    kept_tokens,
)


class TextStudent(Student):
    def inputs(self, stored: np.ndarray, device: torch.device) -> Tensor:
        return send(token_rows(self.body.tokenizer, stored), device)

    def blocks(self) -> list[list[nn.Parameter]]:
        return []

    def facts(self) -> dict[str, Any]:
        return {"tokenizer": self.body.tokenizer.to_str()}


class StaticStudent(TextStudent):
    def __init__(self, body: TokenBody, classes: int) -> None:
        super().__init__(body, HIDDEN, classes)

    def rate_multiples(self) -> dict[Tensor, float]:
        vectors = self.body.vectors
        return {vectors.corrections: static.RATE_OF_A_TOKEN, vectors.mix: static.RATE_OF_THE_MIX}

    def finish(self) -> None:
        self.body.vectors = self.body.vectors.stored()


class TransformerStudent(TextStudent):
    def __init__(self, body: TransformerBody, classes: int) -> None:
        super().__init__(body, body.config.hidden_size, classes)

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"bert": self.body.config.to_diff_dict()}


def create_text_student(name: str, classes: int, texts: np.ndarray) -> TextStudent:
    """`texts` are those that it will train on."""
    width, encoder = text_parts(name)
    tokenizer, module = load_tokenizer(encoder), load_encoder(encoder).module
    seen = _tokens_of(tokenizer, texts)
    theirs = module.get_input_embeddings().weight.detach().float().cpu()
    is_kept = kept_tokens(tokenizer, len(theirs), seen)
    if width is None:
        vectors = in_eight_bits(theirs[is_kept], is_kept)
        body = TransformerBody(tokenizer, vectors, deepcopy(_bert(encoder)).cpu())
        return TransformerStudent(body, classes)
    special = [at for at, it in tokenizer.get_added_tokens_decoder().items() if it.special]
    is_kept[[*special, (tokenizer.padding or {})["pad_id"]]] = False
    learning = LearningVectors(theirs, is_kept, seen, width := min(width, theirs.shape[1]))
    return StaticStudent(TokenBody(tokenizer, learning, width), classes)


def stored_text_student(weights: Mapping[str, Tensor], facts: Mapping[str, Any]) -> TextStudent:
    parts = (weights[f"body.vectors.{name}"].clone() for name in ("rows", "table", "scales"))
    vectors, tokenizer = StoredVectors(*parts), Tokenizer.from_str(facts["tokenizer"])
    classes = len(facts["classes"])
    if "bert" not in facts:
        return StaticStudent(TokenBody(tokenizer, vectors, vectors.table.shape[1]), classes)
    with hushed():
        from transformers import BertConfig, BertModel

    config: Any = facts["bert"] | {"vocab_size": 1, "pad_token_id": 0}
    bert = BertModel(BertConfig(**config))
    return TransformerStudent(TransformerBody(tokenizer, vectors, bert), classes)


def count_vectors(encoder: str, texts: list[str]) -> int:
    """How many tokens a student that trains on `texts` has a vector for."""
    tokenizer = load_tokenizer(encoder)
    if (size := tokenizer.get_vocab_size()) <= COMMON_TOKENS:
        return size
    return int(kept_tokens(tokenizer, size, _tokens_of(tokenizer, texts)).sum())


def shipped_bytes(name: str, classes: int, vectors: int) -> int:
    """A little over what its file will take, with the guard's layers."""
    width, encoder = text_parts(name)
    tokenizer = load_tokenizer(encoder)
    if width is None:
        bert = _bert(encoder)
        width = bert.config.hidden_size
        layers = sum(it.numel() for it in bert.encoder.parameters())
        rest = round(1.12 * layers) + 4 * (2 * classes + 400) * width  # Some get 16 bits.
    else:
        rest = 4 * ((width + 2 * classes + 70) * HIDDEN + 4 * static.GATES * width)
    table = vectors * width + 4 * (tokenizer.get_vocab_size() + vectors)
    return table + rest + round(1.1 * len(tokenizer.to_str().encode())) + 50_000


def _tokens_of(tokenizer: Tokenizer, texts: Any) -> np.ndarray:
    return np.concatenate([np.unique(token_rows(tokenizer, some)) for some in chunks(texts, 256)])


def _bert(encoder: str) -> Any:
    if (module := load_encoder(encoder).module).config.model_type != "bert":
        raise UserError(f"a transformer student must start from a BERT, and {encoder} is not one")
    return module
