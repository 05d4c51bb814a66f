"""Teacher and student when most or all training labels are hidden, for several draws.

    python benchmarks/few_labels.py DATA OUT_FOLDER WAY COUNT [--held-out val] [KEY=VALUE...]

WAY says which COUNT labels are kept: `each` class's, at `random`, or the first that the review page
`asked` for. `names` gives --classes instead. KEY=VALUE are settings, and `--teacher-only` is quick.
"""

import argparse
import csv
import json
import statistics
from functools import cache
from pathlib import Path

import numpy as np
import torch
from bs4 import BeautifulSoup
from noisy_labels import write_manifest
from torch.nn.functional import cross_entropy

import tutelage
from tutelage._runtime.progress import quiet
from tutelage.data.sources import read_source
from tutelage.process import tune_process

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("out", type=Path)
parser.add_argument("way", choices=["each", "random", "asked", "names"])
parser.add_argument("count", type=int)
parser.add_argument("settings", nargs="*")
parser.add_argument("--held-out", default="test")
parser.add_argument("--draws", type=int, default=3)
parser.add_argument("--teacher-only", action="store_true")
options = parser.parse_intermixed_args()
settings = dict(pair.split("=") for pair in options.settings)

tune_process()
entries = read_source(options.data)
train, held_out = ([e for e in entries if e.split == name] for name in ("train", options.held_out))
truth = np.array([entry.label for entry in train])
classes = ",".join(np.unique(truth))


def manifest(name, kept, tests):
    rows = [(e.path, e.label * (row in kept), "train") for row, e in enumerate(train)]
    rows += [(e.path, e.label, "test") for e in tests]
    write_manifest(file := options.out / f"{name}.csv", rows)
    return file


@cache
def asked_for():
    tutelage.score(
        manifest("unlabelled", (), held_out), options.out / "page/scores.csv", classes=classes
    )
    page = BeautifulSoup((options.out / "page/review.html").read_text("utf-8"), "html.parser")
    review = json.loads(page.find(id="review").string)
    questions = [review["items"][at] for at in review["queues"]["Unlabelled"]]
    rows = {Path(entry.path).name: row for row, entry in enumerate(train)}
    return [rows[Path(question["name"]).name] for question in questions]


def kept_rows(draw):
    order = np.random.default_rng(draw).permutation(len(train))
    if options.way == "each":
        return [row for name in set(truth) for row in order[truth[order] == name][: options.count]]
    return (asked_for() if options.way == "asked" else order)[: options.count]


def accuracies(draw):
    """A class that got no label counts as wrong."""
    kept = list(kept_rows(draw))
    tests = [entry for entry in held_out if options.way == "names" or entry.label in truth[kept]]
    found = measured(manifest(f"labels-{draw}", set(kept), tests), draw)
    return {model: share * len(tests) / len(held_out) for model, share in found.items()}


def plain_head(lessons, rows, tests):
    """Logistic regression on the teacher's standardised features, with the usual penalty."""
    features, labels = lessons.features.float(), lessons.labels
    head = torch.nn.Linear(features.shape[1], lessons.logits.shape[1])
    optimizer = torch.optim.LBFGS(head.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        value = cross_entropy(head(features[rows]), labels[rows], reduction="sum")
        (value := value + head.weight.square().sum() / 2).backward()
        return value

    optimizer.step(loss)
    return head(features[tests])


def measured(file, draw):
    given = settings | ({"classes": classes} if options.way == "names" else {})
    lessons = tutelage.score(file, scores := options.out / f"scores-{draw}/scores.csv", **given)
    with scores.open(encoding="utf-8-sig") as stream:
        tests = torch.tensor([row["split"] == "test" for row in csv.DictReader(stream)])
    logits = {"teacher": lessons.logits[tests]}
    if options.way != "names":
        logits["plain head"] = plain_head(lessons, ~tests & (lessons.labels >= 0), tests)
    found = {
        model: (own.argmax(1) == lessons.labels[tests]).float().mean().item()
        for model, own in logits.items()
    }
    if not options.teacher_only:
        summary = tutelage.distill(file, options.out / str(draw), seed=draw, **given).summary
        found["student"] = summary["student"].get(
            "accuracy_with_copies", summary["student"]["accuracy"]
        )
    return found


with quiet():
    found = [accuracies(draw) for draw in range(options.draws)]
for model in found[0]:
    values = [100 * draw[model] for draw in found]
    print(f"{model}: {statistics.mean(values):.1f}, from", *(f"{value:.1f}" for value in values))
