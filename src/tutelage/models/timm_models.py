"""timm networks, by name or from a safetensors file, with errors that say what to do."""

import inspect
from itertools import groupby
from pathlib import Path
from typing import Any

import timm

from tutelage._runtime.files import read_json
from tutelage._runtime.tensor_file import read_tensors
from tutelage.errors import UserError
from tutelage.models.normalised import Normalised


def describe(name: str, option: str) -> dict[str, Any]:
    """A timm model's published input size and normalisation."""
    try:
        if name.startswith(("hf-hub:", "hf_hub:")):
            return timm.models.load_model_config_from_hf(name[len("hf-hub:") :])[0]
        if timm.is_model(name):
            config = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
            return config.to_dict()
    except (OSError, RuntimeError, KeyError) as error:
        raise UserError(f"{option} {name} is not a timm model that can be had: {error}") from None
    near = timm.list_models(f"*{name.split('.')[0][:-1]}*", pretrained=True)[:3]
    hint = f"try {', '.join(near)}" if near else "see https://huggingface.co/timm for names"
    raise UserError(f"{option} {name} is not a timm model; {hint}")


def create_backbone(name: str, side: int, option: str, pretrained: bool = True) -> Normalised:
    """A timm model without its class layer."""
    sizing: dict[str, Any] = {}
    if describe(name, option).get("fixed_input_size"):
        sizing["img_size"] = side
    try:
        network = timm.create_model(name, pretrained=pretrained, num_classes=0, **sizing)
    except Exception as error:  # The hub's client raises many unrelated types.
        raise UserError(
            f"{option} {name}: its weights could not be loaded. Check the network connection, "
            f"or choose another model or a local file. ({str(error).splitlines()[0]})"
        ) from error
    config: Any = network.pretrained_cfg
    return Normalised(network, config["mean"], config["std"])


def blocks_of(network: Any) -> list[list[str]]:
    """Parameter names from the stem on, by timm's own grouping of a model into blocks.

    Where it has none, each layer with weights of its own is a block.
    """
    if not hasattr(network, "group_matcher"):
        names = (name for name, _ in network.named_parameters())
        return [list(own) for _, own in groupby(names, lambda name: name.rpartition(".")[0])]
    groups = timm.models.group_parameters(network, network.group_matcher(coarse=False))
    return [groups[number] for number in sorted(groups)]


def architecture_of(file: Path) -> tuple[str, dict[str, Any]]:
    """From the config.json that the hub keeps beside a model, or else from the file's name."""
    beside = file.with_name("config.json")
    if timm.is_model(file.stem):
        return file.stem, {}
    if beside.exists() and "architecture" in (config := read_json(beside)):
        return config["architecture"], config.get("pretrained_cfg", {})
    raise UserError(
        f"--teacher {file}: its architecture is unknown. Give --teacher-architecture with a timm "
        "name, name the file after one, or put the model's config.json beside it"
    )


def load_backbone_file(file: Path, architecture: str, side: int) -> Normalised:
    backbone = create_backbone(architecture, side, "--teacher-architecture", pretrained=False)
    weights, _ = read_tensors(file)
    network: Any = backbone.network
    # An architecture's own filter fits position embeddings to the input size.
    adapt = getattr(inspect.getmodule(type(network)), "checkpoint_filter_fn", lambda w, _: w)
    try:
        missing = network.load_state_dict(adapt(weights, network), strict=False).missing_keys
    except (RuntimeError, KeyError) as error:
        missing = [str(error).splitlines()[-1].strip()]
    if missing:
        raise UserError(
            f"--teacher {file} does not hold the weights of {architecture} ({missing[0]}); "
            "check --teacher-architecture"
        )
    return backbone
