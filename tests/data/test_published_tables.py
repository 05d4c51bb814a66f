"""Label files as they are published and saved."""

import csv
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tutelage import UserError
from tutelage.data.sources import read_source

IDS = [f"{number:03}" for number in range(12)]
CLASSES = ["frog", "ship", "truck"] * 4
SPLITS = ["test", "train", "train", "train"] * 3
PATHS = [f"images/{name}.png" for name in IDS]
ONE_HOT = {name: [int(label == name) for label in CLASSES] for name in CLASSES[:3]}


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, *PATHS)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def write(file, columns, header=True):
    rows = [list(columns)] * header + [list(row) for row in zip(*columns.values(), strict=True)]
    if file.suffix == ".parquet":
        pq.write_table(pa.table(columns), file)
    elif file.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active["B2"] = "Notes"
        sheet = book.create_sheet("labels")
        for row in [["Our photos"], [], *rows] if header else rows:
            sheet.append(row)
        book.save(file)
    elif file.suffix in (".jsonl", ".json"):
        records = [dict(zip(columns, row, strict=True)) for row in rows[1:]]
        lines = "\n".join(map(json.dumps, records))
        file.write_text(lines if file.suffix == ".jsonl" else json.dumps(records, indent=1))
    else:
        with file.open("w", newline="") as stream:
            csv.writer(stream, delimiter=" " if file.suffix == ".txt" else ",").writerows(rows)
    return file


def read(source, **options):
    entries = read_source(source, **options)
    return [("/".join(e.file.split("/")[-2:]), e.label, e.split) for e in entries]


def clean(labels=CLASSES, splits=("train",) * 12):
    return list(zip(PATHS, labels, splits, strict=True))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".json", ".parquet"])
@pytest.mark.parametrize(
    "columns",
    [
        {"filename": PATHS, "category": CLASSES},
        {"Art": CLASSES, "Bild": PATHS},
        {"id": IDS, "breed": CLASSES},
        {"photo": [int(name) for name in IDS], "breed": CLASSES},
        {"row": range(11, -1, -1), "image": [f"{name}.png" for name in IDS], "kind": CLASSES},
        {"filename": PATHS, **ONE_HOT, "Unlabeled": [0] * 12},
        {"file": PATHS, "class_id": [0, 1, 2] * 4, "species": CLASSES, "blur": [0.5, 0.25] * 6},
        {"file": PATHS, "width": [64, 32] * 6, "class": CLASSES},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_columns_are_found_by_what_they_hold(tmp_path, suffix, columns):
    assert read(write(tmp_path / f"labels{suffix}", columns)) == clean()


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".xlsx"])
@pytest.mark.parametrize("names", [PATHS, IDS])
def test_a_list_needs_no_header(tmp_path, suffix, names):
    file = write(tmp_path / f"list{suffix}", {"a": names, "b": [0, 1, 2] * 4}, header=False)
    assert read(file) == clean(list("012") * 4)


def test_a_plain_list_may_have_spaces_in_paths_and_labels(tmp_path):
    touch(tmp_path, "my photos/a  b.png")
    (tmp_path / "list.txt").write_text("my photos/a  b.png big cat\nimages/000.png  dog\n")
    assert read("list.txt") == [
        ("my photos/a  b.png", "big cat", "train"),
        (PATHS[0], "dog", "train"),
    ]


@pytest.mark.parametrize(
    "column",
    [
        {"set": SPLITS},
        {"data set": [split.upper() for split in SPLITS]},
        {"Usage": [{"train": "Training", "test": "PublicTest"}[split] for split in SPLITS]},
        {"is_test": [split == "test" for split in SPLITS]},
        {"is_training_image": [int(split == "train") for split in SPLITS]},
    ],
    ids=lambda column: next(iter(column)),
)
@pytest.mark.parametrize("label", ["label", "animal"])
def test_a_column_of_splits_is_the_split(tmp_path, column, label, capsys):
    assert read(write(tmp_path / "a.csv", {"path": PATHS, label: CLASSES} | column)) == clean(
        splits=SPLITS
    )
    assert f"splits from {next(iter(column))!r}" in capsys.readouterr().err


def test_a_class_called_train_is_no_split(tmp_path):
    vehicles = ["train", "bus", "train"] * 4
    assert read(write(tmp_path / "a.csv", {"file": PATHS, "vehicle": vehicles})) == clean(vehicles)
    one_hot = {name: [int(name == label) for label in vehicles] for name in ("bus", "train")}
    assert read(write(tmp_path / "b.csv", {"file": PATHS, **one_hot})) == clean(vehicles)


def test_an_ambiguous_label_is_asked_for(tmp_path, capsys):
    file = write(tmp_path / "a.csv", {"file": PATHS, "colour": list("rg") * 6, "Kind": CLASSES})
    with pytest.raises(UserError, match=r"may be 'colour' or 'Kind'.*--label-column"):
        read(file)
    assert read(file, label_column="kind") == clean()
    said = "images from 'file'; labels from 'Kind'; not used: 'colour'."
    assert capsys.readouterr().err == f"Columns of a.csv: {said}\n"
    with pytest.raises(UserError, match="has only 'file', 'colour', 'Kind'"):
        read(file, label_column="type")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"file": PATHS, "label": CLASSES, "set": [*SPLITS[1:], "spare"]},
            "'spare' is not a split",
        ),
        ({"file": PATHS, "label": CLASSES, "partition": [0, 1, 2] * 4}, "'0' is not a split"),
        ({"id": list("abcdefghijkl"), "label": CLASSES}, "names images under"),
        ({"id": [*IDS[1:], "077"], "label": CLASSES}, "row 13: there is no image"),
        ({"file": PATHS, "b": [0, 1] * 6, "c": [1, 1, 0] * 4}, "'b' or 'c' or 'b,c'"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, columns, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path / "a.csv", columns))


def test_an_id_in_two_folders_goes_by_the_files_name_or_is_refused(tmp_path):
    touch(tmp_path, *(f"test_images/{name}.png" for name in IDS))
    columns = {"id": IDS, "label": CLASSES}
    assert read(write(tmp_path / "test.csv", columns))[0][0] == "test_images/000.png"
    with pytest.raises(UserError, match=r"'000' may be .* or .*--root"):
        read(write(tmp_path / "labels.csv", columns))


def test_an_archive_is_called_one(tmp_path):
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.write(PATHS[0])
    with pytest.raises(UserError, match="is an archive"):
        read("photos.zip")


@pytest.mark.parametrize("name", ["images/metadata.jsonl", "train.csv", "meta/labels.xlsx"])
def test_a_label_file_in_the_folder_is_used(tmp_path, name):
    touch(tmp_path, name)
    write(tmp_path / name, {"file_name": [f"{each}.png" for each in IDS], "label": CLASSES})
    write(tmp_path / "sample_submission.csv", {"id": IDS, "label": [0, 1] * 6})
    assert read(tmp_path) == clean()


def test_a_label_file_that_contradicts_the_folders_is_named(tmp_path):
    paths = [f"set/{'north' if at < 6 else 'south'}/{name}.png" for at, name in enumerate(IDS)]
    touch(tmp_path, *paths)
    write(tmp_path / "set/metadata.csv", {"image_id": IDS, "diagnosis": CLASSES})
    with pytest.raises(UserError, match=r"metadata\.csv gives other classes"):
        read("set")
    write(tmp_path / "set/metadata.csv", {"image_id": IDS, "site": [0] * 6 + [1] * 6})
    assert {label for _, label, _ in read("set")} == {"north", "south"}


def test_a_split_with_a_longer_name_is_kept_apart(tmp_path):
    (tmp_path / "set").mkdir()
    for name in ("train-00000-of-00001", "test-00000-of-00001", "test_corrupted-00000-of-00001"):
        write(tmp_path / f"set/{name}.parquet", {"image": [b"x"], "label": [name]})
    assert [(label[:6], split) for _, label, split in read("set")] == [
        ("test-0", "test"),
        ("train-", "train"),
    ]
