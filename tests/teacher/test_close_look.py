import numpy as np
import pytest
import timm
from samples import ARCHITECTURE, blobs, lessons_for, read_rows, write_garments, write_mottled

import tutelage
from tutelage import Settings
from tutelage._runtime.rows import RowCache
from tutelage.recipe import efforts, teachers
from tutelage.recipe.students import StudentChoice
from tutelage.recipe.teachers import count_close_looks, most_close_looks, usually_glances
from tutelage.teacher.close_look import FilledIn, worth_a_close_look

TRAIN = np.arange(600)


def stored(name, rows):
    cache, keys = RowCache(name, rows.shape[1:], "float32"), [row[:4].tobytes() for row in rows]
    cache.add(keys, rows)
    return cache.read(keys)


def test_close_looks_at_the_hard_third_make_up_for_most_of_a_poor_glance():
    sharp, labels = blobs([150] * 4, spread=1.2)
    blurred = np.float32(sharp + 5 + 1.5 * np.random.default_rng(1).normal(size=sharp.shape))
    glanced, whole = lessons_for(blurred, labels), lessons_for(sharp, labels)
    rows = worth_a_close_look(glanced, TRAIN, 200)
    filled = FilledIn(glanced.features, rows, stored("sharp", sharp[rows]), TRAIN, b"")
    assert 200 <= len(rows) < 220 and np.array_equal(filled[rows], sharp[rows])
    assert np.square(filled[TRAIN] - sharp).mean() < sharp.var() / 2
    gained = lessons_for(filled, labels).accuracy - glanced.accuracy
    assert gained > (whole.accuracy - glanced.accuracy) / 2 > 0.02


def test_a_suspect_gets_a_close_look_however_sure_the_glance_is():
    features, labels = blobs([200] * 3, spread=0.3)
    labels[7] = 2
    rows = worth_a_close_look(lessons_for(features, labels), TRAIN, 5)
    assert 7 in rows and len(rows) <= 6


def test_a_mistake_that_is_no_suspect_earns_no_look():
    features, labels = blobs([150] * 4, spread=2.5)
    glanced = lessons_for(features, labels)
    is_wrong = (glanced.logits.argmax(1) != glanced.labels) & ~glanced.suspect
    assert np.setdiff1d(np.flatnonzero(is_wrong), worth_a_close_look(glanced, TRAIN, 30)).size > 30


def test_looks_grow_with_trust_up_to_the_limit_and_with_need_up_to_every_image():
    counts = [count_close_looks(2000, 9000, *it) for it in ((0, 0), (1, 0), (0, 0.5), (0, 1))]
    assert counts == [300, 2000, 4650, 9000]
    assert [most_close_looks(Settings(), side, True) for side in (224, 112)] == [2000, 8000]
    assert most_close_looks(Settings(), 224, on_cpu=False) is None


@pytest.fixture
def few_looks(monkeypatch):
    def limit(count):
        usual = efforts.EFFORTS["medium"]
        monkeypatch.setitem(efforts.EFFORTS, "medium", usual._replace(close_looks=count))
        monkeypatch.setattr(teachers, "PHOTO_SIDE", 32)
        monkeypatch.setattr(teachers, "SAMPLED", 30)

    return limit


def test_a_run_counts_its_close_looks_and_repeats_them_from_its_config(
    quick, passes, few_looks, tmp_path
):
    few_looks(40)
    data = write_garments(tmp_path / "data")
    run = tutelage.distill(data, tmp_path / "run", glance_size=28, **quick)
    teacher = run.summary["teacher"]
    assert (teacher["glance_size"], teacher["glance_model"]) == (28, "mobile")
    assert 30 < teacher["close_looks"] < 100 and sum(passes) == 180 + teacher["close_looks"]
    assert f"looked closely at {teacher['close_looks']}" in run.report.read_text()
    tutelage.score(data, file := tmp_path / "scores.csv", config=run.config)
    assert sum(passes) == 180 + teacher["close_looks"]
    assert [it["suspicion"] for it in read_rows(file)] == [
        it["suspicion"] for it in read_rows(run.scores)
    ]


@pytest.mark.parametrize(("wrong_share", "looks"), [(0, 0), (0.2, 180)])
def test_with_no_looks_to_spare_only_wrong_labels_call_the_teacher(
    quick, few_looks, tmp_path, wrong_share, looks
):
    few_looks(0)
    data = write_mottled(tmp_path / "data", 60, wrong_share=wrong_share)
    options = quick | {"student": "mobile", "epochs": 1, "glance_size": 32}
    run = tutelage.distill(data, tmp_path / "run", **options)
    assert run.summary["teacher"]["close_looks"] == looks
    assert (run.settings["alpha"] == 1) == ("without a teacher" in run.report.read_text())
    assert (
        (run.settings["alpha"] == 1) == (run.summary["teacher"]["name"] == "mobile") == (not looks)
    )
    assert ('class="model teacher"' in run.report.read_text()) == bool(looks)
    assert (run.summary["counts"]["suspects"] > 20) == bool(looks)


@pytest.mark.parametrize(
    ("asked", "student", "glances"),
    [
        ({}, "mobile", True),
        ({"effort": "low", "loss": "labels"}, "resnet18", True),
        ({}, "tiny", False),
        ({"teacher_size": 224}, "mobile", False),
        ({"teacher": "resnet18"}, "mobile", False),
        ({"effort": "high"}, "mobile", False),
        ({"alpha": 0}, "mobile", False),
        ({"loss": "dkd"}, "mobile", False),
        ({"curriculum": "easy-to-hard"}, "mobile", False),
    ],
)
def test_a_teacher_that_was_asked_for_or_is_needed_sees_every_image(asked, student, glances):
    assert usually_glances(Settings(**asked), [StudentChoice(student, 32)]) == glances


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"glance_size": 16, "scorer": "karakose"}, "--scorer karakose needs a close look"),
        ({"glance_size": 16, "teacher": timm.create_model(ARCHITECTURE)}, "given as a module"),
    ],
)
def test_a_glance_that_cannot_serve_is_refused(colours, quick, tmp_path, options, cause):
    with pytest.raises(tutelage.UserError, match=cause):
        tutelage.score(colours, tmp_path / "scores.csv", **quick | options)
