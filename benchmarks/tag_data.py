"""Label files with several tags an image: coffee leaves, and tiles of four CIFAR-100 images.

    python benchmarks/tag_data.py CLONES FOLDER

CLONES holds lara2018 and CIFAR-100-dataset. Each set also gets three files that lack 30% of the
training tags, and one in which 10% are wrong. The test rows keep theirs.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image

clones, out = (Path(place).absolute() for place in sys.argv[1:])


def leaves():
    folder, rng = clones / "lara2018/classification/dataset", np.random.default_rng(0)
    for row in csv.DictReader((folder / "dataset-full.csv").read_text().splitlines()):
        tags = [name for name in ("miner", "rust", "phoma", "cercospora") if row[name] == "1"]
        yield folder / f"leaf/{row['id']}.jpg", tags, "test" if rng.random() < 1 / 3 else "train"


def tiles():
    """24 of the classes are tags, the commonest 5 times as often as the rarest. 40 are filling."""
    rng, root = np.random.default_rng(0), clones / "CIFAR-100-dataset"
    names = rng.permutation(sorted(it.name for it in (root / "train").iterdir()))[:64].tolist()
    shares = np.append(np.geomspace(5, 1, 24), np.ones(40))
    (out / "tiles").mkdir(parents=True, exist_ok=True)
    for split, count in (("train", 2000), ("test", 1000)):
        unused = {name: sorted((root / split / name).iterdir()) for name in names}
        for number in range(count):
            drawn, image = rng.choice(names, 4, p=shares / shares.sum()), Image.new("RGB", (64, 64))
            for at, name in enumerate(drawn):
                unused[name].append(file := unused[name].pop(0))
                image.paste(Image.open(file), (32 * (at % 2), 32 * (at // 2)))
            image.save(file := out / f"tiles/{split}-{number}.png")
            yield file, sorted(set(drawn) & set(names[:24])), split


def write(name, rows):
    with (out / f"{name}.csv").open("w", newline="") as stream:
        lines = ((file, "|".join(sorted(set(tags))), split) for file, tags, split in rows)
        csv.writer(stream).writerows([("path", "label", "split"), *lines])


def spoilt(rows, seed, missing, wrong):
    rng, every = np.random.default_rng(seed), [tag for _, tags, _ in rows for tag in tags]
    for file, tags, split in rows:
        kept = [tag for tag in tags if rng.random() >= missing]
        added = [rng.choice(every) for _ in range(rng.poisson(wrong * len(every) / len(rows)))]
        yield file, tags if split == "test" else kept + added, split


out.mkdir(parents=True, exist_ok=True)
for name, rows in (("leaves", list(leaves())), ("tiled", list(tiles()))):
    write(name, rows)
    write(f"{name}-wrong", spoilt(rows, 0, 0, 0.1))
    for seed in range(3):
        write(f"{name}-missing-{seed}", spoilt(rows, seed, 0.3, 0))
