import copy

import pytest
import torch
from samples import blobs
from torch import nn
from torch.utils.data import TensorDataset

from tutelage import UserError, teach
from tutelage.teacher.outputs import SPOT_CHECKS

FEATURES, LABELS = map(torch.from_numpy, blobs([40] * 3, spread=1))
DATASET = TensorDataset(FEATURES, LABELS)


class Counting(nn.Sequential):
    seen = 0

    def forward(self, inputs):
        self.seen += len(inputs)
        return super().forward(inputs)


def classifier(order=(0, 1, 2)):
    layer = nn.Linear(24, 3, bias=False)
    layer.weight.data = torch.stack([FEATURES[label == LABELS].mean(0) for label in order])
    return layer


def test_a_classifier_for_these_classes_is_used_as_it_is():
    torch.testing.assert_close(teach(classifier(), DATASET).logits, classifier()(FEATURES))


def test_classes_are_matched_by_name():
    names = {"classes": ["a", "b", "c"], "teacher_classes": ["c", "a", "b"]}
    lessons = teach(classifier((2, 0, 1)), DATASET, **names)
    torch.testing.assert_close(lessons.logits, classifier()(FEATURES))


@pytest.mark.parametrize("order", [(1, 2, 0), (1, 0, 2)])
def test_a_head_with_its_classes_in_another_order_is_refitted_or_refused(order):
    assert teach(classifier(order), DATASET).accuracy > 0.9
    with pytest.raises(UserError, match="another order"):
        teach(classifier(order), DATASET, head="keep")


def test_a_backbone_gets_a_head_and_comes_back_untouched():
    torch.manual_seed(0)
    teacher = nn.Sequential(nn.Linear(24, 32), nn.BatchNorm1d(32), nn.Dropout())
    before = copy.deepcopy(teacher.state_dict())
    lessons = teach(teacher, DATASET)
    assert lessons.accuracy > 0.9
    assert (lessons.logits.shape, lessons.features.shape) == ((120, 3), (120, 32))
    assert (lessons.difficulty.min(), lessons.difficulty.max()) == (0, 1)
    assert teacher.training
    assert all(torch.equal(before[key], value) for key, value in teacher.state_dict().items())


def test_outputs_are_cached_by_input_and_weights():
    teacher = Counting(nn.Linear(24, 8))
    teach(teacher, TensorDataset(FEATURES[10:], LABELS[10:]))
    teacher.seen = 0
    teach(teacher, TensorDataset(FEATURES.flip(0), LABELS.flip(0)))
    assert teacher.seen == 10 + 1 + SPOT_CHECKS
    teacher[0].bias.data += 1
    teach(teacher, DATASET)
    assert teacher.seen >= 130


def test_dict_items_and_missing_labels():
    lessons = teach(classifier(), [{"input": row} for row in FEATURES], scorer="confidence")
    assert lessons.accuracy is None
    assert (lessons.suggested == LABELS).float().mean() > 0.9


def test_a_teacher_near_chance_says_so():
    with pytest.warns(UserWarning, match="near chance"):
        assert teach(nn.Identity(), DATASET, labels=torch.arange(120) % 3).near_chance
