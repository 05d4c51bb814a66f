import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tutelage.data.entry import Entry
from tutelage.data.sources import read_source
from tutelage.data.tables.safe_csv import escape, unescape, write_table
from tutelage.errors import UserError

CLEAN = "path,label,split,difficulty\nx/a.png,café,train,0.25\nx/b.png,,test,\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "x").mkdir()
    for name in ("a.png", "b.png"):
        (tmp_path / "x" / name).touch()

    def read(text, encoding="utf-8", **options):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return read_source(tmp_path / "list.csv", **options)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("0.25", "0,25"),
        CLEAN.replace("0.25", '"0,25"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",notes\n"),
        CLEAN.replace("path,label", "PATH, Label").replace("train", "Training"),
        CLEAN.replace("train,0.25", "\u00a0train\u00a0,2.5E-1"),
        "Photos; by path, 2024\n\n" + CLEAN,
    ],
)
def test_spreadsheet_forms_give_the_clean_result(read, tmp_path, text, encoding):
    a, b = str(tmp_path / "x/a.png"), str(tmp_path / "x/b.png")
    expected = [Entry(a, a, "café", "train", 0.25), Entry(b, b, "", "test", None)]
    assert read(text, encoding, with_difficulty=True) == expected


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize(
    ("label", "encoding"),
    [(label, "utf-8") for label in ("é", "€5", "猫", "кот", "😀")]
    + [(label, "cp1252") for label in ("é", "€5", "ÀÉÎÕÜ", "größe", "œuf")],
)
def test_a_few_accents_decode_rightly(read, label, encoding, rows):
    entries = read("path,label\n" + f"x/a.png,{label}\n" * rows, encoding)
    assert {entry.label for entry in entries} == {label}


def test_labels_are_text(read):
    labels = ["1", "01", "1.0", "NA", "None", "-1", "'s-Gravenhage", "'quoted'"]
    entries = read("path,label\n" + "".join(f"x/a.png,{label}\n" for label in labels))
    assert [entry.label for entry in entries] == labels


def test_accents_match_in_either_form(read, tmp_path):
    (tmp_path / "e\u0301.png").touch()
    [entry] = read("path,label\né.png,e\u0301\n")
    assert (entry.file, entry.label) == (str(tmp_path / "e\u0301.png"), "é")


def test_full_width_splits_and_numbers(read):
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
    text = CLEAN.replace("test,", f"{'val'.translate(wide)},{'0.5'.translate(wide)}")
    entry = read(text, with_difficulty=True)[1]
    assert (entry.split, entry.difficulty) == ("val", 0.5)


def test_root_is_where_relative_paths_start(read, tmp_path):
    entries = read(f"path,label\na.png,u\n{tmp_path}/x/b.png,v\n", root=tmp_path / "x")
    assert [entry.path for entry in entries] == [f"{tmp_path}/x/a.png", f"{tmp_path}/x/b.png"]


@pytest.mark.parametrize("value", ["nan", "1.5", "-0.1", "hard", "inf"])
def test_difficulty_is_checked_only_when_it_is_wanted(read, value):
    text = CLEAN.replace("0.25", value)
    assert read(text)[0].difficulty is None
    with pytest.raises(UserError, match=f"row 2: difficulty '{value}'"):
        read(text, with_difficulty=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("path,label\nx/a.png,u\n", "no 'difficulty' column"),
        ("path,label,difficulty\n", "lists no images"),
        (CLEAN.replace("split", "Label"), "more than one 'label'"),
        (CLEAN.replace("b.png", "c.png"), r"row 3: there is no image .*x/c\.png"),
        (CLEAN.replace("x/b.png", ""), "row 3 has no path"),
        (CLEAN.replace("test", "exam"), "row 3: 'exam' is not a split"),
        (CLEAN.replace("0.25", "0,25"), "row 2 has more cells"),
        (CLEAN.replace("café", '"café'), "row 2.*double quotes"),
        ("PK\3\4\0\0", "is not text"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text, with_difficulty=True)


def test_any_name_survives_a_round_trip_and_none_is_a_formula(tmp_path):
    names = ["=1+1", "-x", "'=a", "@b", "+c", "\t=d", " e", "f ", "=g '", 'h,"i";', "j\nk", "l\r"]
    names += ["é猫", "m\\n", "\\u005c", "demo#1", "bad\udce9"]
    entries = [Entry(str(tmp_path / name), str(tmp_path / name), name) for name in names]
    for name in names:
        (tmp_path / name).touch()
    with (tmp_path / "scores.csv").open("w+", encoding="utf-8") as stream:
        write_table(stream, ["path", "label"], ([entry.path, entry.label] for entry in entries))
        stream.seek(0)
        assert not [cell for row in csv.reader(stream) for cell in row if cell[0] in "=+-@\t\r "]
    assert read_source(tmp_path / "scores.csv") == entries


def test_ordinary_names_are_written_as_they_are():
    write_table(stream := io.StringIO(), ["a", "b"], [["01", "T-shirt"], ["'s", "C:\\users"]])
    assert stream.getvalue() == "a,b\n01,T-shirt\n's,C:\\users\n"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"'= a\\\r\udce9", "udce9", "u005c"]), max_size=6).map("".join))
def test_unescape_undoes_escape(text):
    assert unescape(escape(text)) == text
