"""Time and memory of a whole run from a cold cache, on some images and on ten times as many. Linux.

python benchmarks/scaling.py COUNT

The teacher is small and there is one epoch, so that the other stages show.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tutelage import Run

OPTIONS = "--teacher mobilenetv3_small_100.lamb_in1k --teacher-size 32 --student tiny --epochs 1"


def write_images(folder, count):
    rng = np.random.default_rng(0)
    patterns = rng.integers(128, size=(10, 4, 4, 3), dtype="u1").repeat(8, 1).repeat(8, 2)
    for number in range(count):
        file = folder / str(number % 10) / f"{number}.bmp"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(
            patterns[number % 10] + rng.integers(128, size=(32, 32, 3), dtype="u1")
        ).save(file)


def peak_unmapped_bytes(process):
    peak = 0
    while process.poll() is None:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = max(peak, 1024 * int(found[1]) if found else 0)
        time.sleep(0.05)
    return peak


for count in (int(sys.argv[1]), 10 * int(sys.argv[1])):
    with tempfile.TemporaryDirectory() as folder:
        data, run = Path(folder, "data"), Run(Path(folder, "run"))
        write_images(data, count)
        command = [sys.executable, "-m", "tutelage", "distill", data, "--out", run.path]
        cold = os.environ | {"TUTELAGE_CACHE": f"{folder}/cache"}
        process = subprocess.Popen(
            [*command, *OPTIONS.split()], env=cold, stdout=subprocess.DEVNULL
        )
        peak = peak_unmapped_bytes(process)
        seconds = {stage: round(spent, 1) for stage, spent in run.summary["seconds"].items()}
        print(f"{count:,} images: {seconds}, {peak / 1e9:.2f} GB outside mapped files")
