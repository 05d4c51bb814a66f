import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from samples import scene, write_image

import tutelage
from tutelage.export.compression import compress
from tutelage.export.model_file import ModelFile
from tutelage.export.onnx_file import trace
from tutelage.export.runtimes import open_session, to_model_input
from tutelage.images.square import load_square
from tutelage.models.students import create_student

EXAMPLE = Path(__file__).parents[2] / "examples" / "classify_photo.py"


@pytest.fixture
def copy(run, tmp_path):
    return tutelage.Run(shutil.copytree(run.path, tmp_path / "run"))


@pytest.mark.parametrize("count", [1, 5])
def test_the_file_stands_alone_and_agrees_with_pytorch(run, colours, tmp_path, count):
    classifier = ModelFile(Path(shutil.copy(run.onnx, tmp_path)))
    student = create_student("tiny", 3, 32).eval()
    student.load_state_dict(load_file(run.weights))
    pixels = np.stack([load_square(colours / f"test/red/{i}.png", 32) for i in range(count)])
    expected = student(torch.from_numpy(to_model_input(pixels))).detach().numpy()
    logits, unfamiliarity = classifier.outputs(pixels)
    centred = expected - expected.mean(1, keepdims=True)
    assert logits - unfamiliarity[:, None] == pytest.approx(centred, abs=1e-4)
    assert classifier.classes == ["blue", "green", "red"]


def test_the_file_holds_no_path_of_this_machine(run):
    assert b"site-packages" not in run.onnx.read_bytes()
    assert b"students.py" not in run.onnx.read_bytes()


def test_the_example_agrees_with_predict(run, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = tmp_path / "photo.jpg"
    Image.open(write_image(photo, (120, 125, 60), 0, (1700, 1300))).copy().save(photo, exif=exif)
    printed = subprocess.check_output([sys.executable, EXAMPLE, run.onnx, photo], text=True)
    (expected,) = tutelage.predict(run, photo)
    assert printed.split() == [expected.label, f"{expected.confidence:.4f}"]


def test_predict_passes_over_a_broken_file_and_names_it(run, colours, cli, tmp_path):
    (tmp_path / "broken.png").write_text("no")
    status, output, errors = cli("predict", run.path, tmp_path, colours / "test/red/0.png")
    assert (status, len(output.splitlines())) == (0, 2)
    assert "broken.png" in errors


def test_int8_is_smaller_and_as_accurate(copy, colours, cli):
    status, output, _ = cli("export", copy.path, "--int8")
    assert status == 0
    assert [line.split()[0] for line in output.splitlines()[1:3]] == ["float", "int8"]
    assert copy.int8.stat().st_size < 0.4 * copy.onnx.stat().st_size
    found = list(tutelage.predict(copy.int8, colours / "test"))
    accuracy = np.mean([Path(path).parent.name == label for path, label, _ in found])
    assert accuracy == copy.summary["int8"]["accuracy"] >= copy.summary["student"]["accuracy"]


@pytest.mark.parametrize("groups", [1, 2, 48])
def test_rounding_errors_cancel_on_images_like_those_seen(tmp_path, groups):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(
        torch.nn.Conv2d(3, 48, 1), torch.nn.Conv2d(48, 48, 3, groups=groups)
    )
    pixels = np.stack([np.asarray(scene(seed, 24)) for seed in range(40)])
    trace(layers, 24, tmp_path / "float.onnx")
    fresh = {"images": to_model_input(pixels[32:])}

    def error(seen):
        compress(tmp_path / "float.onnx", tmp_path / "small.onnx", seen)
        exact, found = (
            open_session(tmp_path / f"{it}.onnx").run(None, fresh)[0] for it in ("float", "small")
        )
        return np.abs(found - exact).mean()

    assert error(pixels[:32]) < 0.6 * error(None)


def test_int8_that_loses_accuracy_is_refused_and_nothing_is_written(copy, cli, monkeypatch):
    monkeypatch.setattr("tutelage.export.compression.LEVELS", 0.4)  # Every weight rounds to 0.
    before = sorted(copy.path.iterdir())
    status, _, errors = cli("export", copy.path, "--int8")
    assert (status, sorted(copy.path.iterdir())) == (2, before)
    assert "nothing was written" in errors


def test_every_export_has_the_students_id_and_date(copy, garments, quick, tmp_path):
    tutelage.export_int8(copy)
    whole, small = (ModelFile(file).metadata for file in (copy.onnx, copy.int8))
    assert (whole["id"], whole["date"]) == (small["id"], small["date"])
    assert abs(date.fromisoformat(whole["date"]) - date.today()).days <= 1
    other = tutelage.distill(garments, tmp_path / "other", **quick)
    assert ModelFile(other.onnx).metadata["id"] != whole["id"]
