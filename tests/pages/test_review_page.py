"""The review page in Chromium, offline and served."""

import json
import shutil

import pytest
from playwright.sync_api import expect
from samples import COLOURS, read_rows, write_classes, write_image, write_rows

HOSTILE = '<img src=x onerror="window.broken=1">=1+1'
PHONE = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}


@pytest.fixture(params=["offline", "served"])
def place(request, scores, serve):
    return scores if request.param == "offline" else serve(scores)


def shown(page):
    return page.inner_text("#name").split(": ")[1].split(" (")[0]


def answers(page):
    return page.evaluate("[...answers.values()].map(it => it.drop ? null : it.label)")


def saved(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(file := folder / download.value.suggested_filename)
    return file


def test_the_whole_round_in_a_browser(visit, photos, score, tmp_path):
    data = shutil.copytree(photos, tmp_path / "photos")
    page = visit(score(data, tmp_path / "first/scores.csv"))
    assert page.inner_text("[aria-pressed=true]") == "Suspects 0/5"
    accepted = shown(page)
    page.keyboard.press("a")
    assert page.inner_text("#recorded") == f"{accepted}: changed to green"
    kept = shown(page)
    page.keyboard.press("d")
    page.keyboard.press("u")
    assert shown(page) == kept
    page.keyboard.press("k")
    page.reload()
    dropped = shown(page)
    page.keyboard.press("d")
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(file := tmp_path / "corrections.json")

    (data / accepted).rename(data / "red/renamed.png")
    scores = score(data, tmp_path / "second/scores.csv", corrections=file)
    rows = {row["path"].split("photos/")[1]: row for row in read_rows(scores)}
    assert rows["red/renamed.png"]["label"] == "green" and dropped not in rows
    assert (rows[kept]["label"], rows[kept]["suggested_label"]) == ("blue", "blue")

    page = visit(scores)
    page.keyboard.press("c")
    page.keyboard.type("re")
    page.keyboard.press("Enter")
    labels = [it["label"] for it in json.loads(saved(page, tmp_path).read_text())]
    assert labels == ["green", "blue", "", "red"]


def test_unsaved_answers_are_marked_and_outlast_a_rewritten_page(
    visit, scores, photos, score, tmp_path
):
    page = visit(scores)
    page.click("#accept")
    first = saved(page, tmp_path)
    page.click("#keep")
    page.click("#drop")
    assert page.inner_text("#state") == "2 not saved yet"
    score(photos, scores, corrections=first)
    page.reload()
    assert (answers(page), page.inner_text("#state")) == (
        ["green", "blue", None],
        "2 not saved yet",
    )
    second = saved(page, tmp_path)
    assert second != first and second.name in page.inner_text("#next")
    assert len(json.loads(second.read_text())) == 3


def test_answers_about_other_data_stay_out(visit, scores, score, tmp_path):
    page = visit(scores)
    page.click("#drop")
    other = score(write_classes(tmp_path / "other", 10, seed=4), tmp_path / "elsewhere/scores.csv")
    page.goto(other.with_name("review.html").as_uri())
    assert answers(page) == []


def test_a_double_click_and_a_held_key_answer_once(visit, place):
    page = visit(place)
    page.dblclick("#accept")
    for _ in range(15):
        page.keyboard.down("d")
    page.keyboard.up("d")
    assert answers(page) == ["green", None]


@pytest.mark.parametrize("word", ["dress", "sandal", "action", "ducks and", "green"])
def test_a_word_typed_with_no_box_open_records_nothing(visit, place, word):
    page, downloads = visit(place), []
    page.on("download", downloads.append)
    page.click("#keep")
    before = shown(page)
    page.keyboard.type(word)
    page.wait_for_timeout(600)
    assert (answers(page), shown(page), downloads) == (["blue"], before, [])
    assert page.input_value("#class") == word


def test_an_earlier_answer_can_be_seen_and_changed(visit, scores, photos, score, serve, tmp_path):
    page = visit(scores)
    page.click("#drop")
    page.click("#accept")
    later = score(photos, tmp_path / "later/scores.csv", corrections=saved(page, tmp_path))
    for place in (later, serve(later)):
        page = visit(place)
        page.click("text=Your answers")
        expect(page.locator("#tiles img")).to_have_count(1)
        page.locator("#tiles figure", has_text="dropped").locator("button").click()
        page.click("#other")
        page.click("#classes >> text=red")
        assert sorted(answers(page)) == ["green", "red"]


def test_a_conflict_says_that_the_photo_is_filed_twice(visit, place):
    page = visit(place)
    page.click("text=Conflicts")
    assert "filed 2 times, as blue and as red" in page.inner_text("#asked")
    assert "all 2 copies" in page.inner_text("#drop")
    page.click("text=It is red")
    assert answers(page) == ["red"]


def test_look_alikes_are_asked_about_only_if_their_labels_differ(visit, photos, score, tmp_path):
    rows = [
        {"path": file, "label": file.parent.name, "group": ""}
        for file in sorted(photos.glob("*/[1-9]*.png"))
    ]
    for row, group in zip((0, 1, 2, -1), ("same", "same", "mixed", "mixed"), strict=True):
        rows[row]["group"] = group
    page = visit(score(write_rows(tmp_path / "groups.csv", rows), tmp_path / "out/scores.csv"))
    page.click("text=Look-alikes 0/1")
    assert "look-alikes have another label" in page.inner_text("#asked")
    assert "%" not in page.inner_text("#asked") and not page.locator("#accept").count()


def test_touch_alone_does_the_whole_job_to_a_clear_end(visit, place):
    page = visit(place, **PHONE)
    expect(page.locator("#accept")).to_be_in_viewport(ratio=1)
    assert page.inner_text("#accept").strip() == "Change to green"
    page.tap("#other")
    page.tap("#classes >> text=red")
    for button in ("#accept", "#keep", "#drop", "#skip"):
        page.tap(button)
    assert answers(page) == ["red", "green", "blue", None]
    assert page.inner_text("#ending") == "That was the last one. You skipped 1."
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_keys_go_by_their_place_on_a_cyrillic_layout(visit, scores):
    page = visit(scores)
    page.dispatch_event("body", "keydown", {"key": "\u0444", "code": "KeyA", "bubbles": True})
    assert answers(page) == ["green"]


def test_it_works_with_storage_blocked(visit, scores, tmp_path):
    block = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('blocked') }})"
    page = visit(scores, block)
    page.click("#accept")
    assert "cannot keep your answers" in page.inner_text("#notice")
    assert len(json.loads(saved(page, tmp_path).read_text())) == 1


def test_names_stay_text_and_unlabelled_images_are_asked_about(
    visit, photos, score, serve, tmp_path
):
    data = shutil.copytree(photos, tmp_path / "photos")
    (data / "green").rename(data / HOSTILE)
    loose = write_image(tmp_path / "loose/<script>x.png", COLOURS["red"], 5).parent
    scores = score(data, tmp_path / "out/scores.csv", unlabeled=loose)
    for place in (scores, serve(scores)):
        page = visit(place, **PHONE)
        assert HOSTILE in page.inner_text("#accept")
        page.tap("#accept")
        page.tap("text=Unlabelled 0/1")
        assert page.inner_text("#asked") == "Which class is this?" and "<script>" in shown(page)
        page.tap("text=Your answers")
        assert page.evaluate("[window.broken ?? 0, document.documentElement.scrollWidth]") == [
            0,
            390,
        ]
