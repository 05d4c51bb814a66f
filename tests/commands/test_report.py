import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from samples import COLOURS, read_rows, write_classes, write_image

import tutelage
from tutelage.pages.next_step import next_step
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
    assert "of 12 images" in page.inner_text("#verdict")
    assert page.locator(".suspects del").all_inner_texts() == [NAMES[1]]
    assert page.locator(".suspects ins").all_inner_texts() == [SCRIPT]
    text = page.text_content("main")
    assert all(name in text for name in (*NAMES, "<b>wrong.png", "<i>broken.png", "twin.png"))
    assert str(messy.path.parent) not in messy.report.read_text()


@pytest.fixture(scope="module")
def mistaken(quick, tmp_path_factory):
    """Two test photos are in the wrong class, which is too few for an estimate."""
    folder = tmp_path_factory.mktemp("mistaken")
    write_classes(folder / "data/train", 60, size=(90, 45))
    write_classes(folder / "data/test", 20, seed=1, size=(90, 45))
    for number, name in enumerate(("red", "green")):
        write_image(folder / f"data/test/{name}/stray.png", COLOURS["blue"], number, (90, 45))
    return tutelage.distill(folder / "data", folder / "my run", image_size=32, **quick)


@pytest.mark.parametrize("size", [(1280, 720), (390, 750)])
def test_the_first_screen_has_the_figure_its_range_and_one_next_step(mistaken, browser, size):
    page = browser.new_page(viewport={"width": size[0], "height": size[1]})
    page.goto(mistaken.report.as_uri())
    for part in ("#verdict", "#sureness", "#next pre", "#next a"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert "'my run'" in page.inner_text("#next pre")
    first = page.inner_text("main").partition("About these figures")[0]
    assert not any(term in first for term in ("student", "teacher", "recall", "held-out", "epoch"))
    order = page.eval_on_selector_all("h2", "all => all.map(it => it.id)")
    assert order[1:4] == ["classes", "mistakes", "confidence"] and order[-1] == "training"
    for link in page.eval_on_selector_all(
        "a:not(.close)", "all => all.map(it => it.getAttribute('href'))"
    ):
        assert page.locator(link).count() if link[0] == "#" else (mistaken.path / link).exists()


def test_a_mistake_opens_large_in_its_shape_and_a_doubtful_label_is_called_so(mistaken, browser):
    page = browser.new_page(viewport={"width": 1000, "height": 700})
    page.goto(mistaken.report.as_uri())
    card = page.locator("#mistake-0")
    assert "may be wrong" in card.inner_text() or "probably blue" in card.inner_text()
    card.locator(".open").click()
    picture, heat = card.locator("img").all()
    assert picture.bounding_box()["height"] > 400
    assert [it.evaluate("it => it.naturalWidth / it.naturalHeight") for it in (picture, heat)] == [
        2,
        2,
    ]
    expect(heat).to_be_hidden()
    page.check("#heat")
    expect(heat).to_be_visible()
    card.locator(".close").click()
    assert picture.bounding_box()["height"] < 250


def test_a_phone_sees_every_column_and_whole_names_and_dark_mode_is_dark(mistaken, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800}, color_scheme="dark")
    page.goto(mistaken.report.as_uri())
    cells = page.locator(".figures :is(td, th)")
    fits = "it => it.getBoundingClientRect().right <= 390 && it.scrollWidth <= it.clientWidth"
    assert cells.evaluate_all(f"all => all.every({fits})")
    page.locator(".figures td").first.evaluate("it => it.textContent = 'longsleeve'")
    lines = "it => { const r = new Range(); r.selectNodeContents(it); "
    lines += "return r.getClientRects().length }"
    assert page.locator(".figures td").first.evaluate(lines) == 1
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 30)"


def test_the_next_step_follows_what_holds_the_model_back(run):
    def step(recall=1.0, low=0.9, suspects=0):
        summary = run.summary
        summary["student"] |= {"accuracy": 0.95, "interval": (low, 0.99)}
        summary["student"]["recall"][2] = recall
        summary["student"]["recall_intervals"][2] = (recall - 0.1, recall + 0.1)
        summary["counts"]["suspects"] = suspects
        del summary["frames"]
        return next_step(summary, Path("-x"))

    assert step().link == "#use" == step(suspects=1).link
    assert step(suspects=9).command == "tutelage review ./-x"
    assert "photos of red" in step(recall=0.5).words
    assert "Add more images" in step(low=0.6).words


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
    assert run.report.read_text().count('class="thumbnail"') == 2000
    assert run.report.stat().st_size < 10e6


def test_a_class_that_is_never_found_is_named(run):
    summary = run.summary
    assert "finds no held-out" not in " ".join(caveats(summary))
    summary["student"]["recall"][2] = 0.0
    assert "finds no held-out image of 'red'" in " ".join(caveats(summary))
    assert "--balance 1" in " ".join(caveats(summary))
    summary["curriculum"]["balance"] = 1
    assert "--balance 1" not in " ".join(caveats(summary))
