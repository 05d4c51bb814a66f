"""examples/classify_photo.py feeds a model what Tutelage feeds it."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from image_files import grey_profile, srgb_profile
from PIL import Image

from tutelage.export.model_file import ModelFile
from tutelage.export.onnx_file import set_metadata
from tutelage.export.shipped import ModelFacts
from tutelage.images.colour import Decoding
from tutelage.images.square import load_square

EXAMPLE = Path(__file__).parents[1] / "examples" / "classify_photo.py"
NOISE = np.random.default_rng(0).integers(0, 256, (40, 40, 4), dtype=np.uint8)
CURVE = ((-16384.0, 0.0), (0.0, 80.0), (32.0, 256.0))


@pytest.mark.parametrize(
    ("values", "profile", "decoding"),
    [
        (NOISE, None, Decoding()),
        (NOISE[..., :3], srgb_profile(swapped=True), Decoding()),
        (NOISE[..., :3], b"damaged", Decoding()),
        (NOISE[..., 0], grey_profile(1.8), Decoding()),
        (NOISE[..., 0].astype("u2") * 16, None, Decoding((0, 4096))),
        (np.where(NOISE[..., 0] < 9, -9999, NOISE[..., 0] / 8).astype("f4"), None, None),
    ],
)
def test_the_example_gives_the_same_input(run, tmp_path, monkeypatch, values, profile, decoding):
    model, photo = tmp_path / "student.onnx", tmp_path / "photo.tif"
    model.write_bytes(run.onnx.read_bytes())
    facts = ModelFacts(list("abc"), 32, decoding or Decoding((0, 32), deep_curve=CURVE))
    set_metadata(model, facts.metadata())
    Image.fromarray(values).save(photo, icc_profile=profile)
    monkeypatch.setattr("sys.argv", ["", str(model), str(photo)])
    fed = runpy.run_path(str(EXAMPLE))["images"][0].transpose(1, 2, 0) * 255
    assert np.abs(fed - load_square(photo, 32, ModelFile(model).decoding)).max() < 2.1
