"""What a teacher says about each sample."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from tutelage.files import replacing

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Lessons:
    """Row i of every tensor is about sample i."""

    logits: Tensor
    """(N, classes). Out of fold: from a head that never saw this sample's label."""
    features: Tensor
    """(N, width), standardised, in float16."""
    labels: Tensor
    """(N,) as given, and -1 where there is none."""
    difficulty: Tensor
    """(N,) ranks, from 0 for the easiest to 1 for the hardest."""
    rarity: Tensor
    """(N,) mean cosine distance to the nearest neighbours."""
    suspicion: Tensor
    """(N,) the estimated chance that the label is wrong."""
    suspect: Tensor
    """(N,) whether the label is worth a second look."""
    suggested: Tensor
    """(N,) the likeliest true label."""
    accuracy: float | None
    """How often the held-out logits agree with the labels; None if there are no labels."""
    noise: float
    """The estimated share of labels that are wrong."""

    def __len__(self) -> int:
        return len(self.logits)

    def select(self, rows: Any) -> "Lessons":
        """The lessons for some rows. A slice copies nothing."""
        return replace(self, **{name: tensor[rows] for name, tensor in self._tensors().items()})

    def save(self, path: str | Path) -> None:
        facts = {"format": FORMAT, "accuracy": self.accuracy, "noise": self.noise}
        tensors = {name: tensor.contiguous() for name, tensor in self._tensors().items()}
        with replacing(Path(path)) as scratch:
            save_file(tensors, scratch, {"lessons": json.dumps(facts)})

    @classmethod
    def load(cls, path: str | Path) -> "Lessons":
        """Map a saved file into memory."""
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["lessons"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return cls(**tensors, accuracy=facts["accuracy"], noise=facts["noise"])

    def _tensors(self) -> dict[str, Tensor]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if torch.is_tensor(value)}
