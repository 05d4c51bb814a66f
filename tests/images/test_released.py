"""Models and corrections from before the decoder had a version."""

import numpy as np
import pytest
from image_files import deep_png, deep_tiff, grey_profile, srgb_profile
from PIL import Image
from samples import CPU

import tutelage
from tutelage._runtime.digests import digest
from tutelage.data.entry import Entry
from tutelage.export.model_file import ModelFile
from tutelage.export.onnx_file import set_metadata
from tutelage.images.square import load_square
from tutelage.runs.migrations.pixels import as_released, released_contents
from tutelage.samples.sample_set import load_samples

RAMP = np.arange(64 * 64).reshape(64, 64).astype("u2")


@pytest.fixture
def earlier(tmp_path):
    """Files that now give other pixels, and those that they gave at a range of 0 to 4,096."""
    spot, opaque = RAMP.copy(), np.full_like(RAMP, 65535)
    spot[0, 0] = 30_000
    grey, colour = (RAMP // 20).astype("u1"), np.dstack([RAMP // 30, RAMP.T // 16, RAMP // 99])
    colour = colour.astype("u1")
    Image.fromarray(spot).save(tmp_path / "spot.png")
    Image.fromarray(grey).save(tmp_path / "grey.png", icc_profile=grey_profile(1))
    Image.fromarray(colour).save(tmp_path / "named.png", icc_profile=srgb_profile(swapped=True))
    given = {
        tmp_path / "spot.png": (spot // 16).clip(0, 255),
        tmp_path / "grey.png": grey,
        tmp_path / "named.png": colour,
        deep_png(tmp_path / "alpha.png", np.dstack([RAMP, opaque])): RAMP >> 8,
        deep_tiff(tmp_path / "negative.tif", RAMP.T, 0): RAMP.T // 16,
    }
    return {
        str(file): np.broadcast_to(np.atleast_3d(pixels), (64, 64, 3)).astype("u1")
        for file, pixels in given.items()
    }


def digests(earlier):
    return [digest((64, 64), pixels.tobytes()) for pixels in earlier.values()]


def test_the_digests_in_stored_corrections_can_still_be_worked_out(earlier, tmp_path):
    found = released_contents([str(tmp_path / "lost.png"), *earlier], np.ones(6, bool), CPU)
    assert found == [b"", *digests(earlier)]


def test_a_set_can_be_seen_as_it_was(earlier):
    entries = [
        Entry(path=file, file=file, label="ab"[row % 2], split="train")
        for row, file in enumerate(earlier)
    ]
    images = load_samples(entries, [64], CPU)
    assert not set(images.digests[:3]) & set(digests(earlier))
    assert images.contents[1:3] == digests(earlier)[1:3]
    assert as_released(images, CPU).digests == digests(earlier)


def model_with(run, file, **preprocessing):
    file.write_bytes(run.onnx.read_bytes())
    set_metadata(file, {"classes": list("abc"), "preprocessing": {"size": 32, **preprocessing}})
    return ModelFile(file)


def test_a_model_that_names_no_version_is_fed_as_before(earlier, run, tmp_path):
    model = model_with(run, tmp_path / "a.onnx", deep_range=[0, 4096], applies_profiles=True)
    for file, pixels in earlier.items():
        assert (load_square(file, 64, model.decoding) == pixels).all(), file


def test_a_model_of_a_later_decoder_is_refused(run, tmp_path):
    with pytest.raises(tutelage.UserError, match="later Tutelage"):
        model_with(run, tmp_path / "a.onnx", decoder_version=99)
