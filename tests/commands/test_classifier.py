import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from samples import scene, write_image

import tutelage
from tutelage import Classifier, UserError
from tutelage.export import model_file


@pytest.fixture
def photo(tmp_path):
    return write_image(tmp_path / "photo.png", (150, 110, 60), 0, (50, 40))


def test_every_form_of_an_image_gives_its_files_answer(run, photo):
    image, model = Image.open(photo), Classifier(run)
    pixels = np.asarray(image)
    forms = [str(photo), photo.read_bytes(), image, pixels, pixels[..., ::-1].copy()[..., ::-1]]
    forms += [image.convert("RGBA"), pixels / 255, pixels.astype("u2") * 257]
    (expected,) = model.predict(photo)
    for found in (
        *model.predict(forms),
        *model.predict(pixels[None]),
        *model.predict(iter([image])),
    ):
        assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-3)
    rows = list(tutelage.predict(run, forms[:4]))
    assert [path for path, _, _ in rows] == [str(photo), "#1", "#2", "#3"]
    assert {label for _, label, _ in rows} == {expected.best_guess}
    assert model.predict([]) == []


def test_a_generator_may_reuse_its_buffer(run, colours):
    def frames(buffer):
        for name in ("red", "blue"):
            buffer[:] = Image.open(colours / f"train/{name}/0.png")
            yield buffer

    answers = Classifier(run).predict(frames(np.empty((32, 32, 3), "u1")))
    assert [it.best_guess for it in answers] == ["red", "blue"]


def test_an_opened_photo_is_turned_upright_and_left_as_it_is(garments, quick, tmp_path):
    model = Classifier(tutelage.distill(garments, tmp_path, **quick))
    upright, exif = Image.open(garments / "test/Trouser/0.png"), Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90).save(stored := io.BytesIO(), "PNG", exif=exif)
    turned = Image.open(stored)
    assert model.predict(turned) == model.predict(upright) != model.predict(np.asarray(turned))
    assert turned.getexif()[0x0112] == 6


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        (np.zeros((3, 32, 32), "u1"), r"shape is \(3, 32, 32\)"),
        (np.zeros((0, 32, 3), "u1"), "shape"),
        (np.full((32, 32, 3), 200.0), "outside 0 to 1"),
        (np.full((32, 32, 3), np.nan), "outside 0 to 1"),
        (np.zeros((32, 32, 3), int), "type is int64"),
        (b"no image", "not an image"),
        (None, "not NoneType"),
        (io.BytesIO(), "not BytesIO"),
        ("missing.png", "missing.png"),
    ],
)
def test_a_bad_image_is_an_error_that_names_the_cause(run, sample, cause):
    with pytest.raises(UserError, match=cause):
        Classifier(run).predict(sample)


def test_it_applies_the_runs_limits_and_says_why_it_declined(run, colours):
    strange, usual = scene(0), colours / "train/red/0.png"
    refused, kept = Classifier(run).predict([strange, usual])
    assert (refused.label, refused.reason, kept.label, kept.reason) == ("", "unfamiliar", "red", "")
    assert refused.best_guess in Classifier(run).classes
    for options in ({"reject_unfamiliar": False}, {"unfamiliar_above": 1e9}):
        assert Classifier(run, min_confidence=0, **options).predict(strange)[0].label
    (unsure,) = Classifier(run, min_confidence=1).predict(usual)
    assert (unsure.label, unsure.reason, unsure.best_guess) == ("", "unsure", "red")


def test_it_imports_no_torch(run, photo):
    code = (
        "import sys, tutelage; tutelage.Classifier(sys.argv[1]).predict(sys.argv[2]); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, run.path, photo], check=True)


def test_predict_opens_a_model_once_unless_it_changes(run, photo, tmp_path, monkeypatch):
    opened, open_runtime = [], model_file.open_runtime
    monkeypatch.setattr(
        model_file, "open_runtime", lambda *it: opened.append(it) or open_runtime(*it)
    )
    (file := tmp_path / "model.onnx").write_bytes(run.onnx.read_bytes())
    assert list(tutelage.predict(file, photo)) == list(tutelage.predict(file, photo))
    assert len(opened) == 1
    file.write_bytes(b"damaged")
    with pytest.raises(UserError, match="not a model"):
        tutelage.predict(file, photo)
