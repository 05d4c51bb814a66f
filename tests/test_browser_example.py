import json

from browser_example import open_page
from playwright.sync_api import expect
from samples import scene


def test_the_page_says_what_it_cannot_do(run, colours, browser, tmp_path):
    page = open_page(browser, run, tmp_path)
    (tmp_path / "bad.png").write_text("no image")
    page.set_input_files("#photos", [tmp_path / "bad.png", colours / "train/red/0.png"])
    page.set_input_files("#photos", colours / "train/blue/1.png")
    lines = ["bad.png: no answer", "0.png: red", "1.png: blue"]
    expect(page.locator("li")).to_contain_text(lines, timeout=120_000)
    expect(page.get_by_role("alert")).to_be_empty()

    expect(page.locator("li img").last).to_have_js_property("naturalWidth", 32)
    expect(page.get_by_role("status")).to_be_empty()

    scene(0).save(tmp_path / "strange.png")
    page.set_input_files("#photos", tmp_path / "strange.png")
    page.fill("#least", "1")
    expect(page.locator("li")).to_contain_text(["0.png: unsure", "strange.png: none of these"])

    facts = json.loads(run.model_facts.read_text())
    facts["preprocessing"]["deep_range"] = [0, 4096]
    (tmp_path / "student.json").write_text(json.dumps(facts))
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("high-depth", timeout=120_000)

    page.route("**/student.onnx", lambda it: it.fulfill(status=404))
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("could not be loaded", timeout=120_000)
