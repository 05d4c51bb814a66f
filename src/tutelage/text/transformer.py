"""The transformer student: the layers of a small BERT, run on a batch's tokens without padding."""

from typing import Any

import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn

from tutelage.text.vectors import StoredVectors, levelled


class TransformerBody(nn.Module):
    """Takes (batch, tokens) numbers. Of short texts, two thirds are padding, which only the
    attention pays for here. The tokens' vectors do not learn."""

    def __init__(self, tokenizer: Any, vectors: StoredVectors, bert: Any) -> None:
        super().__init__()
        self.tokenizer: Tokenizer = tokenizer
        self.vectors, self.config, self.padding = vectors, bert.config, tokenizer.padding["pad_id"]
        first = bert.embeddings
        places = first.position_embeddings.weight[: tokenizer.truncation["max_length"]]
        self.places = nn.Parameter(places + first.token_type_embeddings.weight[0])
        self.norm, self.layers = first.LayerNorm, bert.encoder.layer
        self.requires_grad_().train()

    def forward(self, tokens: Tensor) -> Tensor:
        counts = (tokens != self.padding).long()
        counts = F.pad(counts[:, 1:], (1, 0), value=1)  # No text is left without a token.
        real = counts.flatten().nonzero()[:, 0]
        homes = counts.flatten().cumsum(0).view_as(counts) - 1
        places = (counts.cumsum(1) - 1).flatten()[real]
        states = self.norm(self.vectors(tokens.flatten()[real]) + F.embedding(places, self.places))
        hidden = -1e4 * (1 - counts[:, None, None].float())
        for layer in self.layers:
            mixed = _attended(layer.attention.self, states, homes, hidden)
            states = layer.attention.output(F.embedding(real, mixed), states)
            states = layer.output(layer.intermediate(states), states)
        return levelled((F.embedding(homes, states.float()) * counts[..., None].float()).sum(1))


def _attended(attention: Any, states: Tensor, homes: Tensor, hidden: Tensor) -> Tensor:
    """(batch x tokens, width), from the `states` of the real tokens, which lie at `homes`."""
    size = attention.attention_head_size
    shape = (homes.shape[0], -1, attention.num_attention_heads, size)
    queries, keys, values = (
        F.embedding(homes, part(states)).view(shape).transpose(1, 2)
        for part in (attention.query, attention.key, attention.value)
    )
    mixed = F.scaled_dot_product_attention(queries, keys, values, hidden.to(queries.dtype))
    return mixed.transpose(1, 2).reshape(-1, attention.all_head_size)
