"""Trains without some classes of a data set, and counts how many of their test images are refused.

    python benchmarks/withheld_classes.py MANIFEST OUT_FOLDER [--others] [OPTION_OF_DISTILL...]

A quarter of the classes is withheld. With --others, the training images of another quarter are
given as examples of what to refuse; without it, they are a class like any other.
"""

import csv
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import tutelage
from tutelage.images.camera import flat_frames

manifest, out, options = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
with Path(manifest).open() as file:
    rows = list(csv.DictReader(file))
classes = np.random.default_rng(1).permutation(sorted({row["label"] for row in rows})).tolist()
count = round(len(classes) / 4 + 0.1)
withheld, shown = classes[:count], classes[count : 2 * count] * ("--others" in options)
(out / "others").mkdir(parents=True, exist_ok=True)
with (out / "known.csv").open("w") as file:
    (writer := csv.DictWriter(file, rows[0])).writeheader()
    writer.writerows(row for row in rows if row["label"] not in withheld + shown)
for number, row in enumerate(rows):
    link = out / "others" / f"{number}{Path(row['path']).suffix}"
    if row["label"] in shown and row["split"] == "train" and not link.exists():
        link.symlink_to(row["path"])
if shown:
    options.insert(options.index("--others") + 1, out / "others")
command = ["distill", out / "known.csv", "--out", out / "run", *options]
subprocess.run([sys.executable, "-m", "tutelage", *command], check=True, stdout=sys.stderr)

model, scores = tutelage.Classifier(out / "run"), defaultdict(list)
tests = [row for row in rows if row["split"] == "test"]
for row, answer in zip(tests, model.predict(row["path"] for row in tests), strict=True):
    scores[row["label"]].append(answer.unfamiliarity)
known = [scores[name] for name in model.classes if scores[name]]
limits = {"its own limit": model.limits.unfamiliar_above}
limits["the limit that keeps 95%"] = np.quantile(np.concatenate(known), 0.95)
flat = np.array([answer.unfamiliarity for answer in model.predict(flat_frames(300, 100))])
for name, limit in limits.items():
    kept = [np.mean(np.less_equal(own, limit)) for own in known]
    refused = [
        np.mean([np.mean(np.greater(scores[it], limit)) for it in names])
        for names in (withheld, shown)
        if names
    ]
    print(
        f"With {name}, it keeps {np.mean(np.concatenate(known) <= limit):.1%}, and "
        f"{min(kept):.1%} of the worst class. It refuses {np.mean(flat > limit):.0%} of flat "
        f"frames, and {refused[0]:.1%} of a withheld class"
        + f", and {refused[-1]:.1%} of one that it was shown"
        * bool(shown)
    )
