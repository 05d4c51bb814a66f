import pytest
import torch
from samples import CPU, prepared_from, write_garments

import tutelage
from tutelage import Settings
from tutelage.images.augment import to_input
from tutelage.pipeline.train import make_trainer
from tutelage.recipe.efforts import EFFORTS
from tutelage.recipe.students import choose_student


@pytest.mark.parametrize(
    ("teacher", "student"), [(None, "mobile"), ("none", "small"), ("mine.safetensors", "small")]
)
def test_small_images_get_a_downloaded_student_only_beside_the_usual_teacher(teacher, student):
    assert choose_student(Settings(teacher=teacher), 32)[:2] == (student, 32)


@pytest.mark.parametrize(("student", "most"), [("mobile", 10**6), ("mobile-plus", 1.3e6)])
def test_a_mobile_student_ships_at_the_images_own_size(garments, quick, tmp_path, student, most):
    run = tutelage.distill(garments, tmp_path, **quick | {"student": student, "epochs": 4})
    figures = run.summary["student"]
    assert figures["image_size"] == 28 and figures["parameters"] < most
    assert tutelage.evaluate(run, garments / "test")["accuracy"] > 0.9
    assert tutelage.load_student(run)(torch.rand(2, 3, 28, 28)).shape == (2, 3)


def test_the_default_photo_student_learns_in_its_stages(quick, tmp_path):
    photos = write_garments(tmp_path / "photos", side=128)
    run = tutelage.distill(photos, tmp_path / "run", **quick | {"student": "auto", "epochs": 4})
    summary = run.summary
    assert summary["student"]["name"] == EFFORTS["medium"].photo_student
    assert [stage["image_side"] for stage in summary["curriculum"]["stages"]] == [128, 96, 128]
    assert summary["held_out"] == "test" and summary["student"]["accuracy"] > 0.9


@pytest.mark.parametrize(("frozen", "learns"), [(0.5, False), (0, True)])
def test_wide_depthwise_filters_learn_only_if_nothing_is_frozen(
    colours, quick, tmp_path, frozen, learns
):
    _, job = prepared_from(colours, **quick | {"student": "mobile", "epochs": 1, "frozen": frozen})
    student, trainer = make_trainer(job, tmp_path / "checkpoint", CPU)
    block = student.body.network.blocks[-2][-1]
    wide, pointwise = block.conv_dw.weight.clone(), block.conv_pw.weight.clone()
    trainer.run()
    assert torch.equal(wide, block.conv_dw.weight) != learns
    assert not torch.equal(pointwise, block.conv_pw.weight)


def test_a_student_that_saw_crops_ends_with_the_statistics_of_whole_images(
    colours, quick, tmp_path
):
    _, job = prepared_from(colours, **quick | {"augment": "crop", "epochs": 1})
    student, trainer = make_trainer(job, tmp_path / "checkpoint", CPU)
    trainer.run()
    layers = student.eval().body.network
    images = (to_input(torch.from_numpy(job.pixels[job.rows])) - 0.5) / 0.25
    assert torch.allclose(layers[4].running_mean, layers[:4](images).mean((0, 2, 3)), atol=0.02)


def test_a_head_that_is_not_solved_starts_neutral_on_a_pretrained_body(colours, quick, tmp_path):
    _, job = prepared_from(colours, **quick | {"student": "mobile", "solve_head": False})
    student, _ = make_trainer(job, tmp_path / "checkpoint", CPU)
    assert not student(torch.rand(2, 3, 32, 32)).any()
