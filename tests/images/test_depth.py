import numpy as np
import pytest
from image_files import deep_png, deep_tiff
from PIL import Image
from samples import CPU, scene

import tutelage
from tutelage.export.model_file import ModelFile
from tutelage.images.depth import extent, to_levels
from tutelage.images.square import load_square
from tutelage.images.store import build_store

GREYS = np.stack([np.asarray(scene(seed, 64))[..., 0] for seed in range(12)])
COLOUR = np.dstack(GREYS[:3]).astype("u2")


def save_all(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for number, values in enumerate(images):
        Image.fromarray(values).save(folder / f"{number:02}.tif")
    return sorted(map(str, folder.iterdir()))


def seen(files):
    return build_store(list(map(str, files)), [64], CPU).views[64][:].astype(int)


def noise(level, dtype, count=12, seed=0):
    return np.random.default_rng(seed).normal(level, 30, (count, 64, 64)).astype(dtype)


@pytest.mark.parametrize("side", [1, 2, 5])
@pytest.mark.parametrize(
    ("dtype", "level", "near", "far"),
    [
        ("u2", 1000, 3000, 30_000),
        ("u2", 50_000, 47_000, 100),
        ("i4", -500, 800, 10**7),
        ("f4", 0, -2000, -1e6),
    ],
)
def test_rare_values_stand_apart_from_the_rest_and_each_other(
    tmp_path, dtype, level, near, far, side
):
    images = noise(level, dtype)
    images[0, :side, :side], images[1, :side, :side] = near, far
    found = np.sign(far - level) * seen(save_all(tmp_path, images))[..., 0]
    assert found[1, 0, 0] > found[0, 0, 0] + 20 > found[2:].max() + 40
    assert found[2:].std() > 10


def test_spots_on_an_empty_ground_keep_their_order(tmp_path):
    images = np.zeros((12, 64, 64), "u2")
    images[:, 0, 0], images[:, 0, 1] = np.arange(1, 13) * 4000, 2000
    assert (np.diff(seen(save_all(tmp_path, images))[:, 0, 0, 0]) > 0).all()


@pytest.mark.parametrize("columns", [1, 5, 50, 64])
@pytest.mark.parametrize(
    ("dtype", "base", "fills"),
    [
        ("f4", 0, [-9999]),
        ("f4", 0, [np.finfo("f4").min, 9.97e36]),
        ("f4", 0, [np.nan, np.inf]),
        ("i4", 0, [-32768, -9999]),
        ("u2", 0, [65535]),
        ("u2", 3000, [0]),
    ],
)
def test_no_data_values_leave_the_rest_its_contrast(tmp_path, dtype, base, fills, columns):
    images = GREYS.astype(dtype) + base
    images[:3, :, :columns] = np.resize(fills, 64)[:, None]
    found = seen(save_all(tmp_path, images))[3:, ..., 0]
    assert found.std() > GREYS.std() / 3
    assert np.corrcoef(found.ravel(), GREYS[3:].ravel())[0, 1] > 0.999


@pytest.mark.parametrize("curve", [None, ((0, 0), (4096, 170.67), (65536, 256))])
def test_a_large_image_is_scaled_as_its_parts_are(curve):
    values = np.random.default_rng(0).integers(0, 2**16, (9, 10_000)).astype(">u2")
    parts = [to_levels(row, (0, 4096), curve) for row in values]
    assert (to_levels(values, (0, 4096), curve) == parts).all()
    assert extent(values) == extent(values.astype(int))


def test_a_set_with_no_outliers_has_no_curve_and_test_images_give_it_none(tmp_path):
    images = GREYS.astype("u2") * 16
    images[-1, 0, 0] = 60_000
    decoding = build_store(save_all(tmp_path, images), [], CPU, None, np.arange(12) < 11).decoding
    assert (decoding.deep_range, decoding.deep_curve) == ((0, 4096), None)


@pytest.mark.parametrize("opaque", [65535, 4095])
@pytest.mark.parametrize(
    "write",
    [
        deep_png,
        lambda file, values: deep_tiff(file, values, 2, extra=2),
        lambda file, values: deep_tiff(file, values, 2, ">", extra=2),
        lambda file, values: deep_tiff(file, values, 2, ">", extra=2, deflate=True),
        lambda file, values: deep_tiff(file, values, 2, extra=1),
        lambda file, values: deep_tiff(file, values, 2, extra=0),
    ],
)
def test_twelve_bit_colour_with_a_fourth_band_is_the_8_bit_image(tmp_path, write, opaque):
    file = write(tmp_path / "a", np.dstack([COLOUR * 16, np.full((64, 64), opaque)]))
    assert (seen([file])[0] == COLOUR).all()


@pytest.mark.parametrize("bands", [1, 3])
def test_what_is_transparent_is_white_and_leaves_the_scale_alone(tmp_path, bands):
    values = np.dstack([COLOUR[..., :bands] * 16, np.full((64, 64), 65535)])
    values[:9, :, :-1], values[:9, :, -1] = 60_000, 0
    found = seen([deep_png(tmp_path / "a.png", values)])[0]
    assert (found[:9] == 255).all() and (found[9:] == COLOUR[9:, :, :bands]).all()


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_white_is_zero_is_no_negative(tmp_path, order, deflate):
    values = 65535 - GREYS[0].astype("u2") * 257
    file = deep_tiff(tmp_path / "a.tif", values, 0, order, deflate=deflate)
    assert (np.asarray(tutelage.load_image(file))[..., 0] == GREYS[0]).all()


def test_a_model_is_fed_through_the_curve_that_it_was_trained_with(tmp_path):
    for seed, (name, value) in enumerate({"dim": 3000, "bright": 30_000}.items()):
        images = noise(1000, "u2", seed=seed)
        images[:, 9:11, 9:11] = value
        save_all(tmp_path / "data" / name, images)
    run = tutelage.distill(
        tmp_path / "data", tmp_path / "run", teacher="none", student="tiny", epochs=1
    )
    files = sorted(tmp_path.glob("data/*/*"))
    fed = [load_square(file, 64, ModelFile(run.onnx).decoding) for file in files]
    assert (fed == seen(files)).all() and fed[0].max() > fed[-1].max()
