from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import study_of

from tutelage import CurriculumSampler
from tutelage._runtime.ranks import World, pick_device
from tutelage.commands.student_training import train_student
from tutelage.models.students import create_student
from tutelage.training import loop
from tutelage.training.objective import Objective
from tutelage.training.optimizers import Muon

CPU = World(torch.device("cpu"))


@pytest.fixture
def course_for(colours, quick):
    return lambda **options: study_of(colours, **quick | options)[1]


@pytest.fixture
def steps(monkeypatch):
    """The ids and temperature of each step that reaches the loss. Set `stop_at` for a Ctrl-C."""

    class Steps(list):
        stop_at = None

    seen, forward = Steps(), Objective.forward

    def watched(self, inputs, ids, temperature, progress):
        if len(seen) == seen.stop_at:
            seen.stop_at = None
            raise KeyboardInterrupt
        seen.append((ids.tolist(), temperature))
        return forward(self, inputs, ids, temperature, progress)

    monkeypatch.setattr(Objective, "forward", watched)
    return seen


def train(course, file, world=CPU):
    student, record = train_student(course, file, world, lambda row: None)
    return student.state_dict(), [row | {"seconds": 0} for row in record.history]


@pytest.mark.parametrize(
    "options",
    [
        {"augment": "shift"},
        {"curriculum": "self-paced", "optimizer": "adamw", "loss": "dkd"},
        {"curriculum": "cbd", "student": "vanilla", "optimizer": "adam", "loss": "dist"},
    ],
)
def test_a_resumed_run_ends_with_the_same_weights(
    course_for, steps, tmp_path, monkeypatch, options
):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    course = course_for(**options)
    weights, history = train(course, tmp_path / "unbroken")
    steps.stop_at = 18 + 8
    with pytest.raises(KeyboardInterrupt):
        train(course, tmp_path / "broken")
    resumed_weights, resumed_history = train(course, tmp_path / "broken")
    assert steps[18:] == steps[:18]
    assert resumed_history == history
    assert all(torch.equal(value, resumed_weights[key]) for key, value in weights.items())


def test_the_trainer_follows_the_samplers_plan(course_for, steps, tmp_path):
    course = course_for(curriculum="easy-to-hard", seed=5)
    train(course, tmp_path / "checkpoint")
    sampler = CurriculumSampler(course.difficulty, course.groups, "easy-to-hard", epochs=3, seed=5)
    for epoch in range(3):
        sampler.set_epoch(epoch)
        assert [i for ids, _ in steps[6 * epoch : 6 * epoch + 6] for i in ids] == list(sampler)
    assert [steps[0][1], steps[6][1]] == [5, pytest.approx(5 - 3 * 0.33)]


def test_revision_draws_a_wrongly_answered_image_most(course_for, steps, tmp_path):
    course = course_for(loss="labels", feature_weight=0, epochs=4)
    labels = course.labels.copy()
    labels[course.rows[5]] = 2
    train(replace(course, labels=labels), tmp_path / "checkpoint")
    first, last = (np.concatenate([ids for ids, _ in part]) for part in (steps[:6], steps[-6:]))
    assert sorted(first) == list(range(81))
    assert np.bincount(last).argmax() == 5


def test_a_pretrained_students_first_blocks_stay_as_they_were():
    student = create_student("test_resnet", 3, 32, pretrained=False).train()
    before = {key: value.clone() for key, value in student.state_dict().items()}
    student(torch.rand(4, 3, 32, 32)).sum().backward()
    torch.optim.SGD(student.parameters(), lr=1).step()
    moved = {key for key, value in student.state_dict().items() if not value.equal(before[key])}
    assert not [key for key in moved if key.startswith(("body.network.conv1", "body.network.bn1"))]
    assert "body.network.layer4.0.bn1.running_mean" in moved


def test_muon_steps_along_the_orthogonalised_gradient():
    weight = torch.nn.Parameter(torch.zeros(4, 6, 3, 3))
    weight.grad = torch.randn(4, 6, 3, 3) * torch.tensor([1, 3, 10, 30]).view(4, 1, 1, 1)
    Muon([weight], lr=1).step()
    u, _, v = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
    along = np.diag(u.T @ -weight.detach().flatten(1) @ v.T)
    assert ((along > 0.6) & (along < 1.25)).all()


@pytest.mark.skipif(pick_device("auto").type == "cpu", reason="needs a GPU")
def test_training_on_an_accelerator(course_for, tmp_path):
    _, history = train(course_for(epochs=6), tmp_path / "checkpoint", World(pick_device("auto")))
    assert history[-1]["val_accuracy"] == 1
