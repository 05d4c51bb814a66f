import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tutelage import order_samples
from tutelage.curriculum.ordering import ORDERS

DIFFICULTY = [0.9, -0.2, 0.5, 0.1, 3.0, 0.1]
LABELS = [0, 0, 0, 1, 1, 1]
samples = st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 6)), min_size=1, max_size=80)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("ascending", [1, 3, 5, 2, 0, 4]),
        ("descending", [4, 0, 2, 3, 5, 1]),
        ("cba", [1, 3, 2, 5, 0, 4]),
        ("cbd", [0, 4, 2, 3, 1, 5]),
    ],
)
def test_worked_orders(order, expected):
    assert order_samples(DIFFICULTY, LABELS, order).tolist() == expected
    assert order_samples(DIFFICULTY, list("aaabbb"), order).tolist() == expected


@given(samples, st.sampled_from(list(ORDERS)))
def test_every_sample_appears_once(samples, order):
    difficulty, labels = zip(*samples, strict=True)
    assert sorted(order_samples(difficulty, labels, order)) == list(range(len(samples)))


@given(samples)
def test_ties_go_by_index(samples):
    difficulty, labels = map(np.array, zip(*samples, strict=True))
    for order, sign in (("ascending", 1), ("descending", -1)):
        expected = np.argsort(sign * difficulty, kind="stable")
        assert (order_samples(difficulty, labels, order) == expected).all()


@pytest.mark.parametrize("order", ["cba", "cbd", "balanced"])
def test_unequal_classes_are_spread_in_proportion(order):
    labels = np.repeat([0, 1, 2], [600, 300, 100])
    dealt = labels[order_samples(np.random.default_rng(0).random(1000), labels, order)]
    assert {tuple(np.bincount(batch)) for batch in dealt.reshape(-1, 50)} == {(30, 15, 5)}


def test_with_more_classes_than_a_batch_holds_no_class_repeats_before_all_had_a_turn():
    labels = np.arange(1000) % 200
    dealt = labels[order_samples(np.zeros(1000), labels, "cba")]
    assert all(len(set(turn)) == 200 for turn in dealt.reshape(-1, 200))


def test_balanced_ignores_difficulty_and_follows_the_seed():
    labels, rising = np.arange(40) % 4, np.arange(40)
    first = order_samples(rising, labels, "balanced", seed=1)
    assert (first == order_samples(-rising, labels, "balanced", seed=1)).all()
    assert (first != order_samples(rising, labels, "balanced", seed=2)).any()


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="choose from shuffled"):
        order_samples(DIFFICULTY, LABELS, "abc")
    with pytest.raises(ValueError, match="6 difficulties"):
        order_samples(DIFFICULTY, LABELS[:3], "cba")
