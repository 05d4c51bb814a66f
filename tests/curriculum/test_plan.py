import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tutelage.curriculum.pacing import PACINGS
from tutelage.curriculum.plan import Plan
from tutelage.curriculum.presets import CURRICULA, Curriculum


@st.composite
def plans(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    size = draw(st.integers(1, 300))
    curriculum = draw(st.sampled_from(list(CURRICULA.values()))).adjusted(
        pacing=draw(st.sampled_from([None, *PACINGS])), pool_start=draw(st.sampled_from([0, 0.3]))
    )
    labels = rng.geometric(0.4, size)
    return Plan(rng.random(size).round(1), labels, curriculum, draw(st.integers(1, 5)), size)


@given(plans())
def test_epochs_are_full_hold_every_class_and_repeat_for_a_seed(plan):
    twin = plan.with_difficulty(plan.difficulty)
    for epoch in reversed(range(plan.epochs + 1)):
        ids = plan.epoch(epoch)
        assert len(ids) == plan.size
        assert set(plan.groups[ids]) == set(plan.groups)
        assert (ids == twin.epoch(epoch)).all()


@given(plans())
def test_the_pool_only_grows_and_ends_full(plan):
    sizes = [plan.pool_size(position) for position in range(plan.total)]
    assert sizes == sorted(sizes)
    assert sizes[0] >= len(set(plan.groups))
    assert sizes[-1] == plan.size


@pytest.mark.parametrize(("name", "flip"), [("easy-to-hard", False), ("hard-to-easy", True)])
def test_no_sample_is_drawn_before_progress_reaches_it(name, flip):
    difficulty = np.random.default_rng(0).permutation(1000) / 1000
    plan = Plan(difficulty, None, CURRICULA[name], epochs=5)
    drawn = difficulty[np.concatenate([plan.epoch(epoch) for epoch in range(5)])]
    depth = 0.999 - drawn if flip else drawn
    assert (depth < np.maximum(0.1, np.arange(5000) / 5000))[:-50].all()
    assert sorted(plan.epoch(4)) == list(range(1000))


def test_a_pool_takes_the_same_share_of_each_class_and_cycles_evenly():
    labels = np.repeat([0, 1], [800, 200])
    curriculum = Curriculum("cba", "step", pool_start=0.25)
    ids = Plan(np.linspace(0, 1, 1000), labels, curriculum, epochs=10).epoch(0)
    assert set(ids) == {*range(200), *range(800, 850)}
    assert set(np.unique(ids, return_counts=True)[1]) == {4}


def test_unscored_samples_are_in_the_first_pool():
    unscored = np.arange(100) >= 95
    plan = Plan(np.linspace(0, 1, 100), None, CURRICULA["easy-to-hard"], 20, unscored=unscored)
    assert set(plan.epoch(0)) == {*range(5), *range(95, 100)}


def test_only_shuffled_changes_between_epochs():
    for name in ("shuffled", "balanced", "ascending", "descending", "cba", "cbd"):
        plan = Plan(np.linspace(0, 1, 50), np.arange(50) % 5, CURRICULA[name], epochs=2)
        assert (plan.epoch(0) != plan.epoch(1)).any() == (name == "shuffled")


def test_random_pacing_has_the_same_pool_sizes_but_other_members():
    real, control = (
        Plan(np.linspace(0, 1, 500), None, CURRICULA[name], epochs=10)
        for name in ("easy-to-hard", "random-pacing")
    )
    assert len(set(real.epoch(2))) == len(set(control.epoch(2)))
    assert real.epoch(2).max() < 150 < 450 < control.epoch(2).max()


def test_progress_moves_a_hundred_times_a_run():
    plan = Plan(np.zeros(333), None, CURRICULA["easy-to-hard"], epochs=3)
    assert len({plan.temperature(position) for position in range(999)}) == 100
    assert [plan.temperature(position) for position in (0, 500, 999)] == [5, 3.5, 2]


@pytest.mark.parametrize(
    ("pacing", "grown"),
    [
        ("linear", 0.25),
        ("quadratic", 0.0625),
        ("root", 0.5),
        ("exponential", (math.exp(2.5) - 1) / (math.exp(10) - 1)),
        ("log", 0.861389),
        ("step", 0),
    ],
)
def test_pacing_functions(pacing, grown):
    share = Curriculum("cba", pacing, pool_start=0.2, pool_full_at=0.4).share
    assert [share(0), share(0.1), share(0.4)] == pytest.approx([0.2, 0.2 + 0.8 * grown, 1])
