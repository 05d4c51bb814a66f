"""Parquet files and named data sets."""

import gzip
import hashlib
import json
import pickle
import shutil
import struct
import tarfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tutelage.data.named import DEMO
from tutelage.data.sources import read_source
from tutelage.errors import UserError
from tutelage.images.decode import load_image

PETS = {"_type": "ClassLabel", "names": ["cat", "dog"]}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TUTELAGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


def write(file, features=None, **columns):
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, metadata=metadata), file)
    return file


def packed(*contents):
    return [{"bytes": content, "path": "upstream.png"} for content in contents]


def contents(entries):
    return [Path(entry.file).read_bytes() for entry in entries]


@pytest.mark.parametrize(
    ("image", "label"), [("image", "label"), ("img", "fine_label"), ("photo", "species")]
)
def test_hugging_face_tables(tmp_path, image, label):
    columns = {image: packed(b"a", b"b", b"c"), label: [1, 0, -1]}
    file = write(tmp_path / "a.parquet", {image: {"_type": "Image"}, label: PETS}, **columns)
    entries = read_source(file)
    assert [(e.path, e.label, e.split) for e in entries] == [
        (f"{file}#0", "dog", "train"),
        (f"{file}#1", "cat", "train"),
        (f"{file}#2", "", "train"),
    ]
    assert contents(entries) == [b"a", b"b", b"c"]


def test_a_row_without_bytes_uses_its_path(tmp_path):
    (tmp_path / "upstream.png").write_bytes(b"b")
    file = write(tmp_path / "a.parquet", image=packed(b"a", None), label=["u", "v"])
    assert contents(read_source(file)) == [b"a", b"b"]


def test_a_plain_table_is_a_manifest(tmp_path):
    (image := tmp_path / "a.png").touch()
    columns = {"Path": ["a.png"] * 2, "label": [-1, None], "split": ["valid", None]}
    file = write(tmp_path / "a.parquet", **columns, difficulty=[0.5, None])
    found = [
        (e.path, e.label, e.split, e.difficulty) for e in read_source(file, with_difficulty=True)
    ]
    assert found == [(str(image), "-1", "val", 0.5), (str(image), "", "train", None)]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"image": packed(b"a"), "label": [2]}, "row 0: label 2"),
        ({"image": packed(b"a"), "label": [[0, 5]]}, "label 5"),
        ({"image": packed(b"a")}, "no 'label' column"),
        ({"label": [0]}, "no 'path' column"),
        ({"image": [*packed(b"a"), None], "label": [0, 0]}, "row 1 has no path"),
    ],
)
def test_faults_are_named(tmp_path, columns, message):
    with pytest.raises(UserError, match=message):
        read_source(write(tmp_path / "a.parquet", {"label": PETS}, **columns))


def test_a_cut_off_table_is_named(tmp_path):
    (tmp_path / "a.parquet").write_bytes(DEMO.read_bytes()[:999])
    with pytest.raises(UserError, match=r"a\.parquet is not a whole Parquet file"):
        read_source("a.parquet")


def test_shards_take_their_splits_from_their_names(tmp_path, capsys):
    for name in ("train-00001-of-00002", "train-00000-of-00002", "validation/0000", "extra-0"):
        write(tmp_path / f"set/data/{name}.parquet", image=packed(name.encode()), label=["u"])
    entries = read_source("set")
    assert [entry.split for entry in entries] == ["train", "train", "val"]
    assert contents(entries)[0] == b"train-00000-of-00002"
    assert "extra-0" in capsys.readouterr().err
    write(tmp_path / "set/other/train-0.parquet", image=packed(b"a"), label=["u"])
    with pytest.raises(UserError, match=r"Both .*data.* and .*other.* hold train shards"):
        read_source("set")


def test_unpacking_happens_once_and_mends_itself(tmp_path):
    file = write(tmp_path / "a.parquet", image=packed(b"a", b"b"), label=["u", "v"])
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: contents(read_source(file)), range(3))) == [[b"a", b"b"]] * 3
    first = Path(read_source(file)[0].file)
    written = first.stat().st_mtime_ns
    assert Path(read_source(file)[0].file).stat().st_mtime_ns == written
    first.write_bytes(b"\0")
    assert contents(read_source(file)) == [b"a", b"b"]
    first.unlink()
    assert contents(read_source(file)) == [b"a", b"b"]
    write(file, image=packed(b"changed"), label=["u"])
    assert contents(read_source(file)) == [b"changed"]


def test_a_manifest_finds_packed_images_with_no_cache(tmp_path, cache):
    file = write(tmp_path / "a#1.parquet", image=packed(b"a", b"b"), label=["u", "v"])
    paths = [entry.path for entry in read_source(file)]
    shutil.rmtree(cache)
    Path("scores.csv").write_text(f"path,label\n{paths[1]},w\n{paths[0]},u\n")
    entries = read_source("scores.csv")
    assert ([entry.path for entry in entries], contents(entries)) == (paths[::-1], [b"b", b"a"])
    Path("scores.csv").write_text(f"path,label\n{file}#2,w\n")
    with pytest.raises(UserError, match="row 2: there is no image"):
        read_source("scores.csv")


def test_the_demo_set():
    entries = read_source("demo")
    counts = Counter((entry.split, entry.label) for entry in entries)
    assert Counter((split, n) for (split, _), n in counts.items()) == {
        ("train", 240): 10,
        ("test", 60): 10,
    }
    assert ("train", "T-shirt") in counts
    assert load_image(entries[0].file).size == (28, 28)
    assert DEMO.stat().st_size < 2_000_000
    Path("scores.csv").write_text("path,label\ndemo#0,Ankle boot\n")
    assert read_source("scores.csv") == entries[:1]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{http.server_port}/"
        http.shutdown()


def with_md5(name, content):
    Path(name).write_bytes(content)
    return name, hashlib.md5(content).hexdigest()


def test_fashion_mnist_is_downloaded(server, monkeypatch, cache):
    images = gzip.compress(struct.pack(">4I", 0x803, 2, 28, 28) + bytes([10] * 784 + [20] * 784))
    labels = gzip.compress(struct.pack(">2I", 0x801, 2) + bytes([0, 9]))
    files = [
        with_md5(f"{prefix}-{kind}-ubyte.gz", content)
        for prefix in ("train", "t10k")
        for kind, content in (("images-idx3", images), ("labels-idx1", labels))
    ]
    monkeypatch.setattr("torchvision.datasets.FashionMNIST.mirrors", [server])
    monkeypatch.setattr("torchvision.datasets.FashionMNIST.resources", files)
    entries = read_source("fashion-mnist")
    assert [(e.path, e.label, e.split) for e in entries[::3]] == [
        ("fashion-mnist#0", "T-shirt", "train"),
        ("fashion-mnist#3", "Ankle boot", "test"),
    ]
    # As a kill during extraction leaves it:
    (cache / "datasets/fashion-mnist.parquet").unlink()
    (cache / "datasets/FashionMNIST/raw/t10k-labels-idx1-ubyte").write_bytes(b"")
    assert load_image(read_source("fashion-mnist")[3].file).getpixel((0, 0)) == (20, 20, 20)
    # Extracted files are enough, whatever lies beside them.
    (cache / "datasets/fashion-mnist.parquet").unlink()
    (cache / "datasets/FashionMNIST/raw/t10k-labels-idx1-ubyte.gz").write_bytes(b"recompressed")
    Path("t10k-labels-idx1-ubyte.gz").unlink()
    assert len(read_source("fashion-mnist")) == 4


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_cifar_is_downloaded(server, monkeypatch, name):
    from torchvision import datasets

    dataset = getattr(datasets, name.upper())
    planes = np.repeat(np.uint8([[1, 2, 3]]), 1024, axis=1)
    batch = with_md5("batch", pickle.dumps({"data": planes, "labels": [1]}))
    _, meta_md5 = with_md5("meta", pickle.dumps({"names": ["cat", "dog"]}))
    with tarfile.open("set.tar.gz", "w:gz") as archive:
        for member in ("batch", "meta"):
            archive.add(member, f"{dataset.base_folder}/{member}")
    served = {
        "url": f"{server}set.tar.gz",
        "tgz_md5": None,
        "train_list": [batch],
        "test_list": [batch],
    }
    served["meta"] = {"filename": "meta", "key": "names", "md5": meta_md5}
    for attribute, value in served.items():
        monkeypatch.setattr(dataset, attribute, value)
    entries = read_source(name)
    assert [(e.path, e.label, e.split) for e in entries] == [
        (f"{name}#0", "dog", "train"),
        (f"{name}#1", "dog", "test"),
    ]
    assert load_image(entries[1].file).getpixel((5, 5)) == (1, 2, 3)


@pytest.mark.parametrize("name", ["cifar10", "fashion-mnist"])
def test_no_network_is_one_message(monkeypatch, name):
    def offline(*_, **__):
        raise URLError("no route")

    monkeypatch.setattr("urllib.request.urlopen", offline)
    with pytest.raises(UserError, match=f"^Cannot download {name} .*no route.*Check the network"):
        read_source(name)
