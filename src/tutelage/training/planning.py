"""The plan that a decided curriculum makes of some samples."""

import numpy as np

from tutelage.curriculum.arrays import strata_of
from tutelage.curriculum.plan import Plan
from tutelage.recipe.recipe import TeachingRecipe


def make_plan(
    teaching: TeachingRecipe,
    difficulty: np.ndarray,
    labels: np.ndarray,
    taught_labels: np.ndarray,
    epochs: int,
    seed: int,
) -> Plan:
    """A difficulty is NaN where there is none. `taught_labels` fill in the -1s of `labels`."""
    unscored, labels = np.isnan(difficulty), strata_of(labels)
    if teaching.preset == "auto" and (labels < 0).any():
        unscored |= labels >= 0  # Only unlabelled samples wait their turn.
    known = np.where(unscored, 0, difficulty)
    if teaching.curriculum.follows_student:
        # An untrained student finds nothing easier than the rest.
        known, unscored = np.random.default_rng(seed).random(len(known)), np.zeros_like(unscored)
    return Plan(known, taught_labels, teaching.curriculum, epochs, seed, unscored)
