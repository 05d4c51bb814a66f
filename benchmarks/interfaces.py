"""Every command and library entry, beside the least that its work could take.

    python benchmarks/interfaces.py IMAGES CLASSES WIDTH

The images are synthetic JPEG files, 4:3. The teacher is small, so that the rest shows.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, RandomSampler, TensorDataset

import tutelage
from tutelage._runtime.batching import usable_cores
from tutelage._runtime.progress import quiet
from tutelage.export.model_file import ModelFile
from tutelage.pages.run_page import write_report

count, classes, width = map(int, sys.argv[1:])
SMALL = ["--teacher", "mobilenetv3_small_100.lamb_in1k", "--teacher-size", "32"]
BRIEF = [*SMALL, "--student", "tiny", "--image-size", "32", "--epochs", "1"]


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command(*arguments):
    return seconds(python, "-m", "tutelage", *arguments)


def show(name, spent, floor, what):
    print(
        f"{name:14} {spent:7.2f} s  {spent / floor:6.1f} times {what} ({floor:.2f} s)", flush=True
    )


def on_all_cores(work, items):
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(work, items))


def write_image(number):
    look, own = (
        np.random.default_rng(seed).integers(128, size=(12, 16, 3), dtype="u1")
        for seed in (number % classes, classes + number)
    )
    file = data / str(number % classes) / f"{number}.jpg"
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(look + own).resize((width, width * 3 // 4), Image.BICUBIC).save(file)
    return file


def decode(some):
    images = []
    for file in some:
        with Image.open(file) as image:
            image.draft(None, (640, 640))
            images.append(np.asarray(image.resize((32, 32), Image.BICUBIC)))
    return np.stack(images)


with tempfile.TemporaryDirectory() as folder, quiet():
    data, run = Path(folder, "data"), tutelage.Run(Path(folder, "run"))
    os.environ["TUTELAGE_CACHE"] = f"{folder}/cache"
    batches = np.array_split(on_all_cores(write_image, range(count)), max(count // 32, 8))
    show(
        "--help",
        command("--help"),
        seconds(python, "-c", "import numpy, pydantic, rich"),
        "imports",
    )
    start = seconds(python, "-c", "import timm, onnxruntime")
    start_and_decode = start + seconds(on_all_cores, decode, batches)
    scores = Path(folder, "scores.csv")
    show(
        "score",
        command("score", data, "--out", scores, *SMALL),
        start_and_decode,
        "imports and decoding",
    )
    show("score, again", command("score", data, "--out", scores, *SMALL), start, "imports")
    spent = command("distill", data, "--out", run.path, *BRIEF)
    training = start + run.summary["seconds"]["train"]
    show("distill", spent, training, "imports and training")
    arms = ["--arms", "auto", "--seeds", "1"]
    show(
        "compare",
        command("compare", data, "--out", f"{folder}/arms", *arms, *BRIEF),
        training,
        "the same",
    )
    model = ModelFile(run.onnx)
    inference = seconds(on_all_cores, lambda some: model.outputs(decode(some)), batches)
    show(
        "predict",
        seconds(lambda: list(tutelage.predict(run, data))),
        inference,
        "decoding and ONNX Runtime",
    )
    light = seconds(python, "-c", "import onnxruntime, PIL.Image") + inference
    show("predict command", command("predict", run.path, data), light, "the same and imports")
    show("evaluate", command("evaluate", run.path, data), light, "the same")
    try:
        show("export", command("export", run.path, "--int8"), start, "imports")
    except subprocess.CalledProcessError as refusal:
        print("export:", refusal.stderr.decode().splitlines()[-1])
    show("report", seconds(write_report, run), start, "imports")

    labels = torch.arange(count) % classes
    dataset = TensorDataset(torch.randn(classes, 64)[labels] + torch.randn(count, 64), labels)
    teacher, taught = torch.nn.Linear(64, 64), []
    forward = seconds(lambda: [teacher(x) for x, _ in DataLoader(dataset, 64)])
    show(
        "teach",
        seconds(lambda: taught.append(tutelage.teach(teacher, dataset))),
        forward,
        "a bare pass",
    )
    sampler = tutelage.CurriculumSampler(taught[0].difficulty, labels, epochs=5)
    show(
        "the sampler",
        seconds(list, sampler),
        seconds(list, RandomSampler(dataset)),
        "RandomSampler",
    )
    loader = tutelage.LessonLoader(dataset, taught[0], batch_size=64, epochs=5)
    plain = seconds(lambda: sum(1 for _ in DataLoader(dataset, 64, shuffle=True)))
    show("LessonLoader", seconds(lambda: sum(1 for _ in loader)), plain, "DataLoader")
