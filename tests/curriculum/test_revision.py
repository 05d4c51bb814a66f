import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tutelage.curriculum.plan import Plan
from tutelage.curriculum.presets import Curriculum
from tutelage.curriculum.revision import draw_for_revision


@given(st.lists(st.floats(0, 1), min_size=1, max_size=200), st.integers(0, 99))
def test_each_sample_comes_within_one_of_its_share(gaps, seed):
    weights = np.array(gaps) + 0.15
    ids = draw_for_revision(np.array(gaps), np.random.default_rng(seed))
    counts = np.bincount(ids, minlength=len(gaps))
    assert len(ids) == len(gaps)
    assert abs(counts - len(gaps) * weights / weights.sum()).max() < 1 + 1e-9


def test_equal_gaps_give_every_sample_once():
    assert sorted(draw_for_revision(np.ones(1000), np.random.default_rng(0))) == list(range(1000))


def test_revision_waits_for_a_full_pool():
    curriculum = Curriculum("cba", "linear", pool_full_at=0.5)
    plan, gaps = Plan(np.linspace(0, 1, 100), None, curriculum, 2), np.arange(100) == 7
    assert np.array_equal(plan.epoch(0, gaps), plan.epoch(0))
    assert (plan.epoch(1, gaps) == 7).sum() in (7, 8)
