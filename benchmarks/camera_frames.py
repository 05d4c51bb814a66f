"""Runs' accuracy on degraded test photos. OpenCV degrades them, and not the code that trains.

    python benchmarks/camera_frames.py MANIFEST RUN...

Each photo is first brought to 448 px, as a camera's frame. It needs opencv-python-headless.
"""

import csv
import sys

import cv2
import numpy as np

import tutelage

FRAME, MOST_PHOTOS = 448, 400
rng = np.random.default_rng(0)


def warped(frame, degrees, scale):
    matrix = cv2.getRotationMatrix2D((FRAME / 2, FRAME / 2), degrees, scale)
    small = cv2.GaussianBlur(frame, (0, 0), 0.5 / scale)
    return cv2.warpAffine(small, matrix, (FRAME, FRAME), borderMode=cv2.BORDER_REPLICATE)


def out_of_focus(frame):
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15)).astype(np.float32)
    return cv2.filter2D(frame, -1, disc / disc.sum())


def shot_noise(frame):
    photons = rng.poisson(frame * 0.15) / 0.15
    return photons.clip(0, 255).astype(np.uint8)


def compressed(frame):
    return cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 8])[1], 1)


DEGRADATIONS = {
    "clean": lambda frame: frame,
    "blur": out_of_focus,
    "dimness": lambda frame: (255 * 0.4 * (frame / 255) ** 1.2).astype(np.uint8),
    "noise": shot_noise,
    "compression": compressed,
    "tilt": lambda frame: warped(frame, rng.choice([-1, 1]) * rng.uniform(12, 25), 1),
    "distance": lambda frame: warped(frame, 0, 0.5),
}

manifest, *runs = sys.argv[1:]
with open(manifest) as file:  # noqa: PTH123
    rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
rows = rng.permutation(rows)[:MOST_PHOTOS]
models = [tutelage.Classifier(run, min_confidence=0, reject_unfamiliar=False) for run in runs]
right = np.zeros((len(runs), len(DEGRADATIONS)))
for row in rows:
    frame = np.asarray(tutelage.load_image(row["path"]).resize((FRAME, FRAME)))
    frames = [degrade(frame) for degrade in DEGRADATIONS.values()]
    right += [[it.label == row["label"] for it in model.predict(frames)] for model in models]
print("| run |", " | ".join(DEGRADATIONS), "| mean loss |")
for run, shares in zip(runs, 100 * right / len(rows), strict=True):
    cells = (*shares, shares[0] - shares[1:].mean())
    print(f"| {run} |", " | ".join(f"{cell:.1f}" for cell in cells), "|")
