"""`teach`, on teachers and datasets as people write them."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset, default_collate

from tutelage import CurriculumSampler, LessonLoader, UserError, teach
from tutelage.losses import kd_loss

POINTS = torch.randn(300, 8, generator=torch.Generator().manual_seed(0))
NETWORK = nn.Linear(8, 3, bias=False).requires_grad_(False)
NETWORK.weight.copy_(4 * torch.eye(3, 8))
LOGITS = NETWORK(POINTS)
LABELS = LOGITS.argmax(1)
DATASET = TensorDataset(POINTS, LABELS)
HIDDEN = {"scale": 1.0}


class Wrapped(nn.Module):
    def __init__(self, after, limit=99):
        super().__init__()
        self.network, self.after, self.limit = NETWORK, after, limit

    def forward(self, points):
        return self.after(self.network(points.clamp(-self.limit, self.limit)))


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.network = NETWORK

    def forward(self, points, mask=None):
        return self.network(points if mask is None else points * mask)


class Jittered(Dataset):
    def __len__(self):
        return len(POINTS)

    def __getitem__(self, row):
        return POINTS[row] + 0.01 * torch.randn(8), LABELS[row]


def test_a_whole_number_setting_that_changes_one_row_is_noticed():
    points = POINTS.clone()
    points[150, 0] = 50
    rows = TensorDataset(points, LABELS)
    found = [teach(Wrapped(nn.Identity(), limit), rows).logits[150, 0] for limit in (99, 10)]
    assert found == [200, 40]


def test_a_change_that_no_key_can_see_is_noticed(monkeypatch):
    teacher = Wrapped(lambda logits: HIDDEN["scale"] * logits)
    for scale in (1.0, 1.01, 1.0):
        monkeypatch.setitem(HIDDEN, "scale", scale)
        torch.testing.assert_close(teach(teacher, DATASET).logits, scale * LOGITS)


def test_a_collator_that_changes_one_row_is_noticed():
    points = POINTS.clone()
    points[150, 0] = 50

    def first_logit(limit):
        def collate(items):
            return default_collate([(point.clamp(max=limit), label) for point, label in items])

        return teach(NETWORK, TensorDataset(points, LABELS), collate_fn=collate).logits[150, 0]

    assert [first_logit(99), first_logit(10)] == [200, 40]


@pytest.mark.parametrize(
    "after",
    [
        nn.Softmax(1),
        nn.LogSoftmax(1),
        lambda logits: {"loss": None, "logits": logits},
        lambda logits: {"scores": logits},
        lambda logits: (logits, "attention"),
        lambda logits: (logits.sum(), logits),
    ],
)
def test_any_form_of_answer_gives_the_teachers_probabilities(after):
    found = teach(Wrapped(after), DATASET).logits
    torch.testing.assert_close(found.softmax(1), LOGITS.softmax(1))


@pytest.mark.parametrize(
    "after", [lambda z: z[:, :1], lambda z: z[:, 0], lambda z: z[:, :1].sigmoid()]
)
def test_one_output_is_a_two_class_problem(after):
    lessons = teach(Wrapped(after), TensorDataset(POINTS, (POINTS[:, :1] > 0).float()))
    assert lessons.accuracy == 1
    torch.testing.assert_close(lessons.logits.softmax(1)[:, 1], LOGITS[:, 0].sigmoid())


def test_one_logit_has_the_loss_of_a_sigmoid():
    student, labels = LOGITS[:, :1], (POINTS[:, 1] > 0).long()
    expected = nn.functional.binary_cross_entropy_with_logits(student[:, 0], labels.float())
    assert kd_loss(student, LOGITS[:, :2], labels, alpha=1) == pytest.approx(expected.item())
    assert kd_loss(student, LOGITS[:, 1:2]) > 1


def test_a_subset_without_the_last_class_keeps_its_column_but_features_are_not_logits():
    subset = Subset(DATASET, (LABELS < 2).nonzero()[:, 0].tolist())
    assert torch.equal(teach(NETWORK, subset).logits, LOGITS[LABELS < 2])
    assert teach(NETWORK, DATASET, labels=LOGITS[:, :2].argmax(1)).logits.shape == (300, 2)


def test_whole_floats_are_class_numbers_and_other_labels_are_named():
    labels = LABELS.float().index_fill(0, torch.tensor(7), torch.nan)
    assert teach(NETWORK, TensorDataset(POINTS), labels=labels).labels[6:8].tolist() == [
        LABELS[6],
        -1,
    ]
    for wrong in (0.5, "cat"):
        with pytest.raises(UserError, match="label of sample 0 is"):
            teach(NETWORK, [(point, wrong) for point in POINTS])


def test_every_input_before_the_label_reaches_the_teacher():
    rows = TensorDataset(POINTS, torch.full((300, 8), 2), LABELS, torch.arange(300))
    assert torch.equal(teach(Masked(), rows).logits, 2 * LOGITS)
    with pytest.raises(UserError, match="2 inputs before its label, but the teacher takes 1"):
        teach(NETWORK, rows)


def test_rows_of_plain_lists_with_columns_to_spare_are_read():
    rows = [
        {"points": point.tolist(), "text": "a sentence", "id": 4, "label": int(label)}
        for point, label in DATASET
    ]
    assert torch.equal(teach(Masked(), rows).logits, LOGITS)


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (DataLoader(DATASET), "loader.dataset"),
        ([(Image.new("RGB", (4, 4)), 0)], "makes tensors of images"),
        ([{"points": [0.0] * 8, "label": 0}, {"points": [0.0] * 7, "label": 1}], "pads sequences"),
        ([{"text": "a sentence", "label": 0}], "none of the columns text"),
        (iter(DATASET), "have a length"),
    ],
)
def test_a_dataset_that_cannot_be_read_says_why(dataset, message):
    with pytest.raises(UserError, match=message):
        teach(Masked(), dataset)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_head_is_fitted_even_where_gradients_are_off(mode):
    with mode():
        assert teach(nn.Identity(), DATASET, head="fit").accuracy > 0.9


def test_random_augmentation_is_said():
    with pytest.warns(UserWarning, match="another input each time"):
        teach(NETWORK, Jittered())


@pytest.mark.parametrize("dataset", [DATASET, Jittered()], ids=["as taught", "augmented"])
def test_a_reordered_dataset_is_refused_until_the_lessons_follow(dataset):
    lessons, order = teach(NETWORK, DATASET), np.random.default_rng(0).permutation(300)
    sampler = CurriculumSampler(lessons.difficulty, lessons.labels, epochs=1)
    reordered = Subset(dataset, order.tolist())
    with pytest.raises(UserError, match="not in the order of the lessons"):
        LessonLoader(reordered, lessons, sampler, 50)
    for (_, labels), lesson in LessonLoader(reordered, lessons.select(order), sampler, 50):
        assert torch.equal(labels, lesson.labels)
