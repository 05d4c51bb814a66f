import json
import shutil
import subprocess
import sys
import urllib.error
import urllib.request

from playwright.sync_api import expect
from samples import read_rows


def on_disk(scores):
    return [it["label"] for it in json.loads(scores.with_name("corrections.json").read_text())]


def status_of(address, data=None, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(urllib.request.Request(address, data, headers)).status
    except urllib.error.HTTPError as error:
        return error.code


def test_each_answer_is_on_disk_at_once_and_two_windows_lose_none(visit, serve, scores):
    address = serve(scores)
    first, second = visit(address), visit(address)
    first.click("#accept")
    expect(first.locator("#state")).to_have_text("All saved")
    second.click("#skip")
    second.click("#keep")
    expect(second.locator("#state")).to_have_text("All saved")
    assert on_disk(scores) == ["green", "blue"]
    first.click("#undo")
    expect(first.locator("#state")).not_to_have_text("Saving…")
    assert on_disk(scores) == ["blue"]
    assert visit(serve(scores)).inner_text("[aria-pressed=true]") == "Suspects 1/5"


def test_an_answer_that_cannot_be_saved_is_named_and_sent_again(visit, serve, scores):
    page = visit(serve(scores))
    page.route("**/answers", lambda it: it.abort(), times=1)
    page.click("#accept")
    expect(page.locator("#notice")).to_contain_text("not saved")
    expect(page.locator("#state")).to_have_text("All saved")
    assert on_disk(scores) == ["green"]


def test_every_image_is_reached_by_class_and_search_and_many_are_relabelled(
    visit, serve, scores, photos, score, tmp_path
):
    page = visit(serve(scores))
    page.click("text=All images 185")
    assert "stray" in page.locator("#tiles figure").first.inner_text()
    page.select_option("#of-class", "green")
    assert page.inner_text("#page") == "1 to 60 of 60"
    page.locator("#tiles button").first.click()
    page.click("#enlarge")
    expect(page.locator("#zoom img")).to_have_js_property("naturalWidth", 48)
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    page.select_option("#of-class", index=0)
    page.fill("#search", "STRAY")
    page.click("text=Select all 5")
    page.keyboard.press("c")
    page.keyboard.type("lime")
    page.click("text=Make a new class")
    assert page.inner_text("#recorded") == "5 images: changed to lime"
    expect(page.locator("#state")).to_have_text("All saved")
    later = score(photos, tmp_path / "later.csv", corrections=scores.with_name("corrections.json"))
    assert {row["label"] for row in read_rows(later) if "stray" in row["path"]} == {"lime"}


def test_a_dropped_photo_gets_an_answer_and_a_heat_map(visit, serve, run, colours, tmp_path):
    page = visit(serve(shutil.copytree(run.path, tmp_path / "run")))
    drop = """bytes => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([new Uint8Array(bytes)], "a.png"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, list((colours / "train/red/0.png").read_bytes()))
    expect(page.locator("#verdict")).to_contain_text("red (")
    expect(page.locator("#trial img").last).to_have_js_property("naturalWidth", 640)
    page.evaluate(drop, [1, 2, 3])
    expect(page.locator("#verdict")).to_contain_text("not an image")
    page.click("text=The model's report")
    expect(page.locator("#verdict")).to_contain_text("Your model is right")


def test_it_needs_the_token_and_serves_only_the_runs_images(serve, scores):
    address = serve(scores)
    root = address.rsplit("/", 2)[0]
    assert root.startswith("http://127.0.0.1:")
    assert status_of(address) == status_of(f"{address}images/0/full") == 200
    paths = ("images/999/full", "scores.csv", "../scores.csv", "%2e%2e/scores.csv", "report.html")
    refused = [
        f"{root}/",
        f"{root}/wrong/",
        f"{root}/%C3%A9/images/0/full",
        *(address + it for it in paths),
    ]
    assert {status_of(it) for it in refused} == {404}
    assert status_of(address, Host="example.com") == 400
    as_json = {"Content-Type": "application/json"}
    assert status_of(f"{root}/wrong/answers", b"[]", **as_json) == 404
    assert status_of(f"{address}answers", b'[{"content": "x", "drop": true}]', **as_json) == 400
    assert not scores.with_name("corrections.json").exists()


def test_someone_elses_corrections_file_is_never_overwritten(scores, cli):
    scores.with_name("corrections.json").write_text('[{"note": "mine"}]')
    status, _, errors = cli("review", scores)
    assert status == 2 and "move it away" in errors
    assert cli("review", scores.parent / "missing")[0] == 2


def test_the_command_prints_its_address_and_imports_no_torch(scores):
    code = "import sys; sys.modules['torch'] = None; from tutelage.cli import main; main()"
    command = [sys.executable, "-c", code, "review", scores, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert status_of(process.stdout.readline().split()[1]) == 200
        finally:
            process.kill()
