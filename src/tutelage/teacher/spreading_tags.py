"""Lessons for several labels a sample, from how well the tags' names fit a few samples."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tutelage.curriculum.arrays import strata_of
from tutelage.data.splits import Splits
from tutelage.teacher.fit_tags import fit_tag_lessons
from tutelage.teacher.lessons import Lessons
from tutelage.teacher.spreading import Named


def spread_tags(raw: Any, splits: Splits, named: Named, device: torch.device) -> Lessons:
    """The user's tags are final."""
    given, tags = torch.from_numpy(splits.targets), splits.targets.copy()
    tags[named.rows.numpy()] = tags_by_fits(named.fits).numpy()
    both = replace(splits, labels=strata_of(tags), tags=tags)
    trusted = np.flatnonzero(both.labels >= 0).tolist()
    lessons = fit_tag_lessons(raw, both, tags.shape[1], device, trusted=trusted)
    # What was measured is agreement between two models, which says nothing of accuracy.
    return replace(
        lessons,
        labels=given,
        accuracy=None,
        mean_average_precision=None,
        near_chance=False,
        noise=0.0,
        noise_interval=None,
        missing_tags=0.0,
        relabelling_pays=False,
    )


def tags_by_fits(fits: Tensor) -> Tensor:
    """A name must fit better than nonsense, and lie above the best split of its fits (Otsu)."""
    if len(fits) < 2:
        return fits > 0
    ranked = fits.sort(0)[0]
    sizes = torch.arange(1, len(fits))[:, None]
    between = (ranked - ranked.mean(0)).cumsum(0)[:-1].square() / (sizes * (len(fits) - sizes))
    return fits > ranked.gather(0, between.argmax(0, True)).clamp(min=0)
