"""Both pages in the system's own Firefox, which Playwright drives over WebDriver BiDi."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (firefox := shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    with sync_playwright() as playwright:
        yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)


@pytest.mark.parametrize("is_served", [False, True])
def test_the_review_page(visit, scores, serve, is_served):
    page = visit(serve(scores) if is_served else scores)
    page.dblclick("#accept")
    page.keyboard.type("dress")
    page.fill("#class", "re")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_have_text("All saved" if is_served else "2 not saved yet")
    page.reload()
    page.click("text=Your answers")
    expect(page.locator("#tiles strong")).to_have_text(["changed to red", "changed to green"])
    expect(page.locator("#tiles img").first).to_have_js_property("naturalWidth", 48)


def test_the_report(visit, run):
    page = visit(run.report.as_uri(), viewport={"width": 500, "height": 800})
    expect(page.locator("#next pre")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 500
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
