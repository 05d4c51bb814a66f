"""How soon `tutelage review` starts, its page opens in Chromium, and a key is answered.

    python benchmarks/review_page.py IMAGES CLASSES

The scores are made up, with a tenth of the images suspect.
"""

import csv
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from tutelage.data.corrections import content_cell
from tutelage.data.entry import Entry
from tutelage.runs.scores import HEADER

KEY_TO_FRAME = """async key => {
  const began = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - began;
}"""
count, classes = map(int, sys.argv[1:])
rng = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    Image.effect_noise((640, 480), 50).save(photo := Path(folder, "photo.jpg"))
    with (scores := Path(folder, "scores.csv")).open("w") as stream:
        (writer := csv.writer(stream)).writerow(HEADER)
        for at, doubt in enumerate(rng.random(count) / 3):
            (file := Path(folder, f"{at}.jpg")).hardlink_to(photo)
            given, suggested = (f"class {it % classes}" for it in (at, at + (doubt > 0.3)))
            content = content_cell(rng.bytes(16), Entry(file, str(file), given))
            writer.writerow([file, given, "train", doubt, suggested, doubt, doubt > 0.3, content])
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    command = [sys.executable, "-m", "tutelage", "review", scores, "--no-browser"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, started = server.stdout.readline().split()[1], time.perf_counter()
            page.goto(address)
            page.wait_for_function("() => document.getElementById('picture').complete")
            print(f"start {started - began:.2f} s, page {time.perf_counter() - started:.2f} s")
            times = []
            for _ in range(20):
                page.wait_for_timeout(600)
                times.append(page.evaluate(KEY_TO_FRAME, "a"))
            print(f"a key: {statistics.median(times):.0f} ms, and {max(times):.0f} at worst")
            print(page.inner_text("[aria-pressed=true]"))
        finally:
            server.kill()
