import csv
import io
import json
import shutil
from pathlib import Path

import pytest
import timm
from safetensors.torch import load_file
from samples import read_rows, write_classes, write_rows

import tutelage
from tutelage import Settings, UserError
from tutelage.models.students import create_student
from tutelage.runs.ownership import locked


@pytest.mark.parametrize(("name", "count"), [("tiny", 178_146), ("vanilla", 122_570)])
def test_the_reference_students_keep_their_size(name, count):
    assert sum(p.numel() for p in create_student(name, 10, 32).parameters()) == count


def test_the_run_folder(run):
    summary = json.loads((run.path / "summary.json").read_text())
    assert (summary["format"], summary["classes"]) == (1, ["blue", "green", "red"])
    expected = {"train": 81, "val": 9, "test": 24, "unlabeled": 0, "skipped": 0}
    assert expected.items() <= summary["counts"].items()
    assert summary["teacher"]["accuracy"] == 1
    assert summary["student"]["accuracy"] > 0.9
    assert summary["steps"] == 18
    assert set(summary["seconds"]) == {"load", "teacher", "train", "total"}
    assert load_file(run.path / "student.safetensors")["classifier.weight"].shape == (3, 96)
    optional = {
        "root",
        "label_column",
        "text_column",
        "max_size",
        "test",
        "unlabeled",
        "val_share",
        "teacher_architecture",
        "classes",
        "corrections",
        "text_teacher",
        "others",
        "from_run",
        "warm_start",
    }
    assert set(Settings.model_fields) - set(run.settings) == optional
    rows = read_rows(run.path / "scores.csv")
    assert len(rows) == 114
    assert (
        ",".join(rows[0]) == "path,label,split,difficulty,suggested_label,suspicion,suspect,content"
    )


def test_predict_gives_the_accuracy_of_the_summary(run, colours, cli):
    status, output, _ = cli("predict", run.path, colours / "test")
    rows = list(csv.DictReader(io.StringIO(output)))
    right = sum(Path(row["path"]).parent.name == row["label"] for row in rows)
    assert (status, list(rows[0])) == (0, ["path", "label", "confidence"])
    assert right / 24 == run.summary["student"]["accuracy"]


def test_the_config_and_the_scores_repeat_the_run(run, tmp_path):
    again = tutelage.distill(run.scores, tmp_path, config=run.config)
    assert again.weights.read_bytes() == run.weights.read_bytes()
    assert again.scores.read_bytes() == run.scores.read_bytes()


def test_a_finished_run_is_printed_again_and_left_alone(run, colours, quick, cli):
    before = run.summary_file.stat().st_mtime_ns
    status, output, _ = cli("distill", colours, out=run.path, **quick)
    assert (status, run.summary_file.stat().st_mtime_ns) == (0, before)
    assert all(word in output for word in ("teacher", "100.0%", "MB", "ms", str(run.report)))
    assert cli("distill", config=run.config, out=run.path)[0] == 0


def test_other_settings_data_or_files_are_never_overwritten(run, colours, quick, tmp_path):
    with pytest.raises(UserError, match="seed = 0, not 1"):
        tutelage.distill(colours, run.path, seed=1, **quick)
    with pytest.raises(UserError, match="epochs = 3, not open"):
        tutelage.distill(colours, run.path, **quick | {"epochs": None})
    with pytest.raises(UserError, match="other teacher weights"):
        tutelage.distill(colours, run.path, **quick | {"teacher": "none"})
    changed = shutil.copytree(colours, tmp_path / "data")
    (changed / "train/red/0.png").unlink()
    with pytest.raises(UserError, match="other images or labels"):
        tutelage.distill(changed, run.path, **quick)
    (tmp_path / "config.toml").write_text("mine")
    with pytest.raises(UserError, match="not from this run"):
        tutelage.distill(colours, tmp_path, **quick)
    with locked(run.path, None), pytest.raises(UserError, match="another command"):
        tutelage.distill(colours, run.path, **quick)


def test_score_keeps_a_file_that_the_user_corrected(colours, quick, tmp_path):
    file = tmp_path / "scores.csv"
    tutelage.score(colours, file, **quick)
    rows = read_rows(file)
    rows[0]["label"] = "green"
    corrected = write_rows(file, rows).read_bytes()
    tutelage.score(colours, file, **quick)
    assert (tmp_path / "scores.1.csv").read_bytes() == corrected


def test_photos_unlabelled_images_and_a_timm_student(quick, tmp_path, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr("timm.create_model", lambda name, pretrained, **rest: create(name, **rest))
    labelled = write_classes(tmp_path / "labelled", 10, size=(120, 90))
    more = write_classes(tmp_path / "more", 5, seed=2, size=(90, 120))
    options = quick | {"student": "test_resnet", "image_size": 80, "unlabeled": more}
    run = tutelage.distill(labelled, tmp_path / "run", **options)
    assert (run.summary["counts"]["unlabeled"], run.summary["steps"]) == (15, 9)
    assert run.settings["augment"] == "crop"
    guesses = [row for row in read_rows(run.scores) if not row["label"]]
    assert [row["suggested_label"] for row in guesses] == [
        Path(r["path"]).parent.name for r in guesses
    ]
