from itertools import islice

import pytest
import torch
from integrations.scenarios import counting_lessons, tiny_pool_sampler

from tutelage import UserError
from tutelage.integrations.loader import LessonLoader
from tutelage.losses import dkd_loss, kd_loss

LESSONS = counting_lessons(50)


def make(**options):
    parts = {"dataset": range(50), "lessons": LESSONS, "sampler": tiny_pool_sampler()}
    return LessonLoader(**parts | {"batch_size": 10} | options)


def test_a_lesson_is_about_its_batch():
    words = [f"word {index}" for index in range(50)]
    for batch, lesson in make(dataset=words, collate_fn=tuple):
        ids = [int(word.split()[1]) for word in batch]
        assert lesson.ids.tolist() == lesson.teacher_logits[:, 0].tolist() == ids
        assert lesson.labels.tolist() == [index % 2 for index in ids]


def test_the_loss_uses_the_temperature_and_progress_of_its_batch():
    student = torch.linspace(-2, 2, 20).view(10, 2)
    ids, lesson = list(make(alpha=0.6))[4]
    assert lesson.loss(student) == kd_loss(student, LESSONS.logits[ids], ids % 2, 4.52, 0.6)
    ids, lesson = list(make(loss="dkd"))[1]
    expected = dkd_loss(student, LESSONS.logits[ids], ids % 2, 4.88, warm_up=0.48)
    assert lesson.loss(student).item() == pytest.approx(expected.item())


def test_without_set_epoch_the_temperature_still_falls():
    loader = make(batch_size=50)
    heat = [lesson.temperature for _ in range(6) for _, lesson in loader]
    assert heat == pytest.approx([5, 4.4, 3.8, 3.2, 2.6, 2])


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_the_state_leaves_out_what_workers_prefetched():
    sampler = tiny_pool_sampler()
    loader = make(sampler=sampler, num_workers=2)
    sampler.set_epoch(3)
    list(islice(loader, 2))
    assert sampler.state_dict()["drawn"] == 50
    assert loader.state_dict() == {"size": 50, "epoch": 3, "drawn": 20}
    sampler.set_epoch(4)
    assert loader.state_dict() == {"size": 50, "epoch": 4, "drawn": 0}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"lessons": counting_lessons(40)}, "lessons are for 40 samples, but the dataset has 50"),
        ({"dataset": range(40)}, "CurriculumSampler of all 40 samples"),
        ({"sampler": range(50)}, "must be a CurriculumSampler"),
        ({"shuffle": True}, "no shuffle"),
        ({"batch_size": None}, "give batch_size"),
        ({"loss": "mse"}, "loss cannot be 'mse'"),
        ({"alpha": 2}, "alpha cannot be 2"),
        ({"sampler": None}, "give either epochs"),
        ({"epochs": 3}, "give either epochs"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        make(**mistake)
