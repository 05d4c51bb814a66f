"""Writes the manifests that the benchmarks use, from folders of train and test classes.

python benchmarks/subsets.py CIFAR10_FOLDER OUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from noisy_labels import write_manifest

root, out = (Path(argument).absolute() for argument in sys.argv[1:])
rng = np.random.default_rng(0)
train = [rng.permutation(sorted(kind.iterdir())) for kind in sorted((root / "train").iterdir())]
test = sorted((root / "test").glob("*/*"))


def write(name, labelled, unlabelled=()):
    rows = [(file, file.parent.name, "train") for files in labelled for file in files]
    rows += [(file, "", "train") for files in unlabelled for file in files]
    rows += [(file, file.parent.name, "test") for file in test]
    write_manifest(out / f"{name}.csv", rows)


write("few-labels", [files[:100] for files in train], [files[100:] for files in train])
write("tenth", [files[: len(files) // 10] for files in train])
fifth = [files[: len(files) // 5] for files in train]
write("fifth", fifth)
write("rare-class", [fifth[0][: len(fifth[0]) // 50], *fifth[1:]])
