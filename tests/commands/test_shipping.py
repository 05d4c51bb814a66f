import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from browser_example import classify_in_browser
from PIL import Image
from samples import COLOURS, write_classes, write_image

import tutelage
from tutelage import Settings, UserError
from tutelage.export import compression
from tutelage.export.model_file import ModelFile
from tutelage.export.runtimes import to_model_input
from tutelage.export.shipped import calibrate
from tutelage.images.square import load_square
from tutelage.runs import confidence


def rows_of(output):
    return list(csv.DictReader(io.StringIO(output)))


@pytest.mark.parametrize(
    ("size", "count"), [("3MB", 3e6), ("0.8 mb", 8e5), ("2MiB", 2**21), (99, 99)]
)
def test_sizes(size, count):
    assert Settings(max_size=size).max_size == count


def test_a_budget_picks_the_student_and_every_figure_is_that_files(colours, quick, tmp_path):
    run = tutelage.distill(colours, tmp_path, **quick | {"student": None, "max_size": "0.3MB"})
    student = run.summary["student"]
    assert (student["name"], student["bytes"]) == ("tiny", run.onnx.stat().st_size)
    assert student["bytes"] <= 300_000
    assert tutelage.evaluate(run, colours / "test")["accuracy"] == student["accuracy"] > 0.9
    with pytest.raises(UserError, match="8-bit weights already"):
        tutelage.export_int8(run)


def test_an_impossible_budget_names_the_smallest_which_then_works(colours, quick, passes, tmp_path):
    options = quick | {"student": None}
    with pytest.raises(UserError, match=r"smallest possible, with --student tiny") as refusal:
        tutelage.distill(colours, tmp_path, max_size="50kB", **options)
    assert passes == []
    least = str(refusal.value).split()[-1]
    size = tutelage.distill(colours, tmp_path, max_size=least, **options).onnx.stat().st_size
    assert 0.9 < size / Settings(max_size=least).max_size <= 1


def test_the_first_layers_are_rounded_finely(run, tmp_path):
    compression.compress(run.onnx, tmp_path / "small.onnx")
    graph = onnx.load(tmp_path / "small.onnx").graph
    kinds = {tensor.name: tensor.data_type for tensor in graph.initializer}
    casts = [kinds.get(node.input[0]) for node in graph.node if node.op_type == "Cast"]
    assert casts[0] == onnx.TensorProto.FLOAT16 and onnx.TensorProto.INT8 in casts


def test_compressed_weights_give_nearly_the_same_logits(run, tmp_path):
    compression.compress(run.onnx, tmp_path / "small.onnx")
    pixels = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype="u1")
    found, expected = (ModelFile(f).outputs(pixels)[0] for f in (tmp_path / "small.onnx", run.onnx))
    assert found == pytest.approx(expected, abs=0.05 * float(abs(expected).max()))
    assert (tmp_path / "small.onnx").stat().st_size < 0.3 * run.onnx.stat().st_size


@pytest.mark.parametrize("too_sure_by", [0.3, 3])
def test_calibration_finds_the_true_scale(too_sure_by):
    torch.manual_seed(0)
    layer, logits = torch.nn.Linear(4, 4, bias=False), 2 * torch.randn(2000, 4)
    layer.weight.data = too_sure_by * torch.eye(4)
    calibrate(layer, logits, logits.softmax(1).multinomial(1)[:, 0])
    assert layer.weight.diag().tolist() == pytest.approx([1] * 4, abs=0.1)


def test_what_confidence_is_worth():
    sure, right = np.repeat([0.55, 0.95], 40), np.r_[[True, False] * 20, [True] * 40]
    alone = np.arange(80)
    assert confidence.calibration_error(sure, right) == pytest.approx(0.05)
    keys = ("at_least", "answered", "count", "accuracy")
    rows = confidence.threshold_table(sure, right, alone)[1:3]
    assert [[row[key] for key in keys] for row in rows] == [[0.5, 1, 80, 0.75], [0.6, 0.5, 40, 1]]
    assert rows[1]["interval"] == pytest.approx((0.912, 1), abs=1e-3)
    assert confidence.recommended_threshold(sure, right, alone) == 0.6
    assert confidence.recommended_threshold(sure, ~right, alone) is None


@pytest.mark.parametrize(
    ("count", "shots", "least"), [(15, 1, None), (19, 1, None), (60, 1, 0), (60, 6, None)]
)
def test_no_threshold_is_recommended_on_a_few_right_answers(count, shots, least):
    sure, right = np.linspace(0.5, 1, count), np.ones(count, bool)
    assert confidence.recommended_threshold(sure, right, np.arange(count) // shots) == least


def test_top_k_and_the_least_confidence(run, colours, cli):
    rows = rows_of(
        cli("predict", run.path, colours / "test/red/0.png", top_k=5, min_confidence=0.5)[1]
    )
    assert [row["label"] for row in rows] == [
        "red",
        *sorted(["green", "blue"], key=[it["guess"] for it in rows].index),
    ]
    assert sum(float(row["confidence"]) for row in rows) == pytest.approx(1, abs=1e-3)
    assert cli("predict", run.path, colours, top_k=0)[0] == 2


def test_the_files_beside_the_model_agree_with_it(run, colours):
    model, graph = ModelFile(run.onnx), onnx.load(run.onnx)
    assert json.loads(run.model_facts.read_text()) == model.metadata
    assert [output.name for output in graph.graph.output] == ["logits"]
    assert (graph.opset_import[0].version, graph.ir_version) == (13, 7)
    pixels = load_square(colours / "test/red/0.png", 32)[None]
    logits = tutelage.load_student(run.path)(torch.from_numpy(to_model_input(pixels)))
    assert logits.detach().numpy() == pytest.approx(model.outputs(pixels)[0], abs=1e-4)


def test_evaluate_names_mistakes_unknown_classes_and_training_images(run, colours, cli, tmp_path):
    write_classes(tmp_path, 4, seed=9, colours=COLOURS | {"grey": (128, 128, 128)})
    (tmp_path / "red").rename(tmp_path / "Red")
    wrong = write_image(tmp_path / "blue/wrong.png", COLOURS["red"], 0)
    trained = next(row for row in csv.DictReader(run.scores.open()) if row["split"] == "train")
    seen = shutil.copy(trained["path"], tmp_path / trained["label"] / "old.png")
    found = json.loads(cli("evaluate", run.path, tmp_path, "--json")[1])
    assert (found["accuracy"], found["count"], found["unseen_accuracy"]) == (13 / 14, 14, 12 / 13)
    assert found["classes"]["red"] == {"count": 4, "precision": 0.8, "recall": 1} | {
        "recall_interval": pytest.approx([0.51, 1], abs=0.01)
    }
    assert (found["unknown_classes"], found["trained_on"]) == ({"grey": 4}, [str(seen)])
    assert found["confusions"] == [["blue", "red", 1]]
    assert [mistake["path"] for mistake in found["mistakes"]] == [str(wrong)]
    output = cli("evaluate", run.path, tmp_path)[1]
    assert all(text in output for text in ("92.9% (", "old.png", "'grey'", "wrong.png"))
    assert tutelage.evaluate(run.onnx, colours, split="test")["count"] == 24


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm on the PATH")
def test_the_browser_agrees_with_predict(run, browser, tmp_path):
    photos = []
    for number, size in enumerate([(300, 200), (20, 45), (32, 32)]):
        photos.append(
            write_image(tmp_path / f"{number}.png", (125, 120, 60 + 30 * number), 0, size)
        )
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(photos[0]).save(tmp_path / "turned.jpg", exif=exif)
    photos.append(tmp_path / "turned.jpg")
    expected = [
        (label, pytest.approx(p, abs=0.003)) for _, label, p in tutelage.predict(run, photos)
    ]
    assert classify_in_browser(browser, run, photos, Path(tmp_path)) == expected
