"""Data that can be read in a wrong way without any error."""

import json
import shlex
from pathlib import Path

import openpyxl
import pytest

from tutelage import UserError
from tutelage.data.catalogue import list_entries
from tutelage.data.class_names import read_class_names
from tutelage.data.classes import Labelling
from tutelage.data.entry import Entry
from tutelage.data.sources import read_source
from tutelage.pages.ways_out import ways_out
from tutelage.settings.settings import Settings

CLASSES = ["frog", "ship", "truck"] * 8
SPLITS = ["test", "train", "train", "train"] * 6
FLAT = [f"img/p{at}.png" for at in range(24)]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    return names


def table(name, columns, delimiter=",", header=True, encoding="utf-8"):
    rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
    Path(name).write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows), encoding)
    return name


def read(source=".", **options):
    found = read_source(source, **options)
    return {str(Path(e.path).relative_to(Path.cwd())): (e.label, e.split) for e in found}


def clean(paths, labels=CLASSES, splits=("train",) * 24):
    return dict(zip(paths, zip(labels, splits, strict=True), strict=True))


def listed(data, **options):
    return list_entries(Settings(data=data, **options), with_difficulty=False).entries


def refusal(message, *arguments, **options):
    with pytest.raises(UserError, match=message) as raised:
        read(*arguments, **options)
    return [own.get("label-column") for own in raised.value.choices.values()]


def in_folders(names):
    return touch([f"{names[at % len(names)]}/p{at}.png" for at in range(24)])


def test_the_reading_is_said(capsys):
    touch([*FLAT, "img/extra.png", "more/a.png"])
    listed(table("a.csv", {"path": FLAT, "label": [*CLASSES[:-1], ""], "split": SPLITS}))
    assert capsys.readouterr().err.replace(f"{Path.cwd()}/", "").splitlines() == [
        "Labels: from a.csv",
        "Classes (3): 'frog' 8, 'ship' 8, 'truck' 7",
        "As given: 17 train, 6 test, 1 unlabelled",
        "Left out: 2 images nearby that no row lists, such as img/extra.png",
    ]


def test_images_that_another_source_lists_are_not_left_out(capsys):
    touch(FLAT)
    table("a.csv", {"path": FLAT[:12], "label": CLASSES[:12]})
    listed(".")
    assert "Left out: 12 images" in capsys.readouterr().err
    listed("a.csv", test=table("b.csv", {"path": FLAT[12:], "label": CLASSES[12:]}))
    listed("a.csv", unlabeled="img")
    assert "Left out" not in capsys.readouterr().err


@pytest.mark.parametrize("folders", [("SKIN_images_part_1", "SKIN_images_part_2"), ("mon", "tue")])
def test_an_unclear_label_file_stops_a_run_on_folders(folders):
    paths = in_folders(folders)
    ids = [Path(path).stem for path in paths]
    table("metadata.csv", {"image_id": ids, "finding": CLASSES, "site": "aabb" * 6})
    choices = refusal("may be 'finding' or 'site'")
    assert choices == ["finding", "site"] + ["folder"] * ("mon" in folders)
    assert read(label_column="finding") == clean(paths)


@pytest.mark.parametrize(
    ("name", "tail", "message"),
    [
        ("a.csv", "gone.png,frog\n", "there is no image"),
        ("a.txt", "gone.png,frog\n", "there is no image"),
        ("a.csv", '"open', "double quotes"),
        ("a.json", "", "not JSON"),
        ("a.yaml", "", "format is not read"),
        ("a.xlsx", "", "cannot be read as a workbook"),
    ],
)
def test_a_broken_label_file_stops_it_too(name, tail, message):
    paths = in_folders(("mon", "tue"))
    table(name, {"path": paths, "label": CLASSES})
    Path(name).write_text(Path(name).read_text() + tail)
    assert refusal(message) == ["folder"]
    assert {label for label, _ in read(label_column="folder").values()} == {"mon", "tue"}


def test_files_about_other_things_do_not():
    paths = touch([f"{label}/{at}.png" for at, label in enumerate(CLASSES)])
    table("log.csv", {"epoch": range(24), "loss": [1 / (at + 2) for at in range(24)]})
    table("classes.csv", {"id": range(3), "name": CLASSES[:3]})
    table("sums.csv", {"file": paths, "md5": [f"a{at}" for at in range(24)]})
    Path("notes.txt").write_text('See frog/0.png, which is "odd\n')
    touch(["config.json", "empty.csv", "~$book.xlsx", "run/fingerprint.txt"])
    table("run/answers.csv", {"path": paths, "label": CLASSES[::-1]})
    assert read() == clean(paths)


def test_a_file_that_agrees_with_the_folders_gives_its_splits_and_one_that_differs_stops():
    paths = in_folders(CLASSES[:3])
    table("a.csv", {"path": paths, "label": [0, 1, 2] * 8, "split": SPLITS})
    assert read() == clean(paths, splits=SPLITS)
    mended = ["ship", *CLASSES[1:]]
    table("a.csv", {"path": paths, "label": mended})
    assert refusal("other classes than the folders") == ["label", "folder"]
    assert read(label_column="label") == clean(paths, mended)


def test_lists_give_the_splits_of_class_folders():
    paths = in_folders(CLASSES[:3])
    for split in ("train", "test"):
        own = [path[:-4] for path, it in zip(paths, SPLITS, strict=True) if it == split]
        table(f"{split}.txt", {"path": own}, header=False)
    assert read() == clean(paths, splits=SPLITS)


def test_label_files_add_up_unless_they_disagree():
    touch(FLAT)
    table("first.csv", {"path": FLAT[:15], "label": CLASSES[:15]})
    table("second.csv", {"path": FLAT[12:], "label": CLASSES[12:]})
    assert (read(), len(read_source("."))) == (clean(FLAT), 24)
    table("second.csv", {"path": FLAT[12:], "label": CLASSES[:11:-1]})
    with pytest.raises(UserError, match="different labels") as raised:
        read()
    command = ways_out(["distill", ".", "--seed", "1"], raised.value).splitlines()[-1]
    here = str(Path.cwd())
    assert shlex.split(command)[1:] == [
        "distill",
        f"{here}/second.csv",
        "--seed",
        "1",
        "--root",
        here,
    ]


def test_a_test_list_without_labels_lends_no_other_column():
    touch(FLAT)
    table("train.csv", {"file": FLAT[:6], "sex": "fm" * 3, "target": CLASSES[:6]})
    table("test.csv", {"file": FLAT[6:], "sex": "fm" * 9})
    assert read() == clean(FLAT[:6], CLASSES[:6], ["train"] * 6)


@pytest.mark.parametrize("layout", ["{}/{}", "archive/{}/{}", "train/{}/{}", "{}/train/{}"])
def test_recurring_subfolders_are_two_readings(layout):
    kinds = ["colour", "grey"] * 12
    paths = [f"{layout.format(kinds[at], CLASSES[at])}/{at}.png" for at in range(24)]
    touch(paths)
    assert refusal("two ways") == ["subfolder", "folder"]
    assert read(label_column="subfolder") == read(known_classes=CLASSES) == clean(paths)
    assert read(label_column="folder") == read(known_classes=kinds) == clean(paths, kinds)


@pytest.mark.parametrize("inner", ["Imgs", "batch_{half}", "{label} {half}"])
def test_other_subfolders_are_not(inner):
    folders = [f"{it}/{inner.format(half=at % 2, label=it)}" for at, it in enumerate(CLASSES)]
    paths = in_folders(folders)
    assert read() == clean(paths)


@pytest.mark.parametrize(
    "pair", [("{}.jpg", "{}.png"), ("{}.png", "{}_mask.png"), ("images/{}.png", "masks/{}.png")]
)
def test_masks_are_not_taken_for_photos(pair):
    touch([f"{label}/{name.format(at)}" for at, label in enumerate(CLASSES) for name in pair])
    assert refusal("masks") == ["folder"]


@pytest.mark.parametrize("name", ["no_label", "Unlabeled", "_unlabelled", "not labeled", "unknown"])
@pytest.mark.parametrize("above", ["", "train/"])
def test_a_folder_called_unlabelled_is_no_class(name, above):
    paths = in_folders([f"{above}{it}" for it in ("frog", "ship", name)])
    assert read() == clean(paths, ["frog", "ship", name * (name == "unknown")] * 8)


@pytest.mark.parametrize("root", [None, "train"])
@pytest.mark.parametrize("answers", [CLASSES[:6], CLASSES[1:7]])
def test_test_answers_go_on_the_test_images(root, answers):
    names = [f"{at}.png" for at in range(24)]
    touch([f"train/{name}" for name in names] + [f"test/{name}" for name in names[:6]])
    table("labels.csv", {"id": names, "label": CLASSES})
    table("solution.csv", {"id": names[:6], "label": answers})
    entries = listed("labels.csv", test="solution.csv", root=root)
    assert [(Path(e.path).parent.name, e.split) for e in entries] == (
        [("train", "train")] * 24 + [("test", "test")] * 6
    )
    assert all(path.startswith("test/") for path in read("solution.csv"))
    assert {(path[:4], split[:4]) for path, (_, split) in read().items()} == {
        ("trai",) * 2,
        ("test",) * 2,
    }


def test_test_answers_that_contradict_training_labels_are_refused():
    data = table("a.csv", {"path": touch(FLAT), "label": CLASSES})
    assert len(listed(data, test=table("b.csv", {"path": FLAT[:3], "label": CLASSES[:3]}))) == 27
    with pytest.raises(UserError, match="is a training image with another label"):
        listed(data, test=table("b.csv", {"path": FLAT[:3], "label": CLASSES[1:4]}))


def classes(labels, folders=False):
    return Labelling(Entry(f"/{it}/1.png" if folders else "", "", it) for it in labels).classes


def test_compound_names_are_classes_and_free_combinations_are_not():
    drinks = ["apple", "apple juice", "juice", "orange", "orange juice"]
    assert classes(drinks * 5) == classes([*drinks, *["apple", "juice"] * 9], True) == drinks
    assert classes(["a", "b", "c", "a b", "b c"] * 9) == ["a", "b", "c"]
    assert classes(["a", "b", "c", "a|c", "b|c"] * 9) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "names",
    [
        [str(at) for at in range(12)],
        [f"class_{at}" for at in range(12)],
        ["0.25", "0.5", "2", "10"],
        ["3d", "Zebra", "a b", "ant"],
    ],
)
def test_numbers_in_names_go_by_value(names):
    assert classes(reversed(names)) == names


@pytest.mark.parametrize(
    "text",
    [
        "{0: 'frog',\n 1: 'big ship'}\n",
        json.dumps({"0": "frog", "1": "big ship"}, indent=1),
        json.dumps({"frog": 0, "big ship": 1}),
        json.dumps(["frog", "big ship"], indent=1),
        "0 frog\n1 big ship\n",
        "1,frog\r\n2,big ship\r\n",
    ],
)
def test_lists_of_classes(text):
    Path("names.txt").write_text(text)
    assert list(read_class_names("names.txt")) == ["frog", "big ship"]


@pytest.mark.parametrize(
    "text",
    ["names:\n- a\n- b", "id,name\n0,a\n1,b", "x = ['a',\n'b']", '{"0": ["n1", "a"]}', "{0: a}"],
)
def test_what_is_no_list_of_classes_is_refused(text):
    Path("names.txt").write_text(text)
    with pytest.raises(UserError, match="not a list of names"):
        read_class_names("names.txt")


def test_names_may_start_with_numbers():
    Path("names.txt").write_text("1 euro\n2 euro\n3: the digit, in ink\n")
    assert list(read_class_names("names.txt")) == ["1 euro", "2 euro", "3"]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("labels", [CLASSES, ["big frog", "ship", "freight train"] * 8])
def test_a_list_with_spaces_keeps_its_splits_apart(header, labels):
    file = table("a.txt", {"path": touch(FLAT), "label": labels, "split": SPLITS}, " ", header)
    assert read(file) == clean(FLAT, labels, SPLITS)


def test_a_list_of_numbers_and_words_is_two_readings():
    file = table("a.txt", {"a": touch(FLAT), "b": [0.5, 1.0] * 12, "c": CLASSES}, "  ", False)
    assert refusal("may be '2' or '3'", file) == ["2", "3"]


@pytest.mark.parametrize("cells", ["01", ("0E+00", "1E+00"), ("0,00", "1,00"), ("FALSE", "TRUE")])
@pytest.mark.parametrize("name", ["test", "valid", "train", "truck"])
def test_one_hot_columns(cells, name):
    labels = ["frog", "ship", name] * 8
    hot = {it: [cells[label == it] for label in labels] for it in labels[:3]}
    assert read(table("a.csv", {"file": touch(FLAT), **hot}, ";")) == clean(FLAT, labels)


def test_a_test_mark_beside_one_hot_columns_is_the_split():
    hot = {it: [int(label == it) for label in CLASSES] for it in CLASSES[:3]}
    file = table("a.csv", {"file": touch(FLAT), **hot, "test": [1] + [0] * 23})
    assert read(file) == clean(FLAT, splits=["test"] + ["train"] * 23)


@pytest.mark.parametrize("sound", [8, 20, 1])
def test_rows_with_no_mark_are_three_readings(sound):
    labels = [""] * sound + (["crack", "dent"] * 12)[sound:]
    hot = {it: [int(label == it) for label in labels] for it in ("crack", "dent")}
    file = table("a.csv", {"file": touch(FLAT), **hot})
    as_class, as_none, _ = refusal("row 2 has no mark", file)
    assert read(file, multi_label=True) == clean(FLAT, [it or "[]" for it in labels])
    assert read(file, label_column=as_class) == clean(FLAT, [it or "none" for it in labels])
    assert read(file, label_column=as_none) == clean(FLAT, labels)


@pytest.mark.parametrize(("name", "marked"), [("valid", 22), ("valid", 4), ("is_valid", 22)])
def test_valid_may_mean_checked(name, marked):
    columns = {"file": touch(FLAT), "label": CLASSES}
    refusal(
        f"'{name}' marks {marked} of",
        table("a.csv", columns | {name: [1] * marked + [0] * (24 - marked)}),
    )
    file = table("a.csv", columns | {"is_valid": [1] * 4 + [0] * 20})
    assert read(file) == clean(FLAT, splits=["val"] * 4 + ["train"] * 20)


def test_groups_that_are_coarse_classes_are_named():
    columns = {"path": touch(FLAT), "label": CLASSES}
    with pytest.raises(UserError, match="column 'group'"):
        listed(table("a.csv", columns | {"group": ["animal", "vehicle", "vehicle"] * 8}))
    assert listed(table("a.csv", columns | {"group": "ab" * 12}))[1].group == "b"


def test_merged_cells_count_for_each_row_and_their_traces_are_named():
    labels, splits = sorted(CLASSES), ["test"] * 6 + ["train"] * 18
    book = openpyxl.Workbook()
    for row in [
        ["Photos"],
        ("path", "label", "split"),
        *zip(touch(FLAT), labels, splits, strict=True),
    ]:
        book.active.append(row)
    for cells in ("A1:C1", "B3:B10", "C3:C8"):
        book.active.merge_cells(cells)
    book.save("a.xlsx")
    assert read("a.xlsx") == clean(FLAT, labels, splits)
    saved = {"path": FLAT, "label": labels, "split": ["test", *[""] * 5, *splits[6:]]}
    refusal("merged cells", table("a.csv", saved))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "самолёт лягушка"),
        ("cp1251", "да нет"),
        ("cp1250", "żaba samolot"),
        ("cp1250", "jabłko gruszka"),
        ("cp1250", "pęknięcie dobry"),
        ("cp1250", "koń pies"),
        ("cp932", "飛行機 カエル"),
        ("cp932", "猫 犬"),
        ("gbk", "飞机 青蛙"),
        ("gbk", "猫 狗"),
        ("cp932", "良品 不良品"),
        ("big5", "貓 狗"),
    ],
)
def test_other_code_pages_are_to_be_saved_as_utf_8(encoding, names):
    columns = {"path": touch(FLAT), "label": names.split() * 12}
    refusal("save it as UTF-8", table("a.csv", columns, ";", encoding=encoding))
    assert read(table("a.csv", columns, ";")) == clean(FLAT, columns["label"])


def test_western_names_in_windows_1252_are_not():
    names = "maçã ação niño pêche bœuf cœur Füße pää smörgås m² cm³ 5°C £5 ÉTÉ città perché"
    labels = [
        *names.split(),
        "à jeter",
        "« bon »",
        "Größe",
        "æble",
        "señal",
        "½ litre",
        "nº 1",
        "µm",
    ]
    file = table("a.csv", {"path": touch(FLAT), "label": labels}, encoding="cp1252")
    assert read(file) == clean(FLAT, labels)


def test_where_folders_give_no_classes_the_one_other_column_is_the_label():
    table("a.csv", {"file": touch(FLAT[:3]), "animal": CLASSES[:3]})
    assert read() == clean(FLAT[:3], CLASSES[:3], ["train"] * 3)
    table("a.csv", {"file": FLAT[:3], "x": "abc", "y": "def"})
    refusal("a.csv has no 'label' column")


def test_a_stray_word_does_not_hide_a_column_of_marks():
    columns = {"file": touch(FLAT), "label": CLASSES, "is_test": [1, "#N/A", *[0] * 22]}
    refusal("row 3: 'is_test' is '#N/A'", table("a.csv", columns))


def test_numbers_name_downloads_but_do_not_stand_in_for_missing_files():
    paths = touch([f"img/{at}.png" for at in range(24)])
    urls = [f"https://example.com/x{at}.jpg" for at in range(24)]
    for ids in (range(24), [float(at) for at in range(24)]):
        assert read(table("a.csv", {"id": ids, "url": urls, "label": CLASSES})) == clean(paths)
    columns = {"id": range(24), "file": [url[20:] for url in urls], "label": CLASSES}
    refusal("there is no image .*x0.jpg", table("a.csv", columns), root=None)


@pytest.mark.parametrize("folders", [["gate", "yard"], ["img"]])
def test_names_in_another_case_are_found_as_windows_finds_them(folders):
    files = in_folders(folders)
    table("labels.csv", {"file": [Path(it).name.upper() for it in files], "label": CLASSES})
    assert read() == clean(files)


def test_names_that_differ_only_in_case_keep_their_own_files():
    files = touch([f"img/{'pP'[at % 2]}{at // 2}.png" for at in range(24)])
    if len(list(Path("img").iterdir())) < 24:
        pytest.skip("this file system ignores case")
    table("labels.csv", {"file": [Path(it).name for it in files], "label": CLASSES})
    assert read() == clean(files)


@pytest.mark.parametrize("folders", [["gate", "yard"], ["img"]])
def test_a_label_file_whose_images_were_converted_stops_the_run(folders):
    names = [Path(it).with_suffix(".jpg").name for it in in_folders(folders)]
    table("labels.csv", {"file": names, "label": CLASSES})
    refusal(r"no image p0\.jpg, though there is .*p0\.png")


@pytest.mark.parametrize("cell", ["#N/A", "#REF!"])
def test_a_spreadsheets_error_is_no_class(cell):
    table("labels.csv", {"path": touch(FLAT), "label": [*CLASSES[:-1], cell]})
    refusal("row 25: .* is a spreadsheet's error")


def test_the_end_mark_of_joined_files_is_no_row():
    file = Path(table("labels.csv", {"path": touch(FLAT), "label": CLASSES}))
    file.write_bytes(file.read_bytes() + b"\x1a")
    assert read() == clean(FLAT)


def test_a_way_out_keeps_the_users_root():
    touch([f"set/{split}/{at}.png" for split in ("train", "test") for at in range(24)])
    for name, labels in (("labels", CLASSES), ("answers", CLASSES[::-1])):
        table(f"set/{name}.csv", {"id": range(24), "label": labels})
    with pytest.raises(UserError) as raised:
        read("set", root=Path("set/train"))
    command = ways_out(["distill", "--root", "set/train", "set"], raised.value).splitlines()[-1]
    _, _, data, _, root = shlex.split(command)
    assert len(read(data, root=Path(root))) == 24
