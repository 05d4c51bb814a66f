import numpy as np
import pytest
import torch
from samples import blobs, lessons_for

from tutelage.teacher import fit, self_training
from tutelage.teacher.coverage import worth_labelling


def accuracy_with_two_labels_a_class(sizes, spread):
    features, truth = blobs(sizes, spread, width=96)
    firsts = np.unique(truth, return_index=True)[1]
    labels = np.where(np.isin(np.arange(len(truth)), [firsts, firsts + 1]), truth, -1)
    return (lessons_for(features, labels).suggested.numpy() == truth).mean()


def test_unlabelled_samples_help_even_where_classes_are_unequal(monkeypatch):
    helped = accuracy_with_two_labels_a_class([600, 200, 100, 60], spread=2)
    monkeypatch.setattr(fit, "with_self_training", lambda logits, *_: logits)
    assert helped > accuracy_with_two_labels_a_class([600, 200, 100, 60], spread=2) + 0.05


@pytest.mark.parametrize(
    ("sizes", "spread", "gain_for_the_other_way"),
    [([150] * 8, 2.3, 1), ([800, 200, 100, 60], 1.5, -1)],
)
def test_classes_are_taken_for_equal_only_where_they_are(
    monkeypatch, sizes, spread, gain_for_the_other_way
):
    chosen = accuracy_with_two_labels_a_class(sizes, spread)
    monkeypatch.setattr(self_training, "LEAST_GAIN", gain_for_the_other_way)
    assert chosen > accuracy_with_two_labels_a_class(sizes, spread) + 0.02


def test_the_first_to_label_come_from_the_largest_clusters_that_have_no_label():
    features, truth = blobs([300, 100, 30, 400], spread=0.3)
    rows = np.arange(len(truth))
    chosen = worth_labelling(torch.tensor(features), rows[:-1], rows[-1:], 3)
    assert truth[chosen].tolist() == [0, 1, 2]
