"""An image-text model, which says how well each class's description fits an image."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from tutelage.errors import UserError
from tutelage.models.hub import hub_file, read_model_json
from tutelage.models.image_teacher import ImageTeacher
from tutelage.models.teachers import frozen_teacher
from tutelage.models.transformers_models import load_whole_model, with_preprocessing

DEFAULT = "hf-hub:google/siglip-base-patch16-224"
PROMPT = "a photo of {}."
ROUNDS = 3


@dataclass(frozen=True)
class TextTeacher:
    eye: ImageTeacher
    descriptions: Tensor
    """(classes, width), of unit length."""

    def classes_of(self, features: Tensor) -> Tensor:
        """Some words fit every image well, so each class's mean fit is taken out.

        The images that a class then holds describe it too, and count as much as its words.
        """
        points = normalize(features)
        points = points - points.mean(0)
        scores = by_words = _at_unit_spread(points @ self.descriptions.T)
        units = normalize(points)
        for _ in range(ROUNDS):
            members = one_hot(scores.argmax(1), len(self.descriptions)).float()
            centres = normalize(members.T @ units)
            scores = by_words + _at_unit_spread(units @ centres.T)
        return scores.argmax(1)


def _at_unit_spread(scores: Tensor) -> Tensor:
    return scores / scores.std().clamp(min=1e-12)


def load_text_teacher(name: str | None, descriptions: list[str]) -> TextTeacher:
    name = name or DEFAULT
    place = name.removeprefix("hf-hub:")
    config = read_model_json(place, "config.json") or {}
    if config.get("model_type") != "siglip" or not (words := hub_file(place, "tokenizer.json")):
        raise UserError(f"--text-teacher {name} is not a SigLIP model with a tokenizer.json")
    model, _ = load_whole_model(place, "--text-teacher")
    side = model.config.vision_config.image_size
    eye = frozen_teacher(with_preprocessing(model.vision_model, place), side, side, name)
    padding = (read_model_json(place, "tokenizer_config.json") or {}).get("pad_token", "</s>")
    tokens = _tokens(words, padding, descriptions, model.config.text_config.max_position_embeddings)
    with torch.no_grad():
        meanings = [model.text_model(input_ids=some).pooler_output for some in tokens.split(64)]
    return TextTeacher(eye, normalize(torch.cat(meanings)))


def _tokens(file: Path, padding: str, descriptions: list[str], length: int) -> Tensor:
    """SigLIP reads a text's meaning off its last token, so all are padded as in its training."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(padding))
    tokenizer.enable_truncation(length)
    texts = [PROMPT.format(words.lower()) for words in descriptions]
    return torch.tensor([encoded.ids for encoded in tokenizer.encode_batch(texts)])
