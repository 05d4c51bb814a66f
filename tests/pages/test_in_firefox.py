"""Both pages in the system's own Firefox, which Playwright cannot drive."""

import shutil

import pytest
from marionette_driver import Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette


@pytest.fixture(scope="module")
def firefox():
    if not (program := shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    driver = Marionette(app="fxdesktop", bin=program, port=0, headless=True, gecko_log="-")
    driver.start_session()
    yield driver
    driver.cleanup()


def wait_for(firefox, expression, value):
    Wait(firefox, timeout=20).until(
        lambda _: firefox.execute_script(f"return {expression}") == value, message=expression
    )


@pytest.mark.parametrize("is_served", [False, True])
def test_the_review_page(firefox, scores, serve, is_served):
    firefox.navigate(serve(scores) if is_served else scores.with_name("review.html").as_uri())
    accept = firefox.find_element("id", "accept")
    firefox.actions.sequence("pointer", "mouse").click(accept).click().perform()
    keys = firefox.actions.sequence("key", "keyboard")
    keys.send_keys("dress" + 5 * Keys.BACK_SPACE + "re" + Keys.ENTER).perform()
    state = "All saved" if is_served else "2 not saved yet"
    wait_for(firefox, "document.getElementById('state').textContent", state)
    firefox.refresh()
    firefox.find_element("xpath", "//button[contains(., 'Your answers')]").click()
    answers = [it.text for it in firefox.find_elements("css selector", "#tiles strong")]
    assert answers == ["changed to red", "changed to green"]
    wait_for(firefox, "document.querySelector('#tiles img').naturalWidth", 48)


def test_the_report(firefox, run):
    firefox.set_window_rect(width=500, height=900)
    firefox.navigate(run.report.as_uri())
    assert "Your model is right" in firefox.find_element("id", "verdict").text
    assert firefox.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    wait_for(firefox, "[...document.images].every(image => image.naturalWidth > 0)", True)
