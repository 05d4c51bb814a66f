"""Transformers image models, from the hub or a saved folder."""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tutelage._runtime.chatter import hushed
from tutelage._runtime.devices import evaluating, seeded
from tutelage.errors import UserError, first_line
from tutelage.models.hub import hub_file, read_model_json
from tutelage.models.normalised import Normalised
from tutelage.models.processors import normalisation_of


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


class PooledFromBgr(Pooled):
    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images.flip(1))


def load_transformers_model(place: str) -> Normalised:
    model, has_pooler = load_whole_model(place, "--teacher")
    if hasattr(model.config, "mask_ratio"):  # A masked autoencoder hides patches even in use.
        model.config.mask_ratio = 0.0
    return with_preprocessing(getattr(model, "vision_model", model), place, has_pooler)


def load_whole_model(place: str, option: str) -> tuple[Any, bool]:
    """From a folder or the hub's OWNER/NAME, and whether it has a trained pooling layer.

    No code of the model's own is run.
    """
    with hushed():  # Some of what it imports, where that is installed, logs as it loads.
        from transformers import AutoModel
        from transformers.utils import logging

    folder = _fetched(place, option)
    verbosity = logging.get_verbosity()
    shows_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    logging.set_verbosity_error()  # It lists the class layer that we mean to leave out.
    try:
        model, loaded = hushed()(AutoModel.from_pretrained)(
            folder,
            dtype="float32",
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            local_files_only=True,
        )
    except Exception as error:  # The hub's client and the loaders raise many unrelated types.
        raise UserError(f"{option} {place} cannot be loaded: {first_line(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
    # A classifier's weights may lack the pooling layer, which would then be a random one.
    missing = sorted(loaded["missing_keys"])
    if lacking := [name for name in missing if not name.startswith("pooler.")]:
        raise UserError(f"{option} {place} lacks some weights, such as {lacking[0]}")
    return model, not missing


def _fetched(place: str, option: str) -> Path:
    """Given a name whose weights are pickled, Transformers would have the hub convert them, in a
    public pull request. Given a folder, it asks the hub nothing."""
    index = "model.safetensors.index.json"
    if not hub_file(place, index, download=False) and hub_file(place, "model.safetensors"):
        shards = set()
    elif listed := read_model_json(place, index):
        shards = set(listed.get("weight_map", {}).values())
    else:
        raise UserError(
            f"{option} {place} has no safetensors weights, and pickled ones are not read. "
            "Load it in Transformers, call save_pretrained, and give that folder"
        )
    for shard in sorted(shards):
        hub_file(place, shard)
    if not (config := hub_file(place, "config.json")):
        raise UserError(f"{option} {place} has no config.json")
    return config.parent


def require_steady(model: Normalised, side: int, name: str) -> None:
    """Features are computed once and kept, so chance must play no part in them."""
    home = next(model.parameters()).device
    with seeded(0, home), evaluating(model, home):
        image = torch.rand(1, 3, side, side).to(home)
        first, second = model(image).float(), model(image).float()
    if (first - second).norm() > 0.01 * first.norm():
        raise UserError(
            f"{name} gives other features each time that it sees an image. "
            "If it masks patches, set its config's mask_ratio to 0"
        )


def with_preprocessing(model: Any, place: str, use_pooler: bool = True) -> Normalised:
    if "pixel_values" not in inspect.signature(model.forward).parameters:
        raise UserError(f"--teacher {place or type(model).__name__} does not take images")
    mean, std, is_bgr = normalisation_of(place)
    return Normalised((PooledFromBgr if is_bgr else Pooled)(model, use_pooler), mean, std)


def is_saved_model(place: str | Path) -> bool:
    config = read_model_json(str(place), "config.json") or {}
    return "model_type" in config and "architecture" not in config
