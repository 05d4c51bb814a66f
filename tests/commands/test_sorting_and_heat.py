import subprocess
import sys

import numpy as np
from PIL import Image
from samples import COLOURS, scene, write_image

import tutelage
from tutelage.export.heat import heat_of
from tutelage.export.model_file import ModelFile
from tutelage.pipeline.filing import class_folders


def listing(folder):
    return {
        str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*") if it.is_file()
    }


def test_sorting_copies_and_never_moves_or_overwrites(run, cli, tmp_path):
    for number, name in enumerate(("a/1.png", "b/1.png")):
        write_image(tmp_path / name, COLOURS["red"], number)
    scene(0).save(tmp_path / "strange.png")
    (tmp_path / "sorted/red").mkdir(parents=True)
    (tmp_path / "sorted/red/1.png").write_text("mine")
    before = listing(tmp_path)
    for _ in range(2):
        assert (
            cli("predict", run.path, tmp_path, sort_into=tmp_path / "sorted", unfamiliar_above=3)[0]
            == 0
        )
        assert listing(tmp_path) == before | {
            "sorted/red/1 (2).png": before["a/1.png"],
            "sorted/red/1 (3).png": before["b/1.png"],
            "sorted/unsure/strange.png": before["strange.png"],
        }


def test_every_class_gets_a_safe_folder_of_its_own():
    folders = class_folders(["..", "a/b", "a:b", "A", "a", "unsure", "con", "é" * 300, "unsure"])
    assert folders[:7] == ["__", "a_b", "a_b (2)", "A", "a (2)", "unsure", "con_"]
    assert folders[8] == "unsure (2)" and len(folders[7].encode()) <= 200


def planted(seed, colour):
    pixels, corner = np.array(scene(seed, 42)), np.random.default_rng(seed).integers(0, 34, 2)
    pixels[corner[0] : corner[0] + 8, corner[1] : corner[1] + 8] = colour
    return pixels, corner + 4


def test_a_heat_map_finds_a_planted_patch(tmp_path):
    for number, (name, colour) in enumerate(COLOURS.items()):
        (tmp_path / "data" / name).mkdir(parents=True)
        for seed in range(100 * number, 100 * number + 40):
            Image.fromarray(planted(seed, colour)[0]).save(tmp_path / f"data/{name}/{seed}.png")
    options = {
        "teacher": "none",
        "student": "tiny",
        "epochs": 8,
        "batch_size": 16,
        "image_size": 42,
    }
    model = ModelFile(tutelage.distill(tmp_path / "data", tmp_path / "run", **options).onnx)
    for seed in range(1000, 1012):
        pixels, centre = planted(seed, list(COLOURS.values())[seed % 3])
        hottest = 6 * np.array(divmod(heat_of(model, pixels).argmax(), 7)) + 3
        assert np.abs(hottest - centre).max() <= 8


def test_heat_maps_keep_the_photos_shape_and_need_no_torch(run, tmp_path):
    photo = write_image(tmp_path / "wide.png", COLOURS["red"], 0, (90, 30))
    code = "import sys; sys.modules['torch'] = None; from tutelage.cli import main; main()"
    command = ["predict", run.path, photo, "--heat-maps", tmp_path / "heat"]
    subprocess.run([sys.executable, "-c", code, *command], check=True)
    assert Image.open(tmp_path / "heat/wide.red.jpg").size == (640, 213)
