"""Each term of the objective, with numbers that can be worked on paper."""

from math import log
from types import SimpleNamespace

import pytest
import torch

from tutelage.recipe.recipe import Objective
from tutelage.training.objective import Targets
from tutelage.training.projection import ProjectedOutput

# The student says (3/4, 1/4) and the teacher (1/2, 1/2), of a sample labelled 0 that should be 1.
STUDENT = torch.tensor([[log(3), 0.0]])
DIVERGENCE = 0.5 * log(0.5 / 0.75) + 0.5 * log(0.5 / 0.25)


def loss(
    alpha=1, feature_weight=0, relabel=False, sizes=(9, 9), progress=0, smoothing=0, balance=0
):
    labels = torch.tensor([0, 1]).repeat_interleave(torch.tensor(sizes))
    lessons = SimpleNamespace(
        logits=torch.zeros(len(labels), 2),
        features=torch.tensor([[1.0, 3.0]]),
        suggested=torch.cat([torch.tensor([1]), labels[1:]]),
        tag_suspicion=None,
    )
    objective = Objective("kd", alpha, feature_weight, relabel, True, smoothing, balance)
    lesson = Targets(objective, labels, 2, lessons).lesson([0], 0, progress, temperature=1)
    return lesson.loss(ProjectedOutput(STUDENT, torch.zeros(1, 2))).item()


def test_alpha_blends_the_label_and_the_teacher():
    assert loss() == pytest.approx(-log(3 / 4))
    assert loss(alpha=0.25) == pytest.approx(-0.25 * log(3 / 4) + 0.75 * DIVERGENCE)


def test_relabelling_trains_on_the_suggested_label():
    assert loss(relabel=True) == pytest.approx(-log(1 / 4))


def test_a_rare_class_must_win_by_a_margin():
    # The median size is 24, so a class of 1 has a sixth of a quarter of it: 3 becomes 1/2.
    assert loss(sizes=(1, 47)) == pytest.approx(-log(0.5 / 1.5))


@pytest.mark.parametrize(("progress", "weight"), [(0, 2), (0.75, 0.5), (1, 0)])
def test_feature_matching_fades(progress, weight):
    expected = -log(3 / 4) + weight * (1**2 + 3**2) / 2
    assert loss(feature_weight=2, progress=progress) == pytest.approx(expected)


def test_smoothing_spreads_a_share_evenly_whatever_the_handicap():
    even = -(log(3 / 4) + log(1 / 4)) / 2
    assert loss(smoothing=0.2, sizes=(1, 47)) == pytest.approx(-0.8 * log(0.5 / 1.5) + 0.2 * even)


def test_balance_lowers_a_smaller_class_by_a_power_of_its_share():
    assert loss(balance=0.5, sizes=(4, 16)) == pytest.approx(-log(1.5 / 2.5))
