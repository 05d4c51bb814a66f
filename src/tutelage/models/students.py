"""Small networks, and any timm model by name."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tutelage._runtime.devices import seeded
from tutelage._runtime.tensor_file import read_tensors
from tutelage.models.normalised import Normalised
from tutelage.models.student import Student
from tutelage.models.text_students import stored_text_student
from tutelage.models.timm_models import create_backbone
from tutelage.recipe.students import MOBILES, Mobile


def _vanilla() -> Normalised:
    layers = nn.Sequential(
        nn.Conv2d(3, 32, 3), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(32, 64, 3), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(64, 64, 3), nn.ReLU(),
        nn.Flatten(), nn.LazyLinear(64), nn.ReLU(),
    )  # fmt: skip
    return Normalised(layers, [0.5] * 3, [0.25] * 3)


def _passing_through(layer: nn.Conv2d) -> nn.Conv2d:
    """Its first filters start as copies of the input, with the norm of the random ones."""
    nn.init.dirac_(layer.weight.data[: layer.in_channels]).mul_(3**-0.5)
    return layer


def _convolutions(*stages: tuple[int, bool]) -> Normalised:
    """A patch layer, then one 3x3 convolution for each (channels, whether to pool)."""
    layers: list[nn.Module] = [nn.Conv2d(3, 24, 2, stride=2), nn.ReLU()]
    width = 24
    for channels, pools in stages:
        layers.append(_passing_through(nn.Conv2d(width, channels, 3, padding=1, bias=False)))
        layers += [nn.MaxPool2d(2)] * pools + [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        width = channels
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return Normalised(nn.Sequential(*layers), [0.5] * 3, [0.25] * 3)


UNTRAINED: dict[str, Callable[[], Normalised]] = {
    "vanilla": _vanilla,
    "tiny": lambda: _convolutions((48, True), (64, False), (96, True), (96, False)),
    "small": lambda: _convolutions((64, True), (96, False), (96, False), (192, True), (256, False)),
}
WHITENED = ("tiny", "small")


def _mobile(kind: Mobile, side: int, pretrained: bool) -> Normalised:
    """Without its head's hidden layer, which holds up to half of its weights."""
    body = create_backbone(kind.backbone, side, "--student", pretrained)
    body.network.conv_head = body.network.norm_head = body.network.act2 = nn.Identity()
    body.least_side = kind.inner_side
    return body


def create_student(name: str, classes: int, side: int, pretrained: bool = True) -> Student:
    if name in UNTRAINED:
        body = UNTRAINED[name]()
    elif name in MOBILES:
        body = _mobile(MOBILES[name], side, pretrained)
    else:
        body = create_backbone(name, side, "--student", pretrained)
    return Student(body, body.feature_width(side, f"--student {name}"), classes)


@torch.no_grad()
def whiten_patches(student: Student, images: Tensor) -> None:
    """Start the patch layer at plus and minus the whitened principal components of the patches.

    The idea is from Page's and Jordan's fast CIFAR-10 training.
    """
    layer = next(student.body.network.children())
    assert isinstance(layer, nn.Conv2d) and layer.bias is not None
    normalised = (images - student.body.mean) / student.body.std
    patches = F.unfold(normalised, 2, stride=2).transpose(0, 1).flatten(1).double()
    variances, directions = torch.linalg.eigh(patches.cov())
    filters = directions.T / (variances[:, None] + 5e-4).sqrt()
    filters = torch.cat([filters, -filters])
    layer.weight.copy_(filters.view_as(layer.weight))
    layer.bias.copy_(-filters @ patches.mean(1))


def read_student(file: Path) -> Student:
    weights, facts = read_tensors(file)
    with seeded(0):
        student = (
            stored_text_student(weights, facts)
            if "tokenizer" in facts
            else create_student(facts["student"], len(facts["classes"]), facts["image_size"], False)
        )
    student.load_state_dict(weights)
    return student.eval()
