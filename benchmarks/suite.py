"""Whole commands from a cold cache on one core, beside a plain fine-tune: accuracy and seconds.

    python benchmarks/suite.py LABELS_FOLDER OUT_FOLDER [--sets NAME...] [--arms NAME...]

suite_data.py writes the label files, and the weights must be downloaded already. The same command
resumes, and several copies of it share the work. It prints a table, and draws suite.svg.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import product
from pathlib import Path

import filelock
from matplotlib.figure import Figure
from noisy_labels import write_flipped

TUNED_ON = ["clothing", "grocery", "tiles", "solar", "severity", "signs"]
SET_ASIDE = ["aerial", "symptoms", "disease"]
"""No default may be chosen on these."""
TAGGED = ["leaves", "tiled"]
"""From tag_data.py. They get macro F1 and mean average precision, and lose tags where flipped."""
OURS = {
    "default": [],
    "low": ["--effort", "low"],
    "no-teacher": ["--teacher", "none"],
    "flipped": [],
    "high": ["--effort", "high"],
}
RIVALS = {
    "plain": ("default", 1),
    "plain-low": ("low", 1),
    "plain-twice-low": ("low", 2),
    "plain-flipped": ("flipped", 1),
}
"""The arm whose time each gets, and how many times over."""
FLIPPED_SHARE = 0.3

parser = argparse.ArgumentParser()
parser.add_argument("labels", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--sets", nargs="+", default=[*TUNED_ON, *SET_ASIDE, "cifar10"])
usual_arms = ["default", "plain", "low", "plain-low", "plain-twice-low", "no-teacher"]
parser.add_argument("--arms", nargs="+", choices=[*OURS, *RIVALS], default=usual_arms)
parser.add_argument("--seeds", type=int, default=3)
options = parser.parse_args()


def timed(*command, **environment):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    one_core = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    output = subprocess.check_output([sys.executable, *map(str, command)], env=one_core, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def labels_for(name, arm, seed):
    file = options.labels / f"{name}.csv"
    if arm.endswith("flipped") and name in TAGGED:
        return options.labels / f"{name}-missing-{seed}.csv"
    if arm.endswith("flipped"):
        write_flipped(file, file := options.out / name / f"labels-{seed}.csv", FLIPPED_SHARE, seed)
    return file


def ours(name, arm, seed):
    run = options.out / name / f"{arm}-{seed}"
    shutil.rmtree(run, ignore_errors=True)  # A resumed run would look quick.
    command = ["distill", labels_for(name, arm, seed), "--out", run, "--seed", seed, *OURS[arm]]
    command += ["--multi-label"] * (name in TAGGED)
    if (name, arm) == ("cifar10", "no-teacher"):
        command += ["--student", "mobile"]
    with tempfile.TemporaryDirectory() as cache:
        _, seconds = timed("-m", "tutelage", *command, TUTELAGE_CACHE=cache)
    student = json.loads((run / "summary.json").read_text())["student"]
    if name in TAGGED:
        return student["macro_f1"], student["mean_average_precision"], seconds
    # The rival is scored on every test image, so near-copies of training images count here too.
    return student.get("accuracy_with_copies", student["accuracy"]), student["mean_recall"], seconds


def rival(name, arm, seed):
    other, times = RIVALS[arm]
    budget = times * result(name, other, seed)[2]
    script = Path(__file__).with_name("plain_finetune.py")
    output, seconds = timed(script, labels_for(name, arm, seed), budget, seed)
    return *map(float, output.split()), seconds


def result(name, arm, seed):
    file = options.out / name / f"{arm}-{seed}.json"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(file.with_suffix(".lock"), blocking=False):
            file.write_text(json.dumps((ours if arm in OURS else rival)(name, arm, seed)))
    return json.loads(file.read_text())


def stored(name, arm):
    return [json.loads(it.read_text()) for it in options.out.glob(f"{name}/{arm}-[0-9]*.json")]


def means(runs):
    return [statistics.mean(column) for column in zip(*runs, strict=True)]


def cell(runs):
    if not runs:
        return ""
    accuracy, recall, seconds = means(runs)
    spread = f" ± {statistics.stdev(100 * run[0] for run in runs):.1f}" if runs[1:] else ""
    return f"{100 * accuracy:.1f}{spread} / {100 * recall:.1f}, {seconds:.0f} s"


def print_table(names):
    arms = [arm for arm in (*OURS, *RIVALS) if any(stored(name, arm) for name in names)]
    rows = {name: [stored(name, arm) for arm in arms] for name in names}
    groups = {"tuned on": TUNED_ON, "set aside": SET_ASIDE, "all nine": TUNED_ON + SET_ASIDE}
    for title, members in groups.items():
        columns = ([stored(name, arm) for name in members] for arm in arms)
        rows[f"mean, {title}"] = [[means(map(means, it))] if all(it) else [] for it in columns]
    print("| data |", " | ".join(arms), "|\n" + "|---" * (len(arms) + 1) + "|")
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(map(cell, row)), "|")


def plot(names):
    figure = Figure((12, 2.6 * -(-len(names) // 5)), layout="constrained")
    lines = {"Tutelage": ["low", "default"], "plain": ["plain-low", "plain-twice-low", "plain"]}
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(-(-len(names) // 5), 5, place, title=name, xlabel="core-seconds")
        for label, arms in lines.items():
            found = (means(runs) for arm in arms if (runs := stored(name, arm)))
            points = sorted((seconds, 100 * accuracy) for accuracy, _, seconds in found)
            axes.plot(*zip(*points, strict=True), marker="o", label=label)
        axes.set_xlim(left=0)
    figure.axes[0].set(ylabel="test accuracy, %")
    figure.axes[0].legend()
    figure.savefig(options.out / "suite.svg", metadata={"Date": None})


for seed, name, arm in product(range(options.seeds), options.sets, options.arms):
    with suppress(filelock.Timeout):  # Another copy is at it, and goes on to what depends on it.
        result(name, arm, seed)
if measured := [name for name in options.sets if (options.out / name).exists()]:
    print_table(measured)
    plot(measured)
