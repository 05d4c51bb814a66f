"""A user's loop gets the objective that the command would choose."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import blobs, lessons_for
from torch import nn
from transformers import PreTrainedConfig, TrainingArguments

from tutelage import LessonLoader, ProjectedStudent, Settings, UserError
from tutelage.integrations.transformers import DistillationTrainer
from tutelage.recipe.resolve import Findings, resolve
from tutelage.training.objective import BatchLesson

FEATURES, TRUTH = blobs([200, 200, 200, 12], spread=0.7)
GIVEN = np.where(TRUTH < 3, (TRUTH + np.resize([1, 0, 0, 0, 2, 0, 0, 0], 612)) % 3, TRUTH)
LESSONS = lessons_for(FEATURES, GIVEN)
ROWS = [{"x": torch.tensor(x), "labels": int(y)} for x, y in zip(FEATURES, GIVEN, strict=True)]


class Student(nn.Sequential):
    config = PreTrainedConfig()

    def __init__(self):
        super().__init__(nn.Linear(24, 16), nn.ReLU(), nn.Linear(16, 4))

    def forward(self, x, labels=None):
        return {"logits": super().forward(x)}


def check_has_every_term(lesson):
    assert (lesson.labels.numpy() == TRUTH[lesson.ids]).mean() > 0.95
    assert torch.equal(lesson.teacher_features, LESSONS.features[lesson.ids])
    assert lesson.handicap[:3].tolist() == [0, 0, 0] and lesson.handicap[3] < -1


def test_the_loader_chooses_as_the_command_does():
    loader = LessonLoader(ROWS, LESSONS, batch_size=612, epochs=20)
    recipe = resolve(Settings(student="small"), Findings(32, 612, lessons=LESSONS))
    assert loader.teaching.objective == recipe.teaching.objective
    assert loader.teaching.curriculum == recipe.teaching.curriculum
    batch, lesson = next(iter(loader))
    check_has_every_term(lesson)

    model = ProjectedStudent(Student(), LESSONS)
    lesson.loss(model(batch["x"])).backward()
    assert all(weight.grad.any() for weight in model.parameters())
    assert model.eval()(batch["x"])["logits"].shape == (612, 4)
    with pytest.raises(UserError, match="ProjectedStudent"):
        lesson.loss(Student()(batch["x"]))


@pytest.mark.parametrize("recall", [None, 0.3])
def test_a_pretrained_student_is_taught_as_the_command_teaches_one(recall, tmp_path):
    lessons = replace(LESSONS, mean_recall=recall or LESSONS.mean_recall)
    wanted = resolve(Settings(), Findings(448, 612, 4, lessons=lessons)).teaching.objective
    assert wanted.smoothing > 0
    assert LessonLoader(ROWS, lessons, epochs=2, pretrained=True).teaching.objective == wanted
    assert LessonLoader(ROWS, lessons, epochs=2).teaching.objective != wanted

    def objective(student, **options):
        args = TrainingArguments(tmp_path, use_cpu=True)
        options |= {"train_dataset": ROWS, "lessons": lessons, "curriculum": "auto"}
        return DistillationTrainer(student, args, **options).teaching.objective

    loaded = Student()
    loaded.name_or_path = "owner/model"
    assert objective(loaded) == objective(Student(), pretrained=True) == wanted
    assert objective(Student()) == objective(loaded, pretrained=False) != wanted


def test_arguments_override_the_choice():
    loader = LessonLoader(ROWS, LESSONS, batch_size=612, epochs=2, relabel=False, feature_weight=0)
    batch, lesson = next(iter(loader))
    assert torch.equal(lesson.labels, batch["labels"])
    assert lesson.loss(Student()(batch["x"])).isfinite()


def test_the_trainer_has_every_term_and_leaves_the_student_as_it_was_built(tmp_path, monkeypatch):
    seen, loss = [], BatchLesson.loss
    monkeypatch.setattr(BatchLesson, "loss", lambda self, z: seen.append(self) or loss(self, z))
    quiet = {"use_cpu": True, "save_strategy": "no", "disable_tqdm": True}
    args = TrainingArguments(tmp_path, per_device_train_batch_size=612, max_steps=2, **quiet)
    trainer = DistillationTrainer(
        Student(), args, train_dataset=ROWS, lessons=LESSONS, curriculum="auto"
    )
    before = trainer._projection.weight.clone()
    trainer.train()
    check_has_every_term(seen[0])
    assert not torch.equal(trainer._projection.weight, before)
    assert trainer.model.state_dict().keys() == Student().state_dict().keys()
