from pathlib import Path

import numpy as np
import pytest
from samples import scene, write_garments

import tutelage
from tutelage.images.camera import FLAWS, with_flaw
from tutelage.pages.robustness import frames_caveat
from tutelage.runs.statistics import paired_interval

ALONE = {"teacher": "none", "student": "tiny", "epochs": 12, "batch_size": 16}


@pytest.mark.parametrize("side", [16, 224])
@pytest.mark.parametrize("name", FLAWS)
def test_a_flaw_changes_the_picture_and_keeps_its_shape(name, side):
    pixels = np.asarray(scene(0, side))
    for seed in range(6):
        found = with_flaw(pixels, name, np.random.default_rng(seed))
        assert (found.shape, found.dtype) == (pixels.shape, np.uint8)
        assert np.abs(found - pixels.astype(int)).mean() > 1


def test_the_loss_is_told_and_camera_training_halves_it(cli, tmp_path):
    data = write_garments(tmp_path / "data", train=100, test=50)
    output = cli("distill", data, out=tmp_path / "plain", **ALONE)[1]
    assert "train with --augment camera" in output
    plain = tutelage.Run(tmp_path / "plain")
    camera = tutelage.distill(data, tmp_path / "camera", augment="camera", **ALONE)
    before, after = (
        np.mean([frames["clean"] - frames["flaws"][name]["right"] for name in FLAWS])
        for frames in (plain.summary["frames"], camera.summary["frames"])
    )
    assert after < before / 2
    assert camera.summary["student"]["accuracy"] > 0.95
    for copy in plain.summary["copies"]:  # The run's own figures leave these out.
        Path(copy).unlink()
    found = tutelage.evaluate(plain, data / "test")["frames"]
    assert found["flaws"]["blur"]["right"] == plain.summary["frames"]["flaws"]["blur"]["right"]
    assert "tilted by 20 degrees" in cli("evaluate", plain.path, data / "test")[1]
    assert "tilted by 20 degrees" in plain.report.read_text()
    assert tutelage.evaluate(plain, data / "test", frames=0)["frames"] is None


@pytest.mark.parametrize(
    ("count", "broken", "is_told"), [(150, 30, True), (150, 8, False), (8, 2, False)]
)
def test_a_loss_that_is_small_or_may_be_luck_is_no_caveat(count, broken, is_told):
    right = np.arange(count) >= broken
    flaw = {"right": right.mean(), "change_interval": paired_interval(right, np.ones(count, bool))}
    assert bool(list(frames_caveat({"clean": 1, "flaws": {"blur": flaw}}, False))) == is_told
