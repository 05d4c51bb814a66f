from dataclasses import replace

import pytest
import torch
from samples import CPU, blobs, lessons_for, prepared_from, write_teacher

import tutelage
from tutelage import Settings
from tutelage.models import runtime_teacher
from tutelage.models.teachers import load_teacher
from tutelage.pipeline.train import make_trainer
from tutelage.recipe.recipe import Stage
from tutelage.recipe.resolve import Findings, resolve
from tutelage.teacher import head

LESSONS = lessons_for(*blobs([30] * 3, spread=0.5))


def photo_recipe(samples=3200, lessons=LESSONS, **asked):
    return resolve(Settings(**asked), Findings(448, samples, lessons=lessons))


def test_photos_go_from_a_solved_head_through_small_images_to_the_shipped_size():
    assert photo_recipe().stages == (Stage(0, 224, 1), Stage(320, 160, 0.5), Stage(80, 224, 0.5))
    assert photo_recipe(curriculum="shuffled").stages == (Stage(400, 224, 0.5),)


def test_the_steps_follow_the_datas_size_and_the_effort():
    assert [photo_recipe(samples).epochs for samples in (100, 1000, 10**6)] == [30, 13, 2]
    assert [photo_recipe(1000, effort=effort).epochs for effort in ("low", "medium")] == [5, 13]
    assert resolve(Settings(), Findings(448, 1000, classes=100)).epochs == 26


def test_a_solved_head_classifies_before_any_step(colours, quick, tmp_path):
    _, job = prepared_from(colours, solve_head=True, **quick)
    _, trainer = make_trainer(job, tmp_path / "checkpoint", CPU)
    assert trainer.feed.accuracies() == {"val_accuracy": 1}


@pytest.mark.parametrize(("effort", "side"), [("low", 112), ("medium", 176)])
def test_a_teacher_sees_its_own_side_unless_the_effort_is_low(tmp_path, effort, side):
    asked = Settings(teacher=write_teacher(tmp_path, architecture="resnet10t"), effort=effort)
    assert load_teacher(asked, 448).side == side


@pytest.mark.parametrize(("effort", "side"), [("medium", 112), ("high", 128)])
def test_more_effort_enlarges_small_images_more(quick, effort, side):
    assert load_teacher(Settings(teacher=quick["teacher"], effort=effort), 32).side == side


def test_an_int8_teacher_keeps_its_features_whatever_the_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime_teacher, "LEAST_WEIGHTS", 0)
    whole = load_teacher(Settings(teacher=write_teacher(tmp_path, architecture="test_vit")), 32)
    quick = runtime_teacher.sped_up(whole, CPU.device)
    images = torch.rand(3, 3, 112, 112, generator=torch.Generator().manual_seed(0))
    found = quick.outputs_of(images)["features"]
    assert quick.key != whole.key and torch.equal(
        found[:1], quick.outputs_of(images[:1])["features"]
    )
    assert torch.cosine_similarity(found, whole.module(images)).min() > 0.99


def test_many_classes_get_their_heads_in_closed_form(monkeypatch):
    monkeypatch.delattr(head.HeadFitter, "_fit")
    assert lessons_for(*blobs([6] * 250, spread=0.6)).accuracy > 0.95


def test_a_run_says_early_how_long_it_will_take_and_shows_what_changed(
    colours, quick, cli, tmp_path
):
    _, _, errors = cli("distill", colours, out=tmp_path, start_size=24, **quick)
    assert errors.index("should take about") < errors.index("Teacher: ")
    page = (tmp_path / "report.html").read_text()
    assert "14 steps at 24 px" in page and "Over training: the image side" in page
    assert "Over training: the temperature" not in page


def test_a_quicker_arm_gets_the_time_of_the_slowest(colours, quick, tmp_path):
    options = quick | {"arms": "baseline,auto", "seeds": 1, "workers": 1, "epochs": 1}
    first = tutelage.compare(colours, tmp_path, **options)
    each = first["arms"]["baseline"]["train_seconds"]
    wait = 4 * each - first["arms"]["auto"]["train_seconds"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tutelage.pipeline.experiment.longest_seconds", lambda *_: {"teacher": wait})
        arms = tutelage.compare(colours, tmp_path, equal_time=True, **options)["arms"]
    assert list(arms) == ["baseline", "auto", "baseline at equal time"]
    assert arms["baseline at equal time"]["steps"] == 4 * arms["baseline"]["steps"]


def test_small_images_are_learnt_more_gently_than_photos():
    rates = [resolve(Settings(), Findings(side, 1000)).learning_rate for side in (32, 448)]
    assert rates == [0.0005, 0.0008]


def test_with_no_lead_measured_a_pretrained_student_trusts_a_teacher_by_its_mean_recall():
    fair = replace(LESSONS, accuracy=0.85, mean_recall=0.75)
    noisy = replace(fair, accuracy=0.6, noise=0.3, noise_interval=(0.25, 0.35))
    objectives = [photo_recipe(lessons=each).teaching.objective for each in (LESSONS, fair, noisy)]
    assert [(it.alpha, it.feature_weight) for it in objectives] == [
        (0.7, 2),
        (0.91, 0.6),
        (0.65, 2.8),
    ]
