"""Data sets known by name. Each is a table: in the package, or made from a download."""

from functools import partial
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError

import numpy as np

from tutelage._runtime.cached_files import cached
from tutelage._runtime.files import cache_folder
from tutelage._runtime.progress import say
from tutelage.data.tables.parquet import write_packed
from tutelage.errors import UserError

DEMO = Path(__file__).parent / "demo" / "demo.parquet"
TORCHVISION_CLASSES = {
    "cifar10": "CIFAR10",
    "cifar100": "CIFAR100",
    "fashion-mnist": "FashionMNIST",
}
TEXT_DEMO = DEMO.with_name("texts.csv")
NAMES = ("demo", "demo-text", *TORCHVISION_CLASSES)


def named_table(name: str) -> Path:
    if name.startswith("demo"):
        return DEMO if name == "demo" else TEXT_DEMO
    return cached(cache_folder() / "datasets" / f"{name}.parquet", partial(_download, name))


def class_names(upstream: list[str]) -> list[str]:
    """Names that can also be folder names: `T-shirt/top` becomes `T-shirt`."""
    return [name.partition("/")[0] for name in upstream]


def _download(name: str, table: Path) -> None:
    from torchvision import datasets

    folder, dataset = table.parent, getattr(datasets, TORCHVISION_CLASSES[name])
    # torchvision checks these archives, but would trust a copy that a kill left half-extracted.
    raw, resources = folder / dataset.__name__ / "raw", getattr(dataset, "resources", [])
    if all(datasets.utils.check_integrity(raw / archive, md5) for archive, md5 in resources):
        for archive, _ in resources:
            (raw / archive).with_suffix("").unlink(missing_ok=True)
    say(f"Fetching {name} into {folder}. This happens once.")
    try:
        train, test = (dataset(folder, train=train, download=True) for train in (True, False))
    except (URLError, HTTPException, ConnectionError, TimeoutError, RuntimeError) as error:
        cause = str(error).strip().splitlines() or [type(error).__name__]
        raise UserError(
            f"Cannot download {name} ({cause[-1]}). Check the network, or put torchvision's "
            f"files for it in {folder}. The data set 'demo' needs no download."
        ) from error
    write_packed(
        table,
        images=np.concatenate([train.data, test.data]),
        labels=np.concatenate([train.targets, test.targets]).tolist(),
        splits=["train"] * len(train) + ["test"] * len(test),
        names=class_names(train.classes),
    )
