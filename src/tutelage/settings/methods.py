"""The names of the methods that need PyTorch, each with the place of its code.

Settings and --help read the names alone, and the code is imported on first use.
"""

import math
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

from tutelage.curriculum.arrays import look_up

EFFORT_NAMES = ("low", "medium", "high")
LOSSES = {
    "kd": "training.objective:kd",
    "dkd": "training.objective:dkd",
    "dist": "training.objective:dist",
    "standardised": "training.objective:standardised",
    "labels": "training.objective:labels_alone",
}
LESSON_SCORERS = {
    "loss": "teacher.difficulty:by_loss",
    "confidence": "teacher.difficulty:by_confidence",
    "rarity": "teacher.difficulty:by_rarity",
}
IMAGE_SCORERS = {
    "column": "pipeline.scorers:FROM_COLUMN",
    "random": "pipeline.scorers:AT_RANDOM",
    "karakose": "papers.karakose:BOTH_TERMS",
    "label-loss": "papers.karakose:LABEL_TERM",
    "sample-loss": "papers.karakose:SAMPLE_TERM",
}
AUGMENTATIONS = {
    "none": "images.augment:mirror",
    "nudge": "images.augment:nudge",
    "shift": "images.augment:shift",
    "crop": "images.augment:crop",
    "relight": "images.augment:relight",
    "camera": "images.augment:usual",
    "drop": "text.feed:drop_tokens",
}
DISTORTIONS = ("crop", "relight", "camera")
"""The augmentations whose images are, on average, unlike those that the student will meet."""


class OptimizerKind(NamedTuple):
    rate_from_scratch: float
    decays: bool
    """Whether the rate warms up and falls, and the weights decay."""
    muon_rate_multiple: float = 0
    """Muon's rate for the hidden convolutions, as a multiple of AdamW's. 0 leaves them to AdamW."""
    muon_weight_decay: float = 0
    """Behind batch norm, it keeps new weights small enough for their steps to count."""
    largest_for_muon: float = math.inf
    """A layer with more weights would take too long to orthogonalise."""


OPTIMIZERS = {
    "muon": OptimizerKind(0.01, decays=True, muon_rate_multiple=3, muon_weight_decay=0.08),
    "muon-fine": OptimizerKind(0.001, decays=True, muon_rate_multiple=12.5, largest_for_muon=1e6),
    "adamw": OptimizerKind(0.008, decays=True),
    "adam": OptimizerKind(0.001, decays=False),
}


def load_method(table: Mapping[str, str], name: str, what: str) -> Any:
    return resolve_name(f"tutelage.{look_up(table, name, what)}")
