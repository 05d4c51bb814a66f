"""Several labels an image, through every command."""

import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from samples import COLOURS, read_rows, write_rows, write_tagged

import tutelage
from tutelage.images.square import load_square


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_tagged(tmp_path_factory.mktemp("tagged"))


@pytest.fixture(scope="module")
def options(quick):
    return quick | {"epochs": 5, "augment": "none"}


@pytest.fixture(scope="module")
def tagger(data, options, tmp_path_factory):
    return tutelage.distill(data, tmp_path_factory.mktemp("tagger"), **options)


@pytest.fixture(scope="module")
def tests(data):
    return {it["path"]: it["label"] for it in read_rows(data) if it["split"] == "test"}


def test_the_run_has_its_figures_and_goes_on(tagger, data, options, cli):
    student = tagger.summary["student"]
    assert student["macro_f1"] > 0.95 and student["mean_average_precision"] > 0.95
    assert len(student["precision_intervals"]) == len(student["recall_intervals"]) == 3
    assert "macro F1" in tagger.report.read_text() and tagger.settings["multi_label"]
    before = tagger.onnx.read_bytes()
    tagger.onnx.unlink()
    status, output, _ = cli("distill", data, out=tagger.path, **options)
    assert (status, tagger.onnx.read_bytes()) == (0, before) and "test macro F1" in output


def test_the_file_alone_gives_what_predict_and_the_classifier_give(tagger, tests, cli):
    session, model = onnxruntime.InferenceSession(tagger.onnx), tutelage.Classifier(tagger)
    thresholds = json.loads(session.get_modelmeta().custom_metadata_map["thresholds"])
    pixels = np.stack([load_square(path, 32, model._model.decoding) for path in tests])
    [logits] = session.run(None, {"images": pixels.transpose(0, 3, 1, 2) / np.float32(255)})
    given = 1 / (1 + np.exp(-logits)) >= thresholds
    expected = [{*np.array(model.classes)[own]} for own in given]
    assert [set(it.labels) for it in model.predict(tests)] == expected
    printed = {path: set() for path in tests}
    rows = list(csv.DictReader(io.StringIO(cli("predict", tagger.path, *tests)[1])))
    for row in rows:
        printed[row["path"]] |= {row["label"]} - {""}
    assert list(printed.values()) == expected and {row["path"] for row in rows} == set(tests)


def test_the_example_prints_each_tag(tagger, tests):
    photo = next(path for path in tests if tests[path] == "blue|red")
    example = Path(__file__).parents[2] / "examples/classify_photo.py"
    output = subprocess.check_output([sys.executable, example, tagger.onnx, photo], text=True)
    assert output.split()[::2] == ["blue", "red"]


def test_sorting_and_heat_maps_go_by_each_tag(tagger, tests, tmp_path):
    both, none = (next(path for path in tests if tests[path] == it) for it in ("blue|red", ""))
    tutelage.predict(tagger, [both, none], sort_into=tmp_path / "a", heat_maps=tmp_path / "b")
    assert sorted(it.parent.name for it in tmp_path.glob("a/*/*")) == ["[]", "blue", "red"]
    assert len(list(tmp_path.glob("b/*"))) == 3


def test_evaluate_agrees_with_the_run_and_sets_it_against_one_label(tagger, run, data, cli):
    found = tutelage.evaluate(tagger, data, split="test", against=run)
    assert found["macro_f1"] == pytest.approx(tagger.summary["student"]["macro_f1"], abs=0.02)
    assert found["against"]["verdict"] == "better"
    assert tutelage.evaluate(tagger, data, against=tagger)["against"]["fixed"] == 0
    output = cli("evaluate", tagger.path, data, against=run.path)[1]
    assert "Macro F1" in output and "of their tags" in output
    assert "multi-label" in cli("evaluate", run.path, data)[2]


def test_missing_tags_are_found_and_learnt_in_spite_of(data, options, tmp_path):
    rng, rows = np.random.default_rng(0), read_rows(data)
    spoilt = [
        row | {"label": "|".join(it for it in row["label"].split("|") if rng.random() > 0.3)}
        if row["split"] == "train"
        else row
        for row in rows
    ]
    file = write_rows(tmp_path / "spoilt.csv", spoilt)
    run = tutelage.distill(file, tmp_path / "run", multi_label=True, **options)
    assert run.summary["student"]["macro_f1"] > 0.93
    pairs = zip(read_rows(run.scores), rows, strict=True)
    assert (
        np.mean([it["suggested_label"].strip("[]") == true["label"] for it, true in pairs]) > 0.93
    )


def test_an_edited_scores_file_and_new_images_make_the_next_version(tagger, colours, tmp_path):
    old = tutelage.Run(shutil.copytree(tagger.path, tmp_path / "run"))
    rows = read_rows(old.scores)
    rows[0]["label"], rows[1]["label"] = "red|blue|green", "[]"
    write_rows(old.scores, rows)
    new = tutelage.distill(
        from_run=old.path, unlabeled=colours / "test", others=colours / "train/red"
    )
    assert [it["label"] for it in read_rows(new.scores)[:2]] == ["red|blue|green", "[]"]
    assert new.summary["counts"]["unlabeled"] == 24 and "macro_f1" in new.summary["against"]


def test_exports_keep_the_thresholds(tagger, tests, tmp_path):
    run = tutelage.Run(shutil.copytree(tagger.path, tmp_path / "run"))
    assert tutelage.export_int8(run)["int8"]["macro_f1"] > 0.95
    assert tutelage.export_litert(run, int8=True)["litert_int8"]["macro_f1"] > 0.95
    for file in (run.int8, run.litert_int8):
        answers = tutelage.Classifier(file).predict(tests)
        pairs = zip(answers, tests.values(), strict=True)
        assert np.mean(["|".join(sorted(it.labels)) == label for it, label in pairs]) > 0.9


def test_a_comparison_goes_by_mean_average_precision(data, options, cli, tmp_path):
    short = options | {"epochs": 2, "seeds": 2, "workers": 1}
    output = cli("compare", data, out=tmp_path, arms="baseline,easy-to-hard,self-paced", **short)[1]
    arm = json.loads((tmp_path / "compare.json").read_text())["arms"]["baseline"]
    assert "test mean average precision" in output
    assert arm["mean"] == pytest.approx(np.mean(arm["mean_average_precision"]))


def test_a_pretrained_student_after_a_glance(data, quick, tmp_path):
    options = quick | {"student": "mobile", "glance_size": 32, "epochs": 2, "max_size": "2MB"}
    summary = tutelage.distill(data, tmp_path, **options).summary
    assert (
        summary["classes"] == sorted(COLOURS) and summary["student"]["mean_average_precision"] > 0.8
    )
