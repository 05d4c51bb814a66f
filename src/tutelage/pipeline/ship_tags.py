"""A student with several labels a sample: its calibration, its thresholds and its answers."""

import numpy as np
import torch
from torch import Tensor

from tutelage.data.splits import Splits
from tutelage.export.model_file import ModelFile
from tutelage.models.student import Student
from tutelage.pipeline.guarding import see
from tutelage.pipeline.judge import GivenTags, Judged
from tutelage.pipeline.ship import validation_sample
from tutelage.pipeline.teach import Taught
from tutelage.samples.sample_set import SampleSet
from tutelage.tasks.tag_figures import best_thresholds
from tutelage.tasks.tag_noise import MISSING_SHARES, Evidence, Share

SPREADS = (0.2, 0.7)
"""One network gives all the logits, so a tag with few validation samples follows the others."""


@torch.no_grad()
def calibrate_tags(
    student: Student, side: int, samples: SampleSet, taught: Taught, device: torch.device
) -> list[float]:
    """Fit each tag's logit to the validation images, and return its threshold."""
    if not len(rows := validation_sample(taught.splits)):
        return [0.5] * len(samples.classes)
    features = see(student, samples.views[side], rows, device).features
    classifier, tags = student.cpu().classifier, torch.from_numpy(taught.splits.targets[rows])
    logits = classifier(features)
    model = Evidence.of(logits, tags, SPREADS).fit(_missing(logits, rows, samples, taught).best)
    classifier.weight.mul_(model.scale[:, None])
    classifier.bias.mul_(model.scale).add_(model.shift)
    logits = classifier(features)
    return best_thresholds(logits.sigmoid().numpy(), model.beliefs(logits, tags).numpy())


def _missing(logits: Tensor, rows: np.ndarray, samples: SampleSet, taught: Taught) -> Share:
    """The share of tags that some held-out rows lack. A given split may have had more care."""
    share = taught.lessons.missing_tags if taught.lessons else 0.0
    if not share or (samples.given_splits[rows] == "train").all():
        return Share(share, share, share)
    evidence = Evidence.of(logits, torch.from_numpy(taught.splits.targets[rows]), SPREADS)
    return evidence.missing_share([it for it in MISSING_SHARES if it <= share + 0.05], 0)


def judge_tags(model: ModelFile, samples: SampleSet, taught: Taught) -> Judged:
    splits: Splits = taught.splits
    logits = model.logits(samples.views[model.side], splits.held_out)
    missing = _missing(torch.from_numpy(logits), splits.held_out, samples, taught).proven
    chances, truth = model.task.chances(logits), GivenTags(splits.targets[splits.held_out], missing)
    return Judged(model.task.answers(chances), model.task.confidence(chances), truth, logits=logits)
