"""Runs examples/classify_in_browser.html on a run's model, with onnxruntime-web from npm."""

import shutil
import subprocess
from pathlib import Path

PAGE = Path(__file__).parents[1] / "examples" / "classify_in_browser.html"
SITE = "http://localhost/"


def open_page(browser, run, folder, model=None, example=PAGE):
    """The page is served from `folder`."""
    shutil.copy(model or run.onnx, folder / "student.onnx")
    for file in filter(Path.exists, (example, run.model_facts, run.tokenizer)):
        shutil.copy(file, folder)
    install = ["npm", "install", "--silent", "--no-audit", "--prefix", folder, "onnxruntime-web"]
    install += ["@huggingface/tokenizers"] * run.tokenizer.exists()
    subprocess.run(install, check=True)
    page = browser.new_page()
    page.set_default_timeout(300_000)  # On a busy machine, a large model is slow to load.
    page.route(f"{SITE}**", lambda it: it.fulfill(path=folder / it.request.url.removeprefix(SITE)))
    page.goto(SITE + example.name)
    return page


def classify_in_browser(browser, run, photos, folder, model=None):
    """(label, confidence) for each photo."""
    page = open_page(browser, run, folder, model)
    page.uncheck("#guard")
    page.fill("#least", "0.0")
    page.set_input_files("#photos", photos)
    page.locator("li[aria-busy=false]").nth(len(photos) - 1).wait_for()
    answers = (line.split(": ")[1].split(", ") for line in page.locator("li").all_inner_texts())
    return [(label, float(confidence)) for label, confidence in answers]
