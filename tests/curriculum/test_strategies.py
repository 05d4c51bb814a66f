import math

import numpy as np
import pytest
import torch

from tutelage import EasyToHardCurriculumStrategy as EasyToHard
from tutelage import HardToEasyCurriculumStrategy as HardToEasy
from tutelage.losses import kd_loss

DIFFICULTIES = [0.1, 0.3, 0.5, 0.8, 0.95]


def included(strategy, step, count=5):
    strategy.update_progress(step)
    return [index for index in range(count) if strategy.should_include_sample(index)]


def temperatures(strategy, steps):
    found = []
    for step in steps:
        strategy.update_progress(step)
        found.append(strategy.compute_curriculum_temperature())
    return found


def test_temperature_falls_from_five_to_two_and_its_mirror_rises():
    steps = [0, 25, 50, 75, 100]
    assert temperatures(EasyToHard(), steps) == [5, 4.25, 3.5, 2.75, 2]
    assert temperatures(HardToEasy(), steps) == [2, 2.75, 3.5, 4.25, 5]


def test_progress_is_held_within_bounds():
    assert temperatures(EasyToHard(), [-5, 500]) == [5, 2]


def test_without_annealing_the_base_temperature_holds():
    assert temperatures(EasyToHard(anneal=False), [0, 50, 100]) == [3, 3, 3]


@pytest.mark.parametrize(
    "form", [list, np.float32, torch.tensor, lambda values: dict(enumerate(values))]
)
def test_a_sample_is_included_once_progress_reaches_its_difficulty(form):
    strategy = EasyToHard(sample_difficulties=form(DIFFICULTIES))
    counts = [len(included(strategy, step)) for step in (0, 25, 30, 50, 75, 99)]
    assert counts == [0, 1, 2, 3, 3, 5]


def test_hard_to_easy_mirrors_the_rule():
    strategy = HardToEasy(sample_difficulties=DIFFICULTIES)
    found = [included(strategy, step) for step in (0, 25, 50, 70, 99)]
    assert found == [[], [3, 4], [2, 3, 4], [1, 2, 3, 4], [0, 1, 2, 3, 4]]


def test_staged_pacing():
    strategy = EasyToHard(sample_difficulties=[0.3, 0.31, 0.7, 0.71, 1], pacing="staged")
    assert [len(included(strategy, step)) for step in (0, 29, 30, 69, 70)] == [1, 1, 3, 3, 5]


@pytest.mark.parametrize(("kind", "extreme"), [(EasyToHard, 1.0), (HardToEasy, 0.0)])
def test_the_last_step_includes_everything_and_unscored_samples_always_are(kind, extreme):
    strategy = kind(total_steps=10, sample_difficulties={0: extreme})
    assert [included(strategy, step, 2) for step in (0, 8, 9)] == [[1], [1], [0, 1]]


def test_difficulties_are_read_and_set_one_at_a_time():
    strategy = EasyToHard()
    strategy.set_sample_difficulty(torch.tensor(7), 0.25)
    assert strategy.get_sample_difficulty(7) == 0.25
    assert strategy.get_sample_difficulty(8) is None
    assert not strategy.should_include_sample(7)


@pytest.mark.parametrize("bad", [math.nan, -0.1, 1.5])
def test_a_bad_difficulty_is_named(bad):
    for difficulties in ([0.5, bad], {1: bad}):
        with pytest.raises(ValueError, match="sample 1"):
            EasyToHard(sample_difficulties=difficulties)


@pytest.mark.parametrize(
    "bad", [{"alpha": 2}, {"total_steps": 0}, {"min_temperature": 6}, {"base_temperature": 0}]
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValueError, match=r"alpha|total_steps|temperature"):
        EasyToHard(**bad)


def test_the_loss_uses_the_current_temperature_and_default_alpha():
    student, teacher = torch.randn(2, 4, 3, generator=torch.Generator().manual_seed(0))
    labels = torch.tensor([0, 1, 2, 0])
    strategy = EasyToHard()
    strategy.update_progress(25)
    expected = kd_loss(student, teacher, labels, temperature=4.25, alpha=0.3)
    assert strategy.compute_loss(student, teacher, labels) == expected
