"""The words beside a figure, and figures that would otherwise be false."""

import json
import shutil

import pytest
from samples import COLOURS, write_classes, write_image

import tutelage
from tutelage.pages import wording


def caveats(run, sizes=(8, 8, 8), student=0.95, teacher=0.97):
    summary = run.summary
    del summary["frames"]
    summary["measured"] = sum(sizes)
    summary["class_counts"]["held_out"], summary["held_out_groups"] = list(sizes), sum(sizes)
    summary["student"] |= {"accuracy": student, "mean_recall": 0.4}
    summary["teacher"]["accuracy"] = teacher
    return wording.caveats(summary)


def test_a_sound_result_needs_no_caveat(run):
    assert caveats(run) == []


def test_a_common_class_is_set_beside_the_accuracy(run):
    unequal, step = caveats(run, (71, 19, 10), student=0.727, teacher=0.8)
    assert "mean recall is 40.0%" in unequal and "'blue' would score 71.0%" in unequal
    assert "little better than" in step and "--epochs 9" in step


def test_a_student_far_below_its_teacher_gets_one_next_step(run):
    [step] = caveats(run, student=0.7)
    assert "far below its teacher" in step


def test_a_class_with_no_held_out_image_is_named_beside_the_headline(quick, cli, tmp_path):
    write_classes(tmp_path / "data", 10)
    write_classes(tmp_path / "data", 2, seed=1, colours={"grey": (128, 128, 128)})
    _, output, _ = cli("distill", tmp_path / "data", out=tmp_path / "run", **quick)
    page = (tmp_path / "run/report.html").read_text().split('<div class="models">')[0]
    assert "held-out image: 'grey'" in output and "held-out image: &#39;grey&#39;" in page


def test_scarce_labels_are_all_trained_on_and_checked(quick, colours, tmp_path):
    data = write_classes(tmp_path / "data", 5, seed=3)
    summary = tutelage.distill(data, tmp_path / "run", test=colours / "test", **quick).summary
    assert (summary["counts"]["train"], summary["counts"]["val"]) == (15, 0)
    assert summary["teacher"]["out_of_fold_accuracy"] > 0.9


def test_int8_is_scored_on_the_runs_own_held_out_images_or_refused(quick, tmp_path):
    data = write_classes(tmp_path / "data", 20, seed=4)
    run = tutelage.distill(data, tmp_path / "run", **quick)
    for index in range(60):  # Wrongly labelled, so they would show among the held-out images.
        write_image(data / "red" / f"new{index}.png", COLOURS["blue"], index)
    found = tutelage.export_int8(run)
    assert found["float"]["accuracy"] == run.summary["student"]["accuracy"] > 0.8
    shutil.rmtree(data / "green")
    with pytest.raises(tutelage.UserError, match="lacks 2 held-out and 18 training images"):
        tutelage.export_int8(run)


def test_a_comparison_on_validation_data_never_sees_the_test_split(quick, cli, tmp_path):
    write_classes(tmp_path / "data/train", 25)
    swapped = dict(zip(COLOURS, list(COLOURS.values())[::-1], strict=True))
    write_classes(tmp_path / "data/test", 4, seed=1, colours=swapped)
    options = quick | {"out": tmp_path / "out", "arms": "auto", "seeds": 1, "workers": 1}
    _, output, errors = cli("compare", tmp_path / "data", held_out="val", **options)
    stored = "".join(file.read_text() for file in (tmp_path / "out").rglob("*.json"))
    assert "test_accuracy" not in stored and ", test " not in output + errors
    assert json.loads((tmp_path / "out/compare.json").read_text())["teacher"]["accuracy"] == 1
    on_test = tutelage.compare(tmp_path / "data", **options)
    assert on_test["teacher"]["accuracy"] == pytest.approx(on_test["arms"]["auto"]["mean"]) == 1 / 3


def test_the_labels_loss_trains_as_if_there_were_no_teacher(colours, quick, tmp_path):
    asked = tutelage.distill(colours, tmp_path / "a", loss="labels", **quick)
    alone = tutelage.distill(asked.scores, tmp_path / "b", **quick | {"teacher": "none"})
    assert asked.weights.read_bytes() == alone.weights.read_bytes()
