import numpy as np
import pytest
import torch
from samples import blobs, lessons_for

from tutelage.teacher import fit, self_training
from tutelage.teacher.coverage import worth_labelling


def first_labels(truth, kept):
    """The first of each class keep their labels."""
    firsts = np.unique(truth, return_index=True)[1]
    return np.where(np.arange(len(truth)) - firsts[truth] < kept, truth, -1)


def stop_self_training(monkeypatch):
    monkeypatch.setattr(fit, "with_self_training", lambda logits, *_: (logits, False))


def accuracy_with_two_labels_a_class(sizes, spread):
    features, truth = blobs(sizes, spread, width=96)
    return (lessons_for(features, first_labels(truth, 2)).suggested.numpy() == truth).mean()


def test_unlabelled_samples_help_even_where_classes_are_unequal(monkeypatch):
    helped = accuracy_with_two_labels_a_class([600, 200, 100, 60], spread=2)
    stop_self_training(monkeypatch)
    assert helped > accuracy_with_two_labels_a_class([600, 200, 100, 60], spread=2) + 0.05


@pytest.mark.parametrize(("sizes", "spread"), [([150] * 8, 2.3), ([60] * 8, 2.2)])
def test_equal_classes_have_fewer_mistakes_for_being_taken_for_equal(monkeypatch, sizes, spread):
    mistakes = 1 - accuracy_with_two_labels_a_class(sizes, spread)
    monkeypatch.setattr(self_training, "_seem_equal", lambda *_: False)
    assert mistakes < 2 / 3 * (1 - accuracy_with_two_labels_a_class(sizes, spread))


@pytest.mark.parametrize("sizes", [[800, 200, 100, 60], [150] * 7 + [8]])
def test_unequal_classes_are_never_taken_for_equal(monkeypatch, sizes):
    monkeypatch.setattr(self_training, "_even_head", lambda *_: pytest.fail("taken for equal"))
    assert accuracy_with_two_labels_a_class(sizes, 1.5) > 0.97


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("unlabelled", [[300, 6], [200, 200, 6], [300, 100, 30, 6]])
def test_a_rare_class_is_neither_inflated_nor_lost(monkeypatch, unlabelled, seed):
    features, truth = blobs([size + 5 for size in unlabelled], 1.8, seed)
    labels = first_labels(truth, 5)
    helped = lessons_for(features, labels).suggested.numpy()[labels < 0]
    stop_self_training(monkeypatch)
    plain = lessons_for(features, labels).suggested.numpy()[labels < 0]
    truth, rare = truth[labels < 0], truth[-1]
    assert (helped == truth).mean() >= (plain == truth).mean()
    assert (helped == rare).sum() <= max(6, (plain == rare).sum())
    assert (helped[truth == rare] == rare).sum() >= 3


@pytest.mark.parametrize(
    ("spread", "kept", "is_scattered"), [(1.5, 5, False), (8, 5, True), (8, 30, False)]
)
def test_classes_are_scattered_only_if_few_labels_sought_clusters_in_vain(
    spread, kept, is_scattered
):
    features, truth = blobs([150] * 8, spread, width=96)
    assert lessons_for(features, first_labels(truth, kept)).scattered is is_scattered


@pytest.mark.parametrize(
    ("kept", "split", "doubted"),
    [(5, "val", (0, 0.05)), (5, "test", (0, 0.05)), (50, "val", (0.7, 1)), (50, "test", (0.9, 1))],
)
def test_a_head_from_few_labels_takes_its_steady_mistakes_for_its_own(kept, doubted, split):
    features, looks = blobs([100] * 4, spread=1.5)
    places = np.arange(len(looks)) % 100
    is_held_out, misleads = places >= 50, places >= 85
    labels = np.where(is_held_out, (looks + misleads) % 4, first_labels(looks, kept))
    lessons = lessons_for(features, labels, np.where(is_held_out, split, "train"))
    assert doubted[0] <= lessons.suspect[misleads].float().mean() <= doubted[1]


def test_the_first_to_label_come_from_the_largest_clusters_that_have_no_label():
    features, truth = blobs([300, 100, 30, 400], spread=0.3)
    rows = np.arange(len(truth))
    chosen = worth_labelling(torch.tensor(features), rows[:-1], rows[-1:], 3)
    assert truth[chosen].tolist() == [0, 1, 2]
