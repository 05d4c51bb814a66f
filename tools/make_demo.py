"""Build the demo set from Fashion-MNIST's four .gz files: python tools/make_demo.py FOLDER"""

import gzip
import sys
from pathlib import Path

import numpy as np
from torchvision.datasets import FashionMNIST

from tutelage.data.named import DEMO, class_names
from tutelage.data.tables.parquet import write_packed


def read_idx(file: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header_bytes)


def first_of_each_class(folder: Path, prefix: str, count: int) -> tuple[np.ndarray, list[int]]:
    images = read_idx(folder / f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read_idx(folder / f"{prefix}-labels-idx1-ubyte.gz", 8)
    rows = np.sort([np.flatnonzero(labels == label)[:count] for label in range(10)], axis=None)
    return images[rows], labels[rows].tolist()


def main(folder: Path) -> None:
    train_images, train_labels = first_of_each_class(folder, "train", 240)
    test_images, test_labels = first_of_each_class(folder, "t10k", 60)
    write_packed(
        DEMO,
        images=np.concatenate([train_images, test_images]),
        labels=train_labels + test_labels,
        splits=["train"] * len(train_labels) + ["test"] * len(test_labels),
        names=class_names(FashionMNIST.classes),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
