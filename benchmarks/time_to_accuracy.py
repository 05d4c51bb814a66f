"""Whole commands from a cold cache, one after another on one core: accuracy and core-seconds.

    python benchmarks/time_to_accuracy.py DATA OUT_FOLDER [--flip SHARE] [--release FOLDER]

The rivals are a plain fine-tune that is given Tutelage's time, and a release checked out in FOLDER.
Weights must be downloaded already. The same command resumes.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from noisy_labels import write_flipped

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("out", type=Path)
parser.add_argument("--flip", type=float, default=0)
parser.add_argument("--release", type=Path)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--rival-seeds", type=int, default=3)
options = parser.parse_args()
manifest, file = options.out / "labels.csv", options.out / "results.json"
write_flipped(options.data, manifest, options.flip)
results = json.loads(file.read_text()) if file.exists() else {}


def timed(*command, **environment):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    one_core = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    output = subprocess.check_output([sys.executable, *map(str, command)], env=one_core, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def distilled(name, seed, **environment):
    run = options.out / f"{name}-{seed}"
    with tempfile.TemporaryDirectory() as cache:
        command = ["-m", "tutelage", "distill", manifest, "--out", run, "--seed", seed]
        _, seconds = timed(*command, TUTELAGE_CACHE=cache, **environment)
    student = json.loads((run / "summary.json").read_text())["student"]
    recall = statistics.mean(share for share in student["recall"] if share is not None)
    return student["accuracy"], recall, seconds


def plain(name, seed):
    budget = results["tutelage"][seed][2]
    output, seconds = timed(Path(__file__).with_name("plain_finetune.py"), manifest, budget, seed)
    return *map(float, output.split()), seconds


def released(name, seed):
    return distilled(name, seed, PYTHONPATH=str(options.release / "src"))


arms = {"tutelage": (distilled, options.seeds), "plain": (plain, options.rival_seeds)}
arms |= {"release": (released, 1)} if options.release else {}
for seed in range(options.seeds):
    for name, (run, seeds) in arms.items():
        if len(results.setdefault(name, [])) == seed < seeds:
            results[name].append(run(name, seed))
            file.write_text(json.dumps(results))
for name, runs in results.items():
    if runs:
        accuracy, recall, seconds = map(statistics.mean, zip(*runs, strict=True))
        spread = f" ± {statistics.stdev(100 * run[0] for run in runs):.1f}" if runs[1:] else ""
        print(
            f"{name}: {100 * accuracy:.1f}{spread}, mean recall {100 * recall:.1f}, {seconds:.0f} s"
        )
