"""What a teacher says about each sample."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tutelage._runtime.tensor_file import read_tensors, write_tensors
from tutelage.errors import UserError

FORMAT = 5
"""Earlier formats lack only fields that have a default."""


@dataclass(frozen=True, eq=False)
class Lessons:
    """Row i of every tensor is about sample i.

    With several labels a sample, `labels` and `suggested` are (N, tags) of 0 and 1.
    """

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
    """(N,) the label to use: another for a suspect or unlabelled sample, else the given one."""
    accuracy: float | None
    """How often the held-out logits agree with the labels; None if there are no labels."""
    noise: float
    """The estimated share of labels that are wrong."""
    near_chance: bool
    """Whether the teacher does no better than guessing, and so should not be taught from."""
    mean_recall: float | None = None
    """As `accuracy`, with every class counting the same."""
    noise_interval: tuple[float, float] | None = None
    """The least and the most that `noise` may plausibly be."""
    relabelling_pays: bool = False
    """Whether the suggested labels are expected to be clearly better than the given ones."""
    unchecked: int = 0
    """How many training labels the teacher could not judge."""
    unseen_accuracy: float | None = None
    """Only if it is far below `accuracy`: the teacher's accuracy outside the training samples."""
    identities: Tensor | None = None
    """(N, 2) a digest of each item's input, and the item's own label, to notice a reordering."""
    reads: tuple[str, ...] = ()
    """What the heads read beside `features`, in words."""
    tag_suspicion: Tensor | None = None
    """(N, tags) the chance that each mark is wrong: that a tag is missing, or wrongly given."""
    mean_average_precision: float | None = None
    """Of the held-out logits, by the given tags."""
    missing_tags: float = 0.0
    """The estimated share of the true tags that were not given."""
    scattered: bool = False
    """Whether labels are scarce and the classes form no clusters, from which a head could learn."""

    def __len__(self) -> int:
        return len(self.logits)

    def select(self, rows: Any) -> "Lessons":
        """The lessons for some rows. A slice copies nothing."""
        return replace(self, **{name: tensor[rows] for name, tensor in self._tensors().items()})

    def save(self, path: str | Path) -> None:
        tensors = self._tensors()
        facts = {name: value for name, value in vars(self).items() if name not in tensors}
        write_tensors(Path(path), tensors, {"format": FORMAT, "facts": facts})

    @classmethod
    def load(cls, path: str | Path) -> "Lessons":
        """Map a saved file into memory."""
        tensors, header = read_tensors(Path(path))
        if not isinstance(header, dict) or "facts" not in header or header["format"] > FORMAT:
            raise UserError(f"{path} does not hold lessons that this Tutelage can read")
        facts: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in header["facts"].items()}
        return cls(**facts | tensors)

    def _tensors(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if torch.is_tensor(value)}
