"""From texts to rows of token numbers. Needs no PyTorch."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from tutelage.data.tables.text import plain_text
from tutelage.errors import UserError

TYPICAL_TEXT = "I ordered a new card two weeks ago, and it has still not arrived."
"""What a latency is measured on."""
CHARACTERS_PER_TOKEN = 40
"""No real text has more, and a tokenizer would read all of a book before it cut it short."""


def as_text(sample: object) -> str:
    if not isinstance(sample, str):
        raise UserError(f"this model takes texts, and was given a {type(sample).__name__}")
    return sample if sample.isascii() else plain_text(sample)


def padding_tokenizer(source: str, most_tokens: int) -> Tokenizer:
    """From a tokenizer's JSON. It pads with a special token, as every shipped one does."""
    tokenizer: Any = Tokenizer.from_str(source)
    special = [it.content for it in tokenizer.get_added_tokens_decoder().values() if it.special]
    pad = next(
        (it for it in special if "pad" in it.lower()), [*special, tokenizer.id_to_token(0)][0]
    )
    tokenizer.enable_truncation(most_tokens)
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id(pad), pad_token=pad)
    return tokenizer


def encoded(tokenizer: Any, texts: Iterable[str]) -> list[Any]:
    most = CHARACTERS_PER_TOKEN * tokenizer.truncation["max_length"]
    return tokenizer.encode_batch_fast([text[:most] for text in texts])


def token_rows(tokenizer: Any, texts: Iterable[str]) -> np.ndarray:
    """(texts, tokens), with at least one column."""
    rows = np.array([it.ids for it in encoded(tokenizer, texts)], np.int64)
    return rows if rows.size else np.full((len(rows), 1), tokenizer.padding["pad_id"])


def share_of_whole_words(tokenizer: Tokenizer, texts: Iterable[str]) -> float:
    """A tokenizer knows most words of its own language, and spells out those of another."""
    words = [word.strip(".,;:!?'\"()") for text in texts for word in text[:300].split()]
    words = [it for it in words if not it.isascii() or (len(it) > 1 and it.isalpha())]
    words = [word for word in words if any(map(str.isalpha, word))]
    pieces = (tokenizer.encode(word, add_special_tokens=False).tokens for word in words)
    whole = [len(own) == 1 and own[0].isalpha() for own in pieces]
    return float(np.mean(whole)) if whole else 1.0
