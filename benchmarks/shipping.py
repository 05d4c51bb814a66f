"""Exports a run in every format, and scores each file in each real runtime on its held-out images.

    python benchmarks/shipping.py RUN [MOST_IMAGES]

It needs the extra tutelage[dev], Chromium and npm. It also times a call of `Classifier`.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image
from playwright.sync_api import sync_playwright

import tutelage
from tutelage.export.model_file import ModelFile
from tutelage.pipeline.run_images import find_run_images

sys.path.append(str(Path(__file__).parents[1]))
from tests.browser_example import classify_in_browser
from tests.other_runtimes import answers_in

run = tutelage.Run(Path(sys.argv[1]))
if not run.int8.exists():
    tutelage.export_int8(run)
for int8, file in enumerate((run.litert, run.litert_int8)):
    if not file.exists():
        tutelage.export_litert(run, int8=bool(int8))
model = ModelFile(run.onnx)
images = find_run_images(run, None, model)
rows = np.random.default_rng(0).permutation(images.held_out)[: int([*sys.argv, 400][2])]
pixels, truth = images.pixels[rows], np.array(model.classes)[images.labels[rows]]


def show(runtime, files, answers):
    for file, own in zip(files, answers, strict=True):
        names = [it if isinstance(it, str) else model.classes[it] for it in own]
        size = file.stat().st_size / 1e6
        print(f"{runtime}, {file.name}, {size:.2f} MB: {np.mean(names == truth):.1%}")


onnx, litert, every = run.models[:2], run.models[2:], np.arange(len(rows))
for runtime, files in (("ONNX Runtime", onnx), ("LiteRT", litert)):
    show(runtime, files, [ModelFile(file).answers(pixels, every).classes for file in files])
for runtime in ("opencv4", "opencv5", "openvino", "mediapipe"):
    files = litert if runtime == "mediapipe" else onnx
    show(runtime, files, [[it[0] for it in own] for own in answers_in(runtime, files, pixels)])
with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    photos = [Path(folder, f"{at}.png") for at in every]
    for photo, square in zip(photos, pixels, strict=True):
        Image.fromarray(square).save(photo)
    found = [classify_in_browser(browser, run, photos, Path(folder), file) for file in onnx]
    show("onnxruntime-web", onnx, [[label for label, _ in own] for own in found])

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session, ours = onnxruntime.InferenceSession(run.onnx, options), tutelage.Classifier(run, threads=1)
frame = np.asarray(Image.fromarray(pixels[0]).resize((640, 480)))


def bare(frame):
    square = Image.fromarray(frame).resize((model.side,) * 2, Image.BICUBIC)
    session.run(None, {"images": np.asarray(square, np.float32).transpose(2, 0, 1)[None] / 255})


times = {bare: [], ours.predict: [], (lambda frame: list(tutelage.predict(run, frame))): []}
for _ in range(100):
    for call, own in times.items():
        began = time.thread_time()
        call(frame)
        own.append(1000 * (time.thread_time() - began))
print("ms a frame, for resizing and the bare runtime, for Classifier and for predict:")
print(*(f"{statistics.median(own):.2f}" for own in times.values()))
