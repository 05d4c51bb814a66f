"""Every way of saving texts gives the same rows, and a table of images is never taken for one."""

import csv
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import write_image, write_rows

from tutelage import UserError
from tutelage._nouns import about_texts
from tutelage.data.sources import read_source
from tutelage.data.text_files import unlabelled_texts
from tutelage.text.near_copies import near_copy_pairs

ROWS = [
    (text.format(at), label)
    for at in range(4)
    for text, label in (
        ('Where is my "new" card, number {}?', "card"),
        ("=1+{} is what I owe; see bill.jpg", "bill"),
        ("Мой счёт {} закрыт", "account"),
    )
]


def read(data, **options):
    return [(entry.text, entry.label) for entry in read_source(data, **options)]


@pytest.mark.parametrize("header", [("text", "label"), ("Customer message", "intent")])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_each_format(tmp_path, suffix, header):
    file, records = tmp_path / f"a.{suffix}", [dict(zip(header, it, strict=True)) for it in ROWS]
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(records), file)
    elif suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in (header, *ROWS):
            book.active.append(row)
        for cell in book.active["A"]:
            cell.data_type = "s"
        book.save(file)
    elif "json" in suffix:
        lines = "\n".join(map(json.dumps, records))
        file.write_text(json.dumps(records) if suffix == "json" else lines)
    else:
        with file.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, delimiter="," if suffix == "csv" else "\t").writerows(
                [header, *ROWS]
            )
    assert read(file) == ROWS


def test_fasttexts_lines_and_class_folders(tmp_path):
    lines = "".join(f"__label__{label} {text}\n" for text, label in ROWS)
    (tmp_path / "a.train").write_text(lines, encoding="utf-8")
    assert read(tmp_path / "a.train") == ROWS
    for at, (text, label) in enumerate(ROWS):
        (tmp_path / "mail" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / f"mail/{label}/{at}.txt").write_text(text, encoding="utf-8")
    assert sorted(read(tmp_path / "mail")) == sorted(ROWS)


def test_a_folder_with_a_table_for_each_split(tmp_path):
    for split in ("train", "test"):
        write_rows(tmp_path / f"{split}.csv", [{"text": a, "label": b} for a, b in ROWS])
    assert sorted(entry.split for entry in read_source(tmp_path)) == ["test"] * 12 + ["train"] * 12


def test_empty_long_and_broken_texts(tmp_path):
    odd = [("", "card"), ("long words " * 50_000 + "end", "bill"), ("two\nlines", "card")]
    assert (
        read(write_rows(tmp_path / "a.csv", [{"text": a, "label": b} for a, b in odd + ROWS]))
        == odd + ROWS
    )
    (tmp_path / "a.jsonl").write_text('{"text": "half \\ud83d", "label": "a"}\n' * 2)
    assert read(tmp_path / "a.jsonl")[0] == ("half ?", "a")


def test_two_columns_of_text_are_asked_about(tmp_path):
    rows = [
        {"id": at, "subject": f"About it {at}", "body": a, "label": b}
        for at, (a, b) in enumerate(ROWS)
    ]
    with pytest.raises(UserError, match="--text-column"):
        read(file := write_rows(tmp_path / "a.csv", rows))
    assert read(file, text_column="body") == ROWS
    assert read(file, text_column="subject,body")[0][0] == f"About it 0\n{ROWS[0][0]}"


@pytest.mark.parametrize(
    ("header", "name"),
    [("path", "{}.png"), ("x", "my photo {}.jpg"), ("image_id", "a{}"), ("id", "a{}")],
)
def test_a_table_whose_images_are_missing_is_not_text(tmp_path, header, name):
    rows = [
        {header: name.format(at), "description": f"a cat on mat number {at}", "label": at % 2}
        for at in range(8)
    ]
    with pytest.raises(UserError, match=r"--root|\.(png|jpg)"):
        read(file := write_rows(tmp_path / "a.csv", rows))
    for row in rows:
        write_image(
            (tmp_path / row[header]).with_suffix(".jpg" if " " in name else ".png"), (9, 9, 9), 0
        )
    assert {entry.text for entry in read_source(file)} == {None}


@pytest.mark.parametrize("header", [["Customer Message"], ["Ticket ID", "Customer Message"]])
@pytest.mark.parametrize("texts", [[text for text, _ in ROWS], ["thanks", "refund", "hello"]])
def test_an_unlabelled_table_is_not_split_at_spaces(tmp_path, header, texts):
    rows = [dict(zip(header[::-1], (text, at), strict=False)) for at, text in enumerate(texts)]
    assert [it.text for it in unlabelled_texts(write_rows(tmp_path / "a.csv", rows))] == texts


def test_near_copies_differ_in_form_and_not_in_meaning():
    long = "I was charged twice for one order last week and nobody has answered my two letters yet"
    texts = [
        "Order 12 is late!",
        "order 977 is LATE",
        long,
        f"{long} sadly",
        "it is good",
        "it is not good",
        "",
        "?",
    ]
    assert near_copy_pairs(texts).tolist() == [[0, 1], [2, 3]]


def test_nouns_change_and_users_names_do_not():
    message = "An image of 'image', in /a/images/photo.csv, needs --image-size; the model's images"
    assert about_texts(message) == "A text" + message[8:-6] + "texts"
