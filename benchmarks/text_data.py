"""Label files for the text benchmarks, from clones of their repositories.

    python benchmarks/text_data.py CLONES FOLDER

CLONES holds task-specific-datasets, tweeteval and NoisyAG-News. For each of three seeds, there are
also files with 30% of the training labels flipped, and one of Banking77 with 10 labels a class.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

import numpy as np

clones, out = map(Path, sys.argv[1:])


def table(file, label, split):
    with file.open(newline="", encoding="utf-8") as stream:
        return [(row["text"], row[label], split) for row in csv.DictReader(stream)]


def emotion(split):
    folder, names = clones / "tweeteval/datasets/emotion", ["anger", "joy", "optimism", "sadness"]
    files = (folder / f"{split}_{it}.txt" for it in ("text", "labels"))
    texts, labels = (file.read_text("utf-8").split("\n")[:-1] for file in files)
    return [(text, names[int(label)], split) for text, label in zip(texts, labels, strict=True)]


def write(name, rows):
    with (out / f"{name}.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([("text", "label", "split"), *rows])


def flipped(rows, rng):
    classes = {label for _, label, _ in rows}
    for text, label, split in rows:
        is_flipped = split != "test" and rng.random() < 0.3
        yield text, rng.choice(sorted(classes - {label})) if is_flipped else label, split


def few(rows, rng):
    seen = Counter()
    for text, label, split in map(rows.__getitem__, rng.permutation(len(rows))):
        seen[label] += split != "test"
        yield text, label if split == "test" or seen[label] <= 10 else "", split


bank, news = clones / "task-specific-datasets/banking_data", clones / "NoisyAG-News/dataset"
sets = {
    "banking": table(bank / "train.csv", "category", "train")
    + table(bank / "test.csv", "category", "test"),
    "emotion": emotion("train") + emotion("val") + emotion("test"),
    "news": table(news / "samples10000valMed.csv", "label", "train")
    + table(news / "samplesTest.csv", "gt", "test"),
}
out.mkdir(parents=True, exist_ok=True)
for name, rows in sets.items():
    write(name, rows)
for seed in range(3):
    write(f"banking-few-{seed}", few(sets["banking"], np.random.default_rng(seed)))
    for name in ("banking", "emotion"):
        write(f"{name}-flipped-{seed}", flipped(sets[name], np.random.default_rng(seed)))
