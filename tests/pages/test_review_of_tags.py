"""The review page switches tags on and off."""

import json

import pytest
from playwright.sync_api import expect
from samples import read_rows, write_rows, write_tagged


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One image in ten has lost its tags."""
    rows = read_rows(file := write_tagged(tmp_path_factory.mktemp("tags"), 300))
    return write_rows(
        file, [row | {"label": ""} if at % 10 == 1 else row for at, row in enumerate(rows)]
    )


@pytest.mark.parametrize("is_served", [False, True])
def test_a_switch_records_and_stays_and_a_suggestion_moves_on(
    data, score, serve, visit, tmp_path, is_served
):
    scores = score(data, tmp_path / "scores.csv")
    page = visit(serve(scores) if is_served else scores)
    assert "It has no tag, but" in page.inner_text(
        "#asked"
    ) and "may be missing" in page.inner_text("#asked")
    name = page.inner_text("#name")
    page.keyboard.press("3")
    page.click("[role=switch]:has-text('blue')")
    assert "changed to blue, red" in page.inner_text("#recorded")
    page.reload()
    page.click("#back")
    expect(page.locator("[aria-checked=true]")).to_have_count(2)
    for key in "13":
        page.keyboard.press(key)
    assert "kept as no tag" in page.inner_text("#recorded") and page.inner_text("#name") == name
    page.click("#accept")
    assert page.inner_text("#name") != name


def test_many_images_gain_and_lose_a_tag(data, score, serve, visit, tmp_path):
    page = visit(serve(score(data, tmp_path / "scores.csv")))
    page.click("text=All images")
    page.select_option("#of-class", "red")
    for button, name in (("#relabel-all", "blue"), ("#untag-all", "red")):
        page.click("#select-all")
        page.click(button)
        page.click(f"#classes >> text={name}")
    expect(page.locator("#state")).to_have_text("All saved")
    answers = tmp_path / "corrections.json"
    assert {it["label"] for it in json.loads(answers.read_text())} == {"blue", "blue|green"}
    moved = score(data, tmp_path / "later/scores.csv", corrections=answers)
    assert not any("red" in row["label"] for row in read_rows(moved))
