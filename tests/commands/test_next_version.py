import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import COLOURS, read_rows, write_classes, write_rows

import tutelage
from tutelage import UserError
from tutelage.runs.versus import paired

WHITE = {"white": (240, 240, 240)}


def splits(run):
    return {Path(*Path(row["path"]).parts[-2:]): row["split"] for row in read_rows(run.scores)}


def add_photos(data, count, seed, colours=COLOURS):
    more = write_classes(data.parent / f"more{seed}", count, seed, colours)
    for file in more.glob("*/*"):
        (data / file.parent.name).mkdir(exist_ok=True)
        file.rename(data / file.parent.name / f"{seed}-{file.name}")


@pytest.fixture
def data(tmp_path):
    return write_classes(tmp_path / "photos", 40)


@pytest.fixture
def first(data, quick, tmp_path):
    options = quick | {"epochs": None, "effort": "low"}
    return tutelage.distill(data, tmp_path / "runs/photos", val_share=0.2, **options)


def test_an_update_keeps_splits_corrections_and_settings_and_learns_a_class(first, data, cli):
    rows = read_rows(first.scores)
    dropped = next(row for row in rows if row["split"] == "train")
    write_rows(first.answers.with_suffix(".csv"), [dropped | {"drop": "true"}])
    add_photos(data, 5, 1)
    add_photos(data, 20, 2, WHITE)
    status, output, _ = cli("distill", "--from", first.path)
    assert status == 0 and "The new model is" in output
    second = tutelage.Run(first.path.with_name("photos-v2"))
    before, after = splits(first), splits(second)
    del before[Path(*Path(dropped["path"]).parts[-2:])]
    assert before.items() <= after.items() and len(after) == len(before) + 35
    summary, settings = second.summary, second.settings
    assert (settings["val_share"], settings["student"], settings["warm_start"]) == (
        0.2,
        "tiny",
        True,
    )
    assert summary["steps"] < first.summary["steps"] / 2 and summary["student"]["accuracy"] == 1
    assert summary["against"]["classes"]["white"] == {"count": 4, "fixed": 4, "broken": 0}
    assert "What changed since the last version" in second.report.read_text()
    assert "already holds this run" in cli("distill", "--from", first.path)[2]


def test_what_any_ancestor_trained_on_is_never_held_out(first, data, tmp_path):
    trained = [
        name for name, split in splits(first).items() if split == "train" and name.parts[0] == "red"
    ]
    (away := tmp_path / "test/red").mkdir(parents=True)
    for name in trained[:10]:
        (data / name).rename(away / name.name)
    resaved = data / trained[10]
    Image.fromarray(np.asarray(Image.open(resaved)) // 2 * 2).save(resaved)
    second = tutelage.distill(from_run=first.path)
    assert splits(second)[trained[10]] == "train"
    assert len(tutelage.evaluate(second, away.parent, frames=0)["trained_on"]) == 10
    write_classes(away.parent, 3, seed=8, colours={"blue": COLOURS["blue"]})
    third = tutelage.distill(from_run=second.path, test=away.parent)
    assert third.path.name == "photos-v3" and third.summary["counts"]["test"] == 3
    assert {splits(third)[name] for name in trained} == {"train"}


def test_a_class_may_go_and_mostly_new_data_starts_afresh(first, data):
    shutil.rmtree(data / "red")
    add_photos(data, 60, 1, {name: COLOURS[name] for name in ("blue", "green")})
    second = tutelage.distill(from_run=first.path)
    assert (second.summary["classes"], second.settings["warm_start"]) == (["blue", "green"], False)


def test_mistakes_with_from_are_refused(first, data, tmp_path):
    for options, message in (
        ({"from_run": data}, "holds no finished run"),
        ({"from_run": first.path, "out": first.path}, "is the run to start from"),
        ({"from_run": first.path, "student": "small", "warm_start": True}, "needs the student"),
        ({"data": data, "out": tmp_path / "a", "warm_start": True}, "needs --from"),
    ):
        with pytest.raises(UserError, match=message):
            tutelage.distill(**options)


def test_a_class_that_a_model_lacks_counts_as_its_mistake(first, data, cli, tmp_path):
    add_photos(data, 20, 2, WHITE)
    second = tutelage.distill(from_run=first.path)
    fresh = write_classes(tmp_path / "fresh", 10, 7, COLOURS | WHITE)
    found = json.loads(cli("evaluate", second.path, fresh, "--json", against=first.path)[1])[
        "against"
    ]
    assert (found["verdict"], found["count"], found["fixed"], found["broken"]) == (
        "better",
        40,
        10,
        0,
    )
    backwards = tutelage.evaluate(first, fresh, against=second.onnx)["against"]
    assert (backwards["verdict"], backwards["classes"]["white"]["broken"]) == ("worse", 10)
    assert (
        tutelage.evaluate(first, fresh, against=first)["against"]["verdict"]
        == "not distinguishable"
    )
    assert "Where neither was trained" in cli("evaluate", second.path, data, against=first.path)[1]


def test_equal_models_seldom_get_a_verdict_even_with_bursts_of_shots():
    rng = np.random.default_rng(0)
    for shots in (1, 6):
        groups = np.arange(300) // shots
        draws = (rng.random((2, 300))[:, groups] < 0.9 for _ in range(400))
        verdicts = [paired(*it, np.ones(300, bool), groups)["verdict"] for it in draws]
        assert verdicts.count("not distinguishable") >= 0.94 * 400
