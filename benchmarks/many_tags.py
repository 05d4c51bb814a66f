"""A run with many tags beside one with as many classes, on the same made-up images.

    python benchmarks/many_tags.py OUT_FOLDER IMAGES TAGS [OPTION_OF_DISTILL...]

Each image has four patches of 16 px, of which the first gives its one label. Both caches are cold.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
from noisy_labels import write_manifest
from PIL import Image

out, (count, tags), options = Path(sys.argv[1]).absolute(), map(int, sys.argv[2:4]), sys.argv[4:]
rng = np.random.default_rng(0)
patches, drawn = rng.integers(256, size=(tags, 4, 4, 3)), rng.integers(tags, size=(count, 4))
(out / "images").mkdir(parents=True, exist_ok=True)
for at, own in enumerate(drawn):
    pixels = (
        np.vstack([np.hstack(patches[row]) for row in (own[:2], own[2:])]).repeat(4, 0).repeat(4, 1)
    )
    noisy = (pixels + rng.normal(0, 20, pixels.shape)).clip(0, 255)
    Image.fromarray(noisy.astype(np.uint8)).save(out / f"images/{at}.png")
for name, most in (("one-label", 1), ("tags", 4)):
    labels = ("|".join(map(str, own[:most])) for own in drawn)
    rows = [(out / f"images/{at}.png", label, "train") for at, label in enumerate(labels)]
    write_manifest(file := out / f"{name}.csv", rows)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-m", "tutelage", "distill", file, "--out", out / name, *options],
        env=os.environ | {"TUTELAGE_CACHE": str(out / f"{name}-cache")},
        check=True,
        stdout=2,
    )
    print(
        f"{name}: {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.0f} core-seconds"
    )
