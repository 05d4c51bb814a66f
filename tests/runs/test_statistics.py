import numpy as np
import pytest
from scipy.stats import ttest_rel

from tutelage.runs.statistics import accuracy_interval, paired_difference

REFERENCE = np.array([0.70, 0.72, 0.71, 0.69])
ARM = np.array([0.712, 0.729, 0.721, 0.703])


def test_the_interval_is_the_paired_one_widened_for_the_arms():
    found = paired_difference(ARM, REFERENCE, comparisons=5, held_out=10_000)
    assert found["interval"] == pytest.approx(ttest_rel(ARM, REFERENCE).confidence_interval(0.99))
    assert found["verdict"] == "better"
    assert paired_difference(REFERENCE, ARM, 5, 10_000)["verdict"] == "worse"


def test_one_seed_gives_no_verdict():
    found = paired_difference([0.9], [0.1], 1, 100)
    assert (found["verdict"], found["interval"]) == ("no verdict", None)


def test_two_seeds_that_agree_by_one_image_settle_nothing():
    assert paired_difference([0.71, 0.81], [0.7, 0.8], 1, 100)["verdict"] == "not distinguishable"


def test_a_gap_of_half_the_spread_takes_34_seeds():
    # The textbook size of a paired t test at 5%, with 80% power, for d = 0.5.
    assert paired_difference([-0.005, 0.005, 0.015], [0, 0, 0], 1, 10_000)["seeds_needed"] == 34
    assert paired_difference([-0.01, 0.01], [0, 0], 1, 10_000)["seeds_needed"] is None


@pytest.mark.parametrize(("seeds", "arms", "images"), [(2, 2, 50), (3, 6, 10_000), (10, 3, 500)])
def test_identical_arms_are_called_different_at_most_one_time_in_twenty(seeds, arms, images):
    rng, trials, alarms = np.random.default_rng(0), 800, 0
    for _ in range(trials):
        skill = rng.normal(0.8, 0.01, seeds) + rng.normal(0, 0.005, (arms, seeds))
        reference, *others = rng.binomial(images, skill) / images
        found = [paired_difference(arm, reference, arms - 1, images)["verdict"] for arm in others]
        alarms += any(verdict != "not distinguishable" for verdict in found)
    assert alarms / trials <= 0.06


def test_wilson_interval():
    assert accuracy_interval(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
