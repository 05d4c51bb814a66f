"""Wrong held-out labels and copies mislead no figure, and all commands agree."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from samples import (
    COLOURS,
    prepared_from,
    read_rows,
    scene,
    write_classes,
    write_image,
    write_mottled,
    write_rows,
)

import tutelage
from tutelage.pages import wording
from tutelage.pipeline import ship, teacher_plan
from tutelage.teacher import fit

ALONE = {"teacher": "none", "student": "tiny", "epochs": 1}


@pytest.fixture(scope="module", params=[0.12, 0.3])
def noisy(request, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("noisy")
    write_mottled(folder / "data", 150, wrong_share=request.param)
    return tutelage.distill(folder / "data", folder / "run", val_share=0.3, **quick | {"epochs": 6})


def questions(run):
    page = BeautifulSoup(run.review.read_text("utf-8"), "html.parser")
    review = json.loads(page.find(id="review").string)
    return [review["items"][at] for at in review["queues"]["Suspects"]]


def true_class(path):
    return Path(path).name.split("-")[0]


def test_the_headline_estimates_the_accuracy_on_true_labels(noisy, tmp_path):
    fresh = tutelage.evaluate(noisy, write_mottled(tmp_path, 100, seed=5))["accuracy"]
    student = noisy.summary["student"]
    low, high = student["estimated_interval"]
    assert student["interval"][1] < fresh and low <= fresh <= high + 0.005 < low + 0.2
    assert "labels look wrong" in wording.headline(noisy.summary)
    assert f"{student['estimated_accuracy']:.1%}" in wording.caveats(noisy.summary)[0]


def test_every_figure_follows_the_same_labels(noisy):
    summary = noisy.summary
    estimate, confidence = summary["student"]["estimated_accuracy"], summary["confidence"]
    count = summary["counts"]["val"]
    right = sum(n for label, answer, n in summary["confusions"] if label == answer)
    recalled = np.dot(summary["student"]["recall"], summary["class_counts"]["held_out"])
    assert right == round(estimate * count) == round(recalled)
    assert confidence["thresholds"][0]["accuracy"] == pytest.approx(estimate)
    assert confidence["calibration_error"] < 0.06 and confidence["recommended"] <= 0.9
    mistakes = noisy.gallery["mistakes"]
    assert len(mistakes) == count - right
    assert sum(true_class(it["name"]) == summary["classes"][it["answer"]] for it in mistakes) <= 1


def test_held_out_suspects_are_asked_first_and_their_answers_end_the_estimate(noisy, tmp_path):
    asked = questions(noisy)
    splits = [question["split"] for question in asked]
    assert splits == sorted(splits, reverse=True) and set(splits) == {"val", "train"}
    answers = [{"content": it["content"], "label": true_class(it["name"])} for it in asked]
    file = write_rows(tmp_path / "answers.csv", answers)
    again = tutelage.distill(out=tmp_path / "run", config=noisy.config, corrections=file)
    assert "estimated_accuracy" not in again.summary["student"]
    assert again.summary["student"]["accuracy"] > 0.93


def test_evaluate_gives_the_runs_own_intervals(noisy):
    found = tutelage.evaluate(noisy, noisy.scores, split="val")
    for key in ("accuracy", "interval", "estimated_accuracy", "estimated_interval"):
        assert found[key] == pytest.approx(noisy.summary["student"][key])


def test_clean_labels_get_no_estimate(run):
    assert "estimated_accuracy" not in run.summary["student"]
    assert run.summary["wrong_held_out_labels"] == 0


def write_scenes(folder, seeds, change=lambda image: image, suffix="png"):
    for seed in seeds:
        (own := folder / "ab"[seed % 2]).mkdir(parents=True, exist_ok=True)
        change(scene(seed).crop((0, 0, 32, 32))).save(own / f"{seed}.{suffix}", quality=90)
    return folder


def mirrored(image):
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


@pytest.fixture(scope="module")
def memorised(tmp_path_factory):
    """The classes mean nothing, so only a copy can be answered better than by chance."""
    folder = tmp_path_factory.mktemp("leaky")
    write_scenes(folder / "data/train", range(80))
    write_scenes(folder / "data/test", range(30), suffix="jpg")
    write_scenes(folder / "data/test", range(100, 160))
    options = ALONE | {"epochs": 25, "augment": "none", "batch_size": 20, "val_share": 0}
    return tutelage.distill(folder / "data", folder / "run", **options)


def test_copies_are_trained_on_and_stand_beside_the_headline(memorised):
    summary = memorised.summary
    student = summary["student"]
    assert (summary["counts"]["train"], len(summary["copies"])) == (80, 30)
    assert (
        student["accuracy"] < 0.65 and student["accuracy_with_copies"] > student["accuracy"] + 0.1
    )
    assert "leave out 30 of the 90 held-out images" in memorised.report.read_text()
    found = tutelage.evaluate(memorised, memorised.settings["data"], split="test")
    assert found["unseen_interval"] == pytest.approx(student["interval"])
    assert found["interval"] == pytest.approx(student["interval_with_copies"])


@pytest.mark.parametrize("change", [lambda it: it, lambda it: it.resize((50, 45)), mirrored])
def test_evaluate_notices_near_copies_of_training_images(memorised, change, cli, tmp_path):
    write_scenes(tmp_path, range(40, 60), change, "jpg")
    write_scenes(tmp_path, range(200, 220))
    seen = tutelage.evaluate(memorised, tmp_path)["trained_on"]
    assert sorted(int(Path(path).stem) for path in seen) == [*range(40, 60)]
    assert "trained on 20 of them or on near-copies" in cli("evaluate", memorised.path, tmp_path)[1]


def test_a_test_split_of_nothing_but_copies_gives_way_to_the_hold_out(tmp_path):
    write_scenes(tmp_path / "data/train", range(100))
    write_scenes(tmp_path / "data/test", range(30), mirrored)
    summary = tutelage.distill(tmp_path / "data", tmp_path / "run", **ALONE).summary
    assert (summary["held_out"], summary["counts"]["train"]) == ("val", 90)
    assert "Most of the 30 test images have a near-copy" in wording.caveats(summary)[0]


def test_groups_that_only_the_run_knows_give_one_interval(colours, quick, tmp_path):
    files = enumerate(sorted(colours.glob("*/*/*")))
    rows = [
        {"path": f, "label": f.parent.name, "split": f.parts[-3], "group": at // 4}
        for at, f in files
    ]
    run = tutelage.distill(write_rows(tmp_path / "sites.csv", rows), tmp_path / "run", **quick)
    assert run.summary["held_out_groups"] == 6
    found = tutelage.evaluate(run, colours / "test")
    assert found["interval"] == pytest.approx(run.summary["student"]["interval"])


@pytest.mark.parametrize("most", [3, 10])
def test_a_large_validation_split_is_sampled_from_every_class(tmp_path, monkeypatch, most):
    monkeypatch.setattr(ship, "MOST_VAL_IMAGES", most)
    write_classes(tmp_path / "train", 5)
    write_classes(tmp_path / "val", 30, seed=1, colours={"blue": COLOURS["blue"]})
    write_classes(tmp_path / "val", 1, seed=2, colours={it: COLOURS[it] for it in ("green", "red")})
    splits = prepared_from(tmp_path, **ALONE)[0].splits
    sample = ship.validation_sample(splits)
    assert set(splits.labels[sample]) == {0, 1, 2} and len(sample) <= most + 2


@pytest.mark.parametrize("flipped", [3, 10])
def test_test_labels_change_nothing_that_is_taught_after_a_glance(quick, tmp_path, flipped):
    write_mottled(tmp_path / "train", 60, wrong_share=0.1)
    write_mottled(tmp_path / "test", 20, seed=1)
    before, _ = prepared_from(tmp_path, glance_size=24, **quick)
    for file in sorted(tmp_path.glob("test/red/*"))[:flipped]:
        file.rename(tmp_path / "test/blue" / file.name)
    after, _ = prepared_from(tmp_path, glance_size=24, **quick)
    assert before.fitted.close_looks == after.fitted.close_looks > 0
    for name in ("features", "logits", "suggested"):
        taught = [getattr(it.lessons, name)[it.splits.train] for it in (before, after)]
        assert taught[0].equal(taught[1])


@pytest.mark.parametrize("is_stock", [True, False])
def test_validation_images_from_another_camera_leave_the_review_on(
    quick, tmp_path, monkeypatch, is_stock
):
    monkeypatch.setattr(teacher_plan, "SELF_TAUGHT", [str(quick["teacher"])] * is_stock)
    write_mottled(tmp_path / "train", 100, wrong_share=0.05)
    write_classes(tmp_path / "val", 30, colours=dict.fromkeys(COLOURS, (128, 128, 128)))
    prepared, _ = prepared_from(tmp_path, **quick)
    lessons, splits = prepared.lessons, prepared.splits
    assert lessons.suspect[splits.train].sum() >= 12 and not lessons.suspect[splits.val].any()
    assert (lessons.unseen_accuracy is None) == is_stock


@pytest.mark.parametrize("conflicts", [0, 2])
def test_the_counts_add_up(quick, tmp_path, capsys, conflicts):
    data = write_classes(tmp_path / "data/train", 30)
    write_classes(tmp_path / "data/test", 4, seed=1)
    shutil.copy(data / "red/0.png", tmp_path / "data/test/red/twin.png")
    for number in range(conflicts):
        shutil.copy(data / f"blue/{number}.png", data / f"green/also {number}.png")
    for number in range(20):
        write_image(tmp_path / f"more/{number}.png", COLOURS["red"], 500 + number)
    run = tutelage.distill(data.parent, tmp_path / "run", unlabeled=tmp_path / "more", **quick)
    counts = run.summary["counts"]
    uses = ("train", "unlabeled", "val", "test", "duplicates", "unused")
    assert sum(counts[use] for use in uses) == len(read_rows(run.scores)) == 123 + conflicts
    assert (counts["unlabeled"], counts["conflicts"]) == (20, 2 * conflicts)
    assert wording.uses_in_words(counts) in capsys.readouterr().err
    assert f"With conflicting labels: {2 * conflicts}." in run.report.read_text()


@pytest.mark.parametrize("sources", [["red"], ["red", "green"]])
def test_labels_that_slip_one_way_get_an_estimate_that_spans_both_readings(
    quick, tmp_path, monkeypatch, sources
):
    # This teacher's few features leave both explanations about as good, so no evidence is asked.
    regardless = partial(fit.find_steady_slips, least_evidence=-np.inf)
    monkeypatch.setattr(fit, "find_steady_slips", regardless)
    monkeypatch.setenv("TUTELAGE_CACHE", str(tmp_path / "cache"))
    data = write_mottled(tmp_path / "data", 150)
    for source, target in zip(sources, ("green", "blue"), strict=False):
        for file in sorted(data.glob(f"{source}/{source}-*"))[::3]:
            file.rename(data / target / file.name)
    run = tutelage.distill(data, tmp_path / "run", val_share=0.3, **quick)
    rows = [row["path"] for row in read_rows(run.scores) if row["split"] == "val"]
    true = np.mean([true_class(path) == label for path, label, _ in tutelage.predict(run, rows)])
    student = run.summary["student"]
    low, high = student["estimated_interval"]
    assert low < student["accuracy"] < true - 0.05 and true <= high
    assert "The teacher disputes" in wording.caveats(run.summary)[0]


def test_a_comparison_says_that_its_held_out_labels_look_wrong(noisy, quick, cli, tmp_path):
    options = quick | {"arms": "auto", "seeds": 1, "epochs": 1, "workers": 1, "val_share": 0.3}
    assert (
        "held-out labels look wrong"
        in cli("compare", noisy.settings["data"], out=tmp_path, **options)[1]
    )
