"""Manifests with some training labels flipped at random, for the other benchmarks.

python benchmarks/noisy_labels.py DATA OUT.csv SHARE
"""

import csv
import sys
from pathlib import Path

import numpy as np

from tutelage.data.sources import read_source


def flipped(labels, share, seed):
    """Each label becomes another class with that chance, any other as likely as the next."""
    rng, (classes, numbers) = np.random.default_rng(seed), np.unique(labels, return_inverse=True)
    steps = rng.integers(1, len(classes), len(numbers)) * (rng.random(len(numbers)) < share)
    return classes[(numbers + steps) % len(classes)]


def write_manifest(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([("path", "label", "split"), *rows])


def write_flipped(data, file, share, seed=0):
    entries = read_source(data)
    wrong = flipped([entry.label for entry in entries], share, seed)
    rows = [
        (entry.path, entry.label if entry.split == "test" else str(label), entry.split)
        for entry, label in zip(entries, wrong, strict=True)
    ]
    write_manifest(file, rows)
    return rows


if __name__ == "__main__":
    write_flipped(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
