"""Every file that is written gives its answers in the real runtimes."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from browser_example import classify_in_browser
from other_runtimes import answers_in, environment
from PIL import Image
from samples import scene
from scipy.special import softmax

import tutelage
from tutelage.export import litert_integers
from tutelage.export.compression import compress
from tutelage.export.guard_fit import largest_guard
from tutelage.export.model_file import ModelFile
from tutelage.export.onnx_file import export_onnx
from tutelage.export.shipped import ModelFacts, Shipped
from tutelage.images.camera import flat_frames, resized_as_runtimes_do
from tutelage.images.colour import Decoding
from tutelage.images.square import load_square
from tutelage.models.students import create_student
from tutelage.recipe.efforts import LARGE_STUDENT, SMALL_STUDENT

EXAMPLES = Path(__file__).parents[2] / "examples"
SIDE = 64
pytestmark = pytest.mark.xdist_group("runtimes")


@pytest.fixture(scope="module")
def onnx_files(tmp_path_factory):
    """Of each student that a default may choose, in float and with 8-bit weights."""
    folder, files = tmp_path_factory.mktemp("onnx"), []
    torch.manual_seed(0)
    for name in ("tiny", "mobile", SMALL_STUDENT, LARGE_STUDENT):
        student = create_student(name, 5, SIDE)
        guard = largest_guard(student.classifier.in_features, 5)
        for weights in (guard.directions, guard.mean, guard.others):
            weights.mul_(0.01)
        facts = ModelFacts(list("abcde"), SIDE, Decoding()).metadata()
        files += [folder / f"{name}.onnx", folder / f"{name}.int8.onnx"]
        export_onnx(Shipped(student, guard), facts, flat_frames(SIDE, 2), files[-2])
        compress(*files[-2:])
    return files


@pytest.mark.parametrize("runtime", ["opencv4", "opencv5", "openvino"])
def test_onnx_files_answer_by_the_plainest_call(onnx_files, runtime):
    pixels = np.stack(
        [np.asarray(scene(0, SIDE)), np.asarray(scene(1, SIDE)), *flat_frames(SIDE, 1)]
    )
    for file, found in zip(onnx_files, answers_in(runtime, onnx_files, pixels), strict=True):
        classes, logits = zip(*found, strict=True)
        expected = ModelFile(file).outputs(pixels).logits
        assert np.array(logits) == pytest.approx(expected, abs=0.01), file
        assert list(classes) == expected.argmax(1).tolist(), file


@pytest.fixture(scope="module")
def exported(garments, tmp_path_factory):
    options = {"teacher": "none", "student": SMALL_STUDENT, "image_size": SIDE, "epochs": 3}
    run = tutelage.distill(garments, tmp_path_factory.mktemp("run"), **options)
    tutelage.export_int8(run)
    tutelage.export_litert(run)
    tutelage.export_litert(run, int8=True)
    return run


@pytest.fixture(scope="module")
def photos(garments):
    return sorted(garments.glob("test/*/[0-4].png"))


def test_litert_files_have_the_signature_and_the_facts(exported, photos):
    from ai_edge_litert.interpreter import Interpreter

    pixels, exact = np.stack([load_square(it, SIDE) for it in photos]), ModelFile(exported.onnx)
    whole = Interpreter(str(exported.litert)).get_signature_runner()
    logits = whole(images=pixels[:1] / np.float32(255))["logits"]
    assert logits == pytest.approx(exact.outputs(pixels[:1]).logits, abs=1e-3)
    integers = Interpreter(str(exported.litert_int8))
    assert {it["dtype"] for it in integers.get_tensor_details()} == {np.uint8, np.int8, np.int32}
    assert exported.litert_int8.stat().st_size < 0.32 * exported.litert.stat().st_size
    for file in (exported.litert, exported.litert_int8):
        assert zipfile.ZipFile(file).read("labels.txt") == b"Bag\nSneaker\nTrouser\n"
        assert b"site-packages" not in file.read_bytes()
        model = tutelage.Classifier(file, min_confidence=0)
        assert model.metadata["id"] == exact.metadata["id"]
        assert {it.reason for it in model.predict(flat_frames(SIDE))} == {"unfamiliar"}
        assert np.mean([not it.reason for it in model.predict(pixels)]) > 0.8
    figures = exported.summary
    found = tutelage.evaluate(exported.litert_int8, photos[0].parents[1], frames=0)
    assert found["accuracy"] == figures["litert_int8"]["accuracy"] > 0.9
    assert "LiteRT" in exported.report.read_text()


def test_a_student_that_integers_spoil_gets_8_bit_weights_alone(
    run, colours, cli, monkeypatch, tmp_path
):
    def far_too_wide(graph, images, ranges=litert_integers._ranges):
        return {
            name: {"min": it["min"] * 999, "max": it["max"] * 999}
            for name, it in ranges(graph, images).items()
        }

    monkeypatch.setattr(litert_integers, "_ranges", far_too_wide)
    copy = tutelage.Run(shutil.copytree(run.path, tmp_path / "run"))
    status, _, errors = cli("export", copy.path, "--int8", format="litert")
    assert status == 0 and "only its weights get 8 bits" in errors
    assert copy.litert_int8.stat().st_size < 0.4 * copy.onnx.stat().st_size
    assert ModelFile(copy.litert_int8).metadata["preprocessing"]["input"].startswith("float32")


def test_mediapipe_gives_names_and_probabilities(exported, photos):
    pixels, model = np.stack([load_square(it, SIDE) for it in photos]), ModelFile(exported.onnx)
    expected = softmax(model.outputs(pixels).logits, 1)
    files = [exported.litert, exported.litert_int8]
    for found, error in zip(answers_in("mediapipe", files, pixels), (1e-4, 0.03), strict=True):
        names, scores = zip(*found, strict=True)
        assert np.abs(scores - expected).mean() < error
        assert list(names) == [model.classes[at] for at in expected.argmax(1)]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm on the PATH")
def test_the_browser_runs_8_bit_weights(exported, photos, browser, tmp_path):
    found = classify_in_browser(browser, exported, photos, tmp_path, exported.int8)
    expected = tutelage.predict(exported.int8, photos)
    assert found == [(label, pytest.approx(p, abs=0.01)) for _, label, p in expected]


def test_the_litert_example(exported, photos):
    for file in (exported.litert, exported.litert_int8):
        command = [sys.executable, EXAMPLES / "classify_with_litert.py", file, photos[0]]
        (expected,) = tutelage.Classifier(file).predict(photos[0])
        label, confidence = subprocess.check_output(command, text=True).split()[:2]
        assert (label, float(confidence)) == ("Bag", pytest.approx(expected.confidence, abs=0.02))


@pytest.mark.parametrize("runtime", ["opencv4", "opencv5"])
def test_the_camera_loop(exported, photos, tmp_path, runtime):
    frames = [load_square(photos[0], 96), load_square(photos[-1], 96), *flat_frames(96, 1)]
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / f"{number}.png")
    command = [sys.executable, EXAMPLES / "camera_loop.py", exported.onnx, tmp_path / "%d.png"]
    lines = subprocess.check_output(command, env=environment(runtime), text=True).splitlines()
    assert [line.split()[0] for line in lines] == ["Bag", "Trouser", "none"]


def test_the_runtimes_resizing_is_opencvs(tmp_path):
    picture = scene(0, 300).crop((0, 0, 300, 190))
    picture.save(tmp_path / "a.png")
    code = "import cv2; cv2.imwrite('b.png', cv2.resize(cv2.imread('a.png'), (64, 64)))"
    subprocess.run(
        [sys.executable, "-c", code], env=environment("opencv4"), cwd=tmp_path, check=True
    )
    theirs = np.asarray(Image.open(tmp_path / "b.png"), int)
    assert np.abs(resized_as_runtimes_do(picture, 64) - theirs).max() <= 1


def test_without_the_extra_one_message_gives_the_command(run, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "litert_torch", None)
    status, _, errors = cli("export", run.path, format="litert")
    assert (status, errors.count("\n")) == (2, 1) and 'pip install ".[litert]"' in errors
    assert not run.litert.exists()
