import shutil

import numpy as np
import pytest
from samples import COLOURS, read_rows, write_classes, write_image

import tutelage
from tutelage.pages.wording import caveats

SCRIPT = "<img src=x onerror=document.title='hacked'>"
NAMES = [SCRIPT, "=1+1", "$x^$ café {{7}} " + "long" * 30]


@pytest.fixture(scope="module")
def messy(quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("messy")
    colours = dict(zip(NAMES, COLOURS.values(), strict=True))
    train = write_classes(folder / "data/Training", 25, colours=colours)
    write_classes(folder / "data/valid", 4, seed=1, colours=colours)
    write_image(train / NAMES[1] / "<b>wrong.png", COLOURS["blue"], 9)
    (train / NAMES[1] / "<i>broken.png").write_text("no")
    shutil.copy(folder / "data/valid" / NAMES[0] / "0.png", train / NAMES[0] / "twin.png")
    return tutelage.distill(folder / "data", folder / "run", **quick)


@pytest.mark.parametrize("width", [1280, 390, 360])
def test_the_page_is_offline_fits_the_screen_and_shows_names_as_text(messy, browser, width):
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(messy.report.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [messy.report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    matrix = page.locator(".matrix").bounding_box()
    assert matrix["x"] + matrix["width"] <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("[onerror], b, i, script").count() == 0
    assert "of 12 validation images" in page.inner_text("#verdict")
    assert page.locator(".suspects del").all_inner_texts() == [NAMES[1]]
    assert page.locator(".suspects ins").all_inner_texts() == [SCRIPT]
    text = page.inner_text("main")
    assert all(name in text for name in (*NAMES, "<b>wrong.png", "<i>broken.png", "twin.png"))
    assert str(messy.path.parent) not in messy.report.read_text()


def test_names_are_no_formulas_in_a_csv_and_survive_the_round_trip(messy, quick, cli, tmp_path):
    assert "'=1+1" in {row["label"] for row in read_rows(messy.scores)}
    assert ",'=1+1," in cli("predict", messy.path, messy.path.parent / "data/valid")[1]
    tutelage.score(messy.scores, tmp_path / "again.csv", **quick)
    assert (tmp_path / "again.csv").read_bytes() == messy.scores.read_bytes()


def test_a_thousand_classes_fit_in_ten_megabytes(quick, tmp_path):
    rng = np.random.default_rng(0)
    for name in range(1000):
        for index in range(3):
            split = "train" if index else "test"
            file = tmp_path / "data" / split / f"class {name}" / f"{index}.bmp"
            write_image(file, rng.integers(256, size=3), [name, index], (48, 48))
    options = quick | {"epochs": 1, "batch_size": 100, "student": "vanilla"}
    run = tutelage.distill(tmp_path / "data", tmp_path / "run", **options)
    assert run.report.read_text().count('class="thumbnail"') == 2000 + 24
    assert run.report.stat().st_size < 10e6


def test_a_class_that_is_never_found_is_named(run):
    summary = run.summary
    assert "finds no held-out" not in " ".join(caveats(summary))
    summary["student"]["recall"][2] = 0.0
    assert "finds no held-out image of 'red'" in " ".join(caveats(summary))
