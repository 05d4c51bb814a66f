"""An update by --from beside a fresh run, both with a warm cache, and a chain of five updates.

    python benchmarks/updates.py MANIFEST OUT_FOLDER UPDATES [OPTION_OF_DISTILL...]

Each update brings a quarter more photos, and the last three each a new class too. The last has
all the data. The same command resumes.
"""

import csv
import json
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np

manifest, out, updates, options = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]
with Path(manifest).open() as file:
    rows = list(csv.DictReader(file))
rng = np.random.default_rng(0)
classes = rng.permutation(sorted({row["label"] for row in rows})).tolist()
rows = rng.permutation(rows).tolist()
out.mkdir(parents=True, exist_ok=True)


def data(to_come):
    """As it was so many updates before the last."""
    own = [row for row in rows if row["label"] not in classes[: min(to_come, 3)]]
    count = round(sum(row["split"] == "train" for row in rows) / 1.25**to_come)
    with (file := out / f"{to_come}.csv").open("w") as stream:
        (writer := csv.DictWriter(stream, rows[0])).writeheader()
        writer.writerows([row for row in own if row["split"] == "train"][:count])
        writer.writerows(row for row in own if row["split"] != "train")
    return file


def core_seconds(*words):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "tutelage", *words, *options], check=True, stdout=2)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run(name, file, *more):
    if not (result := out / f"{name}.json").exists():
        if "none" not in options:
            core_seconds("score", file, "--out", out / "scores" / f"{name}.csv", *more)
        seconds = core_seconds("distill", file, "--out", out / name, *more)
        student = json.loads((out / name / "summary.json").read_text())["student"]
        result.write_text(json.dumps([student["accuracy"], seconds]))
    accuracy, seconds = json.loads(result.read_text())
    print(f"{name}: {accuracy:.1%} in {seconds:.0f} core-seconds", flush=True)
    return out / name


last = run(f"start-of-{updates}", data(updates))
for number in range(1, updates + 1):
    last = run(f"update-{number}-of-{updates}", data(updates - number), "--from-run", last)
run("fresh", data(0))
