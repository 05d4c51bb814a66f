"""Labels that disagree, and pixels that would decode as nothing."""

import json
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image, ImageCms
from samples import CPU, png, scene, write_classes

import tutelage
from tutelage import UserError, load_image
from tutelage.data.classes import Labelling
from tutelage.data.entry import Entry
from tutelage.data.sources import read_source
from tutelage.samples.sample_set import load_samples


def labelling(*labels):
    return Labelling(Entry("", "", label) for label in labels)


def load(folder):
    return load_samples(read_source(folder), [16], CPU)


def test_spellings_are_one_class_and_symbols_are_not(capsys):
    found = labelling("frog", "frog", "Frog", "frog\u200b", "\uff46rog", "A", "a", "1", "01")
    assert found.classes == ["01", "1", "A", "a", "frog"]
    found.say_oddities()
    assert "'frog' = 'Frog'" in capsys.readouterr().err


def test_names_that_are_merely_alike_and_strays_are_pointed_out(capsys):
    labelling(*["t-shirt", "T shirts", "hat", "shoe"] * 3, "hta").say_oddities()
    errors = capsys.readouterr().err
    assert "'T shirts' and 't-shirt'" in errors and "slips: 'hta'" in errors


@pytest.mark.parametrize("both", ["cat truck", "cat|truck", "['cat', 'truck']", "truck, cat"])
def test_a_cell_of_two_classes_is_no_class(both):
    assert labelling(*["cat", "truck"] * 5, both).classes == ["cat", "truck"]


def test_a_common_name_of_two_words_is_a_class():
    assert len(labelling(*["orange", "juice", "orange juice"] * 5).classes) == 3


def test_an_image_in_two_classes_is_trained_as_neither_and_many_are_multi_label(tmp_path, capsys):
    write_classes(tmp_path, 10)
    shutil.copy(tmp_path / "red/0.png", tmp_path / "blue/also.png")
    images = load(tmp_path)
    assert list(images.conflicts.values()) == [["blue", "red"]] * 2
    assert images.labels[list(images.conflicts)].tolist() == [-1, -1]
    assert "also.png: blue, red" in capsys.readouterr().err
    shutil.copytree(tmp_path / "red", tmp_path / "green/more")
    with pytest.raises(UserError, match="multi-label"):
        load(tmp_path)


def write_grey(folder, convert, suffix="png"):
    for number in range(20):
        (own := folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        grey = np.asarray(scene(number, 32))[..., 0] // (1 + number % 2)
        Image.fromarray(convert(grey)).save(own / f"{number}.{suffix}")
    return folder


@pytest.mark.parametrize(
    ("convert", "suffix"),
    [
        (lambda grey: grey.astype("u2"), "png"),
        (lambda grey: grey.astype("u2") * 16, "png"),
        (lambda grey: grey.astype("u2") * 257, "tif"),
        (lambda grey: grey.astype("f") * 4, "tif"),
    ],
)
def test_any_depth_gives_the_eight_bit_pixels(tmp_path, convert, suffix):
    plain = load(write_grey(tmp_path / "plain", lambda grey: grey))
    deep = load(write_grey(tmp_path / "deep", convert, suffix))
    assert deep.digests == plain.digests


@pytest.mark.parametrize("convert", [lambda g: g.astype("u2") + 29_000, lambda g: g - np.int32(99)])
def test_values_far_from_zero_keep_their_contrast(tmp_path, convert):
    assert load(write_grey(tmp_path, convert, "tif")).views[16][np.arange(20)].std() > 35


def test_sixteen_bit_colour_keeps_its_low_bits(tmp_path):
    for number, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        values = np.array([200, 30, 40 + 100 * number], ">u2").tobytes()
        (tmp_path / name / "1.png").write_bytes(png(1, 1, 16, 2, b"\0" + values))
    assert load(tmp_path).views[16][np.arange(2)][:, 0, 0].tolist() == [
        [200, 30, 40],
        [200, 30, 140],
    ]


def test_prediction_scales_as_training_did(tmp_path):
    deep = write_grey(tmp_path / "deep", lambda grey: grey.astype("u2") * 16)
    plain = write_grey(tmp_path / "plain", lambda grey: grey)
    run = tutelage.distill(deep, tmp_path / "run", teacher="none", student="tiny", epochs=2)
    metadata = {entry.key: entry.value for entry in onnx.load(run.onnx).metadata_props}
    assert json.loads(metadata["preprocessing"])["deep_range"] == run.summary["deep_range"]
    assert run.summary["deep_range"] == [0, 4096]
    answers = [[row[1:3] for row in tutelage.predict(run, each / "b")] for each in (deep, plain)]
    assert answers[0] == answers[1]


def test_a_white_shape_survives(tmp_path):
    icon = Image.new("RGBA", (2, 1), "white")
    icon.putalpha(Image.fromarray(np.uint8([[255, 0]])))
    icon.save(tmp_path / "a.png")
    assert np.asarray(load_image(tmp_path / "a.png"))[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize(
    ("convert", "cause"),
    [(np.zeros_like, "blank"), (lambda _: np.asarray(scene(0, 32)), "all alike")],
)
def test_a_set_that_shows_nothing_stops(tmp_path, convert, cause):
    with pytest.raises(UserError, match=cause):
        load(write_grey(tmp_path, convert))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_without_its_end_marker_is_whole(tmp_path, progressive):
    scene(0).save(whole := tmp_path / "a.jpg", progressive=progressive)
    (tmp_path / "b.jpg").write_bytes(whole.read_bytes()[:-2])
    assert load_image(tmp_path / "b.jpg").tobytes() == load_image(whole).tobytes()


def test_a_colour_profile_is_applied_and_a_damaged_one_is_not(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "wide".encode("utf-16-be"))
    for embedded, expected in ((swapped, (40, 30, 200)), (b"damaged", (200, 30, 40))):
        Image.new("RGB", (1, 1), (200, 30, 40)).save(tmp_path / "a.png", icc_profile=embedded)
        assert load_image(tmp_path / "a.png").getpixel((0, 0)) == pytest.approx(expected, abs=1)
