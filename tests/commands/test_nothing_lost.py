"""A user's files, names and work survive what users do."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import COLOURS, read_rows, write_classes, write_image, write_rows

import tutelage
from tutelage import UserError
from tutelage.training.loop import Trainer


@pytest.fixture
def copy(run, tmp_path):
    return tutelage.Run(shutil.copytree(run.path, tmp_path / "my run"))


def offered(errors):
    assert "delete" not in errors.lower()
    return shlex.split(errors.splitlines()[-1])[1:]


def test_corrections_in_the_run_folder_get_a_command_that_works(copy, quick, cli):
    rows = read_rows(copy.scores)
    rows[-1]["label"] = "blue"
    corrected = write_rows(copy.scores, rows).read_bytes()
    status, _, errors = cli("distill", copy.scores, "--out", copy.path, **quick)
    assert (status, cli(*offered(errors))[0]) == (2, 0)
    assert copy.scores.read_bytes() == corrected
    assert tutelage.Run(copy.path.with_name("my run-2")).is_finished


def test_the_working_folder_twice_gets_a_command_that_works(copy, colours, quick, cli, monkeypatch):
    monkeypatch.chdir(copy.path)
    status, _, errors = cli("distill", colours, out=".", seed=1, **quick)
    assert (status, cli(*offered(errors))[0]) == (2, 0)
    assert tutelage.Run(Path("runs/my run-2")).is_finished


def test_the_report_names_no_folder_above_any_source(quick, tmp_path):
    data = write_classes(tmp_path / "home/alice/photos", 8)
    test = write_classes(tmp_path / "mnt/share/checks", 3, seed=1)
    write_image(test / "red/wrong.png", COLOURS["blue"], 7)
    shutil.copy(data / "red/0.png", test / "red/twin.png")
    (data / "red/broken.png").touch()
    first = tutelage.distill(data, tmp_path / "a", test=test, **quick)
    for run in (first, tutelage.distill(first.scores, tmp_path / "b", **quick)):
        page = run.report.read_text()
        assert "red/twin.png" in page and "alice" not in page and "share/" not in page


@pytest.mark.parametrize("name", [file.name for file in tutelage.Run(Path()).files])
def test_no_file_of_the_users_is_overwritten(colours, quick, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match="not from this run"):
        tutelage.distill(colours, tmp_path, **quick)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_scores_follow_images_that_moved(quick, tmp_path, tmp_path_factory):
    data = write_classes(tmp_path / "old/photos", 6)
    tutelage.score(data, tmp_path / "scores.csv", **quick)
    moved = data.rename(tmp_path_factory.mktemp("elsewhere") / "pictures")
    with pytest.raises(UserError, match="--root"):
        tutelage.score(tmp_path / "scores.csv", tmp_path / "again.csv", **quick)
    tutelage.score(tmp_path / "scores.csv", tmp_path / "again.csv", root=moved, **quick)
    assert [row["path"] for row in read_rows(tmp_path / "again.csv")] == [
        row["path"].replace(str(data), str(moved)) for row in read_rows(tmp_path / "scores.csv")
    ]


def test_a_deleted_model_and_report_are_made_again(copy, run, colours, quick):
    copy.onnx.unlink()
    copy.report.unlink()
    tutelage.distill(colours, copy.path, **quick)
    assert list(tutelage.predict(copy, colours)) == list(tutelage.predict(run, colours))
    named = copy.report.read_text().replace("&#39;my run&#39;", "my run")
    assert named.replace("my run", run.path.name) == run.report.read_text()


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: bytes(len(data))],
    ids=["empty", "cut", "zeroed"],
)
def test_any_damaged_cache_file_is_computed_again(colours, quick, passes, tmp_path, damage):
    def review():
        tutelage.score(colours, tmp_path / "scores.csv", **quick)
        return (tmp_path / "scores.csv").read_bytes()

    expected = review()
    files = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    files = [file for file in files if file.stat().st_size]
    assert len(files) >= 10
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
        assert review() == expected, file


@pytest.mark.parametrize("asked", [{"loss": "dkd"}, {"relabel": True}])
def test_a_run_that_set_its_teacher_aside_resumes(quick, tmp_path, monkeypatch, asked):
    for number, name in enumerate(np.resize(list(COLOURS), 90)):
        write_image(tmp_path / "data" / name / f"{number}.png", (128, 128, 128), number)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "run", lambda *_, **__: 1 / 0)
        tutelage.distill(tmp_path / "data", tmp_path / "run", **quick | asked)
    run = tutelage.distill(tmp_path / "data", tmp_path / "run", **quick | asked)
    assert run.summary["teacher"]["near_chance"] and run.settings["loss"] == "labels"
