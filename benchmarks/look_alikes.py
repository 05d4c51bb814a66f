"""Whether the stated interval holds on fresh images, when each photo is saved as four shots.

python benchmarks/look_alikes.py DATA OUT_FOLDER IMAGES_A_CLASS
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

import tutelage
from tutelage.data.sources import read_source
from tutelage.process import tune_process


def shot(image):
    """Turned by up to 8 degrees, cropped by up to a fifth and relit by up to a quarter."""
    turned = image.rotate(rng.uniform(-8, 8), Image.Resampling.BICUBIC)
    margins = rng.uniform(0, 0.1, (2, 2)) * image.size
    cropped = turned.crop((*margins[0], *(image.size - margins[1])))
    return ImageEnhance.Brightness(cropped).enhance(rng.uniform(0.75, 1.25))


tune_process()
data, out, most = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
rng, taken = np.random.default_rng(0), Counter()
for entry in read_source(data):
    if entry.split == "train" and taken[entry.label] < most:
        taken[entry.label] += 1
        (folder := out / "shots" / entry.label).mkdir(parents=True, exist_ok=True)
        with Image.open(entry.file) as image:
            for _ in range(4):
                shot(image.convert("RGB")).save(folder / f"{rng.bytes(8).hex()}.jpg")

run = tutelage.distill(out / "shots", out / "run")
student, fresh = run.summary["student"], tutelage.evaluate(run, data, split="test")["accuracy"]
low, high = student["interval"]
print(f"stated {student['accuracy']:.1%} ({low:.1%} to {high:.1%}), fresh {fresh:.1%}")
