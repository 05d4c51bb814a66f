"""What `--teacher` may be: a timm or Transformers model, by name or saved, or a module."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from tutelage._runtime.digests import digest, module_digest
from tutelage.errors import UserError
from tutelage.models import timm_models, transformers_models
from tutelage.models.hub import read_model_json
from tutelage.models.image_teacher import ImageTeacher
from tutelage.models.normalised import Normalised, SizeError
from tutelage.models.pooling import WithPooled, layers_to_pool
from tutelage.recipe.efforts import EFFORTS, teacher_name
from tutelage.recipe.students import PHOTO_SIDE
from tutelage.recipe.teachers import wanted_teacher_side
from tutelage.settings.settings import MODULE_PREFIX, Settings
from tutelage.teacher.own_head import class_names_of
from tutelage.teacher.user_module import Call, main_output, probe


def load_teacher(settings: Settings, image_side: int, side: int | None = None) -> ImageTeacher:
    """A `side` takes the place of the one that was asked for, or that would be chosen."""
    name, side = teacher_name(settings), side or settings.teacher_size
    if name.startswith(MODULE_PREFIX):
        raise UserError(
            f"the teacher was a {name.removeprefix(MODULE_PREFIX)} given in Python; "
            "pass it again, as tutelage.distill(teacher=module)"
        )
    wanted = wanted_teacher_side(image_side, EFFORTS[settings.effort])
    place = re.sub("^(hf[-_]hub|local-dir):", "", name)
    place = str(Path(place).expanduser()) if place.startswith("~") else place
    is_published = name.startswith(("hf-hub:", "hf_hub:")) or Path(place).is_dir()
    if is_published and transformers_models.is_saved_model(place):
        config = read_model_json(place, "config.json") or {}
        side = side or _transformers_side(config, wanted)
        model = transformers_models.load_transformers_model(place)
        teacher = frozen_teacher(model, side, min(side, image_side), f"--teacher {name}")
        transformers_models.require_steady(model, side, f"--teacher {name}")
        return teacher
    source = place if name.startswith("local-dir:") else name
    model, side = _load_timm(source, settings.teacher_architecture, side, wanted)
    return frozen_teacher(model, side, min(side, image_side), f"--teacher {name}")


def frozen_teacher(model: Normalised, side: int, stored_side: int, name: str) -> ImageTeacher:
    width = model.eval().requires_grad_(False).feature_width(side, name)
    identity, pooled = digest(module_digest(model), side), 0
    if layers_to_pool(model.network):
        pooled = WithPooled(model)(torch.zeros(1, 3, side, side))[1].shape[1]
    return ImageTeacher(model, identity, side, stored_side, width, pooled_width=pooled)


def adopt_teacher(module: Any, image_side: int, asked_side: int | None) -> ImageTeacher:
    """A module gets images in [0, 1], unless its library says how to normalise them."""
    libraries = {kind.__module__.split(".")[0] for kind in type(module).__mro__}
    side = wanted_teacher_side(image_side, EFFORTS["medium"])
    if "transformers" in libraries:
        model = transformers_models.with_preprocessing(module, module.name_or_path)
        side = _transformers_side(module.config.to_dict(), side)
    elif published := getattr(module, "pretrained_cfg", None):
        model = Normalised(_MainOutput(module), published["mean"], published["std"])
        own_side = getattr(getattr(module, "patch_embed", None), "img_size", None)
        side = (
            (own_side or published["input_size"])[-1] if published.get("fixed_input_size") else side
        )
    elif "torchvision" in libraries:
        model = Normalised(_MainOutput(module), IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        side = getattr(module, "image_size", side)
    else:  # Nothing is known of it, so it gets the images at their own size.
        model = Normalised(_MainOutput(module), [0.0] * 3, [1.0] * 3)
        side = min(image_side, PHOTO_SIDE)
    side = asked_side or side
    home = next(module.parameters(), torch.zeros(())).device
    try:
        key, width = probe(model.to(home), Call((torch.zeros(2, 3, side, side),), {}), home)
    except (RuntimeError, AssertionError) as error:
        raise UserError(
            f"the teacher does not run on images of {side} px; set teacher_size ({error})"
        ) from error
    if "transformers" in libraries:
        transformers_models.require_steady(model, side, "the teacher")
    stored = min(side, image_side)
    return ImageTeacher(model, digest(key, side), side, stored, width, True, class_names_of(module))


class _MainOutput(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, images: Tensor) -> Tensor:
        return main_output(self.module(images))


def _load_timm(
    name: str, architecture: str | None, asked_side: int | None, wanted: int
) -> tuple[Normalised, int]:
    file = _weights_file(name)
    config: dict[str, Any] = {}
    if file:
        name, config = timm_models.architecture_of(file, architecture)
    most = timm_models.describe(name, "--teacher")["input_size"][-1]
    patch = int(found[1]) if (found := re.search(r"patch(\d+)", name)) else 1
    side = asked_side or _in_whole_patches(min(wanted, most), patch)

    def load(side: int) -> tuple[Normalised, int]:
        if file:
            model = timm_models.load_backbone_file(file, name, config, side)
        else:
            model = timm_models.create_backbone(name, side, "--teacher")
        model.feature_width(side, f"--teacher {name}")
        return model, side

    if not asked_side and side != most:
        # Some architectures, or their weights, fit their own size alone.
        with suppress(UserError if file else SizeError):
            return load(side)
        side = most
    return load(side)


def _weights_file(teacher: str) -> Path | None:
    path = Path(teacher).expanduser()
    if path.is_dir():
        path /= "model.safetensors"
    if path.suffix in (".pt", ".pth", ".bin", ".ckpt", ".pkl"):
        raise UserError(f"--teacher {path}: pickled weights are not read; save them as safetensors")
    if path.is_file():
        return path
    if path.suffix == ".safetensors":
        raise UserError(f"--teacher {path}: there is no such file")
    return None


def _transformers_side(config: dict[str, Any], wanted: int) -> int:
    config = config.get("vision_config") or config
    most, patch = config.get("image_size"), config.get("patch_size")
    side = min(wanted, most) if isinstance(most, int) else wanted
    return _in_whole_patches(side, patch if isinstance(patch, int) else 1)


def _in_whole_patches(side: int, patch: int) -> int:
    return patch * round(side / patch)
