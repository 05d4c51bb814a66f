import pytest
import torch
import torch.nn.functional as F
from integrations.scenarios import counting_lessons
from transformers import PreTrainedConfig, TrainingArguments

import tutelage
from tutelage import UserError
from tutelage.integrations.transformers import DistillationTrainer
from tutelage.losses import kd_loss
from tutelage.training.objective import BatchLesson

LESSONS = counting_lessons(40)
ROWS = [{"x": [index / 40], "label": index % 2, "unused": [0] * index} for index in range(40)]


class Student(torch.nn.Linear):
    """Its **kwargs make Trainer assume that a loss is already scaled for accumulation."""

    config = PreTrainedConfig()

    def __init__(self):
        torch.manual_seed(0)
        super().__init__(1, 2)

    def forward(self, x, labels=None, **kwargs):
        assert set(kwargs) <= {"num_items_in_batch"}
        logits = super().forward(x)
        loss = {} if labels is None else {"loss": F.cross_entropy(logits, labels)}
        return loss | {"logits": logits}


@pytest.fixture
def make(tmp_path):
    def make(arguments=(), **options):
        quiet = {"use_cpu": True, "save_strategy": "no", "disable_tqdm": True}
        args = TrainingArguments(tmp_path, **quiet, **dict(arguments))
        options = {"train_dataset": ROWS, "lessons": LESSONS} | options
        return DistillationTrainer(Student(), args, **options)

    return make


@pytest.mark.parametrize("accumulate", [1, 4])
def test_a_step_descends_the_distillation_loss(make, accumulate):
    arguments = {
        "per_device_train_batch_size": 40 // accumulate,
        "gradient_accumulation_steps": accumulate,
        "max_steps": 1,
        "optim": "sgd",
        "learning_rate": 1,
        "max_grad_norm": 0,
    }
    trainer = make(arguments, curriculum="shuffled", alpha=0.5)
    trainer.train()
    student = Student()
    logits = student(torch.arange(40)[:, None] / 40)["logits"]
    kd_loss(logits, LESSONS.logits, LESSONS.labels, 3, 0.5).backward()
    torch.testing.assert_close(trainer.model.weight, student.weight - student.weight.grad)


@pytest.mark.parametrize(
    ("length", "steps"), [({"max_steps": 5}, 5), ({"num_train_epochs": 2.5}, 25)]
)
def test_the_curriculum_spans_a_run_that_ends_within_an_epoch(make, monkeypatch, length, steps):
    seen, loss = [], BatchLesson.loss
    monkeypatch.setattr(BatchLesson, "loss", lambda self, z: seen.append(self) or loss(self, z))
    make(length | {"per_device_train_batch_size": 4}).train()
    falling = [5 - 3 * step / steps for step in range(steps)]
    assert [lesson.temperature for lesson in seen] == pytest.approx(falling)
    assert seen[0].ids.max() < 8
    assert max(lesson.ids.max() for lesson in seen) >= 24


def test_evaluation_and_prediction_use_the_models_own_loss(make):
    trainer = make({"eval_strategy": "epoch", "num_train_epochs": 1}, eval_dataset=ROWS[:8])
    trainer.train()
    own = trainer.model(torch.arange(8)[:, None] / 40, torch.arange(8) % 2)
    assert trainer.evaluate()["eval_loss"] == pytest.approx(own["loss"].item())
    predictions = trainer.predict([{"x": row["x"]} for row in ROWS[:8]]).predictions
    torch.testing.assert_close(torch.from_numpy(predictions), own["logits"])


def test_a_collator_that_keeps_only_its_own_columns_is_fine(make):
    def collate(rows):
        assert set(rows[0]) == {"x", "label", "unused"}
        return {"x": torch.tensor([row["x"] for row in rows])}

    assert make({"remove_unused_columns": False}, data_collator=collate).train().global_step == 15


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"train_dataset": ROWS[:5]}, "lessons are for 40 samples, but the dataset has 5"),
        ({"train_dataset": None}, "needs a train_dataset"),
        ({"curriculum": "self-paced"}, "no self-paced"),
        ({"compute_loss_func": F.cross_entropy}, "replaces compute_loss_func"),
        ({"arguments": {"label_smoothing_factor": 0.1}}, "label_smoothing_factor"),
        ({"arguments": {"train_sampling_strategy": "sequential"}}, "sets the order"),
    ],
)
def test_mistakes_are_named(make, mistake, message):
    with pytest.raises(UserError, match=message):
        make(**mistake)


@pytest.mark.parametrize("curriculum", ["auto", "easy-to-hard"])
def test_multi_hot_labels(tmp_path, curriculum):
    class Tagger(torch.nn.Linear):
        def forward(self, points, labels=None):
            return {"logits": super().forward(points)}

    torch.manual_seed(0)
    points = torch.randn(300, 3)
    dataset = [{"points": it, "labels": (it > 0).float().tolist()} for it in points]
    lessons = tutelage.teach(
        torch.nn.Identity(), list(zip(points, (points > 0).long(), strict=True))
    )
    arguments = TrainingArguments(
        tmp_path,
        learning_rate=0.1,
        num_train_epochs=2,
        use_cpu=True,
        report_to=[],
        save_strategy="no",
    )
    model = Tagger(3, 3)
    DistillationTrainer(
        model,
        arguments,
        train_dataset=dataset,
        lessons=lessons,
        curriculum=curriculum,
        feature_weight=0,
    ).train()
    assert ((model(points)["logits"] > 0) == (points > 0)).float().mean() > 0.9
