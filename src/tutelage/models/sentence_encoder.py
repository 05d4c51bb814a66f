"""A sentence encoder as the teacher of texts, with its own pooling and prompt."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor

from tutelage._runtime.devices import evaluating, send
from tutelage._runtime.digests import digest, module_digest
from tutelage._runtime.precision import mixed_precision
from tutelage.errors import UserError
from tutelage.models.hub import hub_file, read_model_json
from tutelage.models.transformers_models import load_whole_model
from tutelage.recipe.students import MOST_TOKENS
from tutelage.teacher.protocol import FEATURES, RowLayout
from tutelage.text.tokens import encoded, padding_tokenizer

TOKENS_AT_ONCE = {"cpu": 1024}
"""A batch that stays in a core's cache is faster than a large one."""


@dataclass(frozen=True)
class SentenceEncoder:
    module: Any
    tokenizer: Tokenizer
    pooling: str
    prompt: str
    identity: bytes
    side = stored_side = MOST_TOKENS
    is_users_own, class_names = False, None

    @property
    def key(self) -> bytes:
        return self.identity

    @property
    def layouts(self) -> Mapping[str, RowLayout]:
        return {FEATURES: RowLayout((self.module.config.hidden_size,))}

    def batch_size(self, device: torch.device) -> int:
        return 1024

    def outputs(self, batch: Sequence[str], device: torch.device) -> Mapping[str, Tensor]:
        """Texts of like length go together, so that little is padding."""
        tokens = encoded(self.tokenizer, (self.prompt + text for text in batch))
        lengths = np.array([max(sum(it.attention_mask), 1) for it in tokens])
        order, found = lengths.argsort(kind="stable")[::-1], list[Tensor]()
        while len(rest := order[sum(len(it) for it in found) :]):
            longest = lengths[rest[0]]
            some = rest[: max(TOKENS_AT_ONCE.get(device.type, 32_768) // longest, 1)]
            ids = send(np.array([tokens[at].ids[:longest] for at in some]), device)
            mask = send(np.arange(longest) < lengths[some, None], device)
            with mixed_precision(device):
                states = self.module(input_ids=ids, attention_mask=mask.long()).last_hidden_state
            found.append(_pooled(states.float(), mask, self.pooling))
        return {FEATURES: F.normalize(torch.cat(found))[send(order.argsort(), device)]}

    def seconds_for(self, texts: Sequence[str], device: torch.device) -> float:
        with evaluating(self.module, device):
            self.outputs(texts[:1], device)
            began = time.perf_counter()
            self.outputs(texts, device)[FEATURES].cpu()
        return time.perf_counter() - began


def _pooled(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    if pooling in ("cls", "lasttoken"):
        return states[torch.arange(len(states)), (mask.sum(1) - 1) * (pooling != "cls")]
    if pooling == "max":
        return states.masked_fill(~mask[..., None], -torch.inf).amax(1)
    return (states * mask[..., None]).sum(1)


def place_of(name: str) -> str:
    return str(Path(re.sub("^(hf[-_]hub|local-dir):", "", name)).expanduser().as_posix())


def load_tokenizer(name: str, most_tokens: int = MOST_TOKENS) -> Tokenizer:
    if not (file := hub_file(place_of(name), "tokenizer.json")):
        raise UserError(
            f"--teacher {name} has no tokenizer.json. For texts, give a sentence encoder, as "
            "hf-hub:OWNER/NAME or a saved model's folder"
        )
    return padding_tokenizer(file.read_text(encoding="utf-8"), most_tokens)


@lru_cache(1)
def load_encoder(name: str) -> SentenceEncoder:
    """The student starts from the same one."""
    place = place_of(name)
    limit = (read_model_json(place, "sentence_bert_config.json") or {}).get("max_seq_length")
    tokenizer = load_tokenizer(name, min(limit or MOST_TOKENS, MOST_TOKENS))
    model = load_whole_model(place, "--teacher")[0].eval().requires_grad_(False)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    pooling, prompt = _pooling_of(place), _prompt_of(place)
    identity = digest(module_digest(model), tokenizer.to_str(), pooling, prompt)
    return SentenceEncoder(model, tokenizer, pooling, prompt, identity)


def _pooling_of(place: str) -> str:
    """As Sentence Transformers records it. A model that does not say takes the mean."""
    modules: Any = read_model_json(place, "modules.json") or []
    folders = [it["path"] for it in modules if it["type"].endswith("Pooling")]
    config = (read_model_json(place, f"{folders[0]}/config.json") if folders else None) or {}
    marked = (
        key.split("_")[2] for key, it in config.items() if key.startswith("pooling_mode_") and it
    )
    return str(config.get("pooling_mode") or next(marked, "mean"))


def _prompt_of(place: str) -> str:
    config = read_model_json(place, "config_sentence_transformers.json") or {}
    prompts = {name.lower(): words for name, words in (config.get("prompts") or {}).items()}
    names = ("classification", str(config.get("default_prompt_name")).lower())
    by_its_card = "query: " * bool(re.search(r"\be5-", place))
    return next((prompts[name] for name in names if prompts.get(name)), by_its_card)
