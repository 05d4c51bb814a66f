"""Transformers image models, from the hub or a saved folder."""

import inspect
from pathlib import Path
from typing import Any

from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from tutelage._runtime.progress import say
from tutelage.errors import UserError, first_line
from tutelage.models.hub import hub_file, read_model_json
from tutelage.models.normalised import Normalised


class Pooled(nn.Module):
    """One vector an image: a model's logits or pooled output, or else its first token."""

    def __init__(self, model: Any, use_pooler: bool = True) -> None:
        super().__init__()
        self.model, self.use_pooler = model, use_pooler
        resizes = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resizes else {}

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images, **self.options)
        if "logits" in output:
            return output["logits"]
        if self.use_pooler and "pooler_output" in output:
            return output["pooler_output"].flatten(1)
        states = output["last_hidden_state"]
        return states[:, 0] if states.ndim == 3 else states.mean((2, 3))


def load_transformers_model(place: str) -> Normalised:
    model, has_pooler = load_whole_model(place, "--teacher")
    return with_preprocessing(getattr(model, "vision_model", model), place, has_pooler)


def load_whole_model(place: str, option: str) -> tuple[Any, bool]:
    """From a folder or the hub's OWNER/NAME, and whether it has a trained pooling layer.

    No code of the model's own is run.
    """
    try:
        from transformers import AutoModel
        from transformers.utils import logging
    except ImportError:
        raise UserError(
            f"{option} {place} is a Transformers model: pip install 'tutelage[transformers]'"
        ) from None
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # It lists the class layer that we mean to leave out.
    try:
        model, loaded = AutoModel.from_pretrained(
            place,
            dtype="float32",
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            local_files_only=hub_file(place, "model.safetensors", download=False) is not None,
        )
    except Exception as error:  # The hub's client and the loaders raise many unrelated types.
        raise UserError(f"{option} {place} cannot be loaded: {first_line(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
    # A classifier's weights may lack the pooling layer, which would then be a random one.
    missing = sorted(loaded["missing_keys"])
    if lacking := [name for name in missing if not name.startswith("pooler.")]:
        raise UserError(f"{option} {place} lacks some weights, such as {lacking[0]}")
    return model, not missing


def with_preprocessing(model: Any, place: str, use_pooler: bool = True) -> Normalised:
    if "pixel_values" not in inspect.signature(model.forward).parameters:
        raise UserError(f"--teacher {place or type(model).__name__} does not take images")
    processor = read_model_json(place, "preprocessor_config.json") if place else None
    if not processor:
        say("The teacher has no preprocessor_config.json, so it gets ImageNet's normalisation.")
        processor = {}
    mean = processor.get("image_mean", IMAGENET_DEFAULT_MEAN)
    std = processor.get("image_std", IMAGENET_DEFAULT_STD)
    if not processor.get("do_normalize", True):
        mean, std = [0.0] * 3, [1.0] * 3
    return Normalised(Pooled(model, use_pooler), mean, std)


def is_saved_model(place: str | Path) -> bool:
    config = read_model_json(str(place), "config.json") or {}
    return "model_type" in config and "architecture" not in config
