from pathlib import Path

import pytest
from PIL import Image

from tutelage.data.sources import list_images, read_source
from tutelage.errors import UserError


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def read(root):
    return [(str(Path(e.path).relative_to(root)), e.label, e.split) for e in read_source(root)]


@pytest.mark.parametrize(
    "expected",
    [
        [("big cat/x/y/1.JPG", "big cat", "train"), ("猫/1.heic", "猫", "train")],
        [("cat/1.png", "cat", "train")],
        [
            ("Testing/b/1.png", "b", "test"),
            ("Training/a/1.png", "a", "train"),
            ("valid/a/x/1.png", "a", "val"),
        ],
        [("test_set/a/1.png", "a", "test"), ("training_set/a/1.png", "a", "train")],
        [("seg_test/seg_test/a/1.png", "a", "test"), ("seg_train/a/1.png", "a", "train")],
        [("archive/test/a/1.png", "a", "test"), ("archive/train/b/1.png", "b", "train")],
        [
            ("a/test/1.png", "a", "test"),
            ("a/train/1.png", "a", "train"),
            ("b/val/1.png", "b", "val"),
        ],
        [("archive/Pictures/a/1.png", "a", "train"), ("archive/Pictures/b/1.png", "b", "train")],
        [("part_1/a/1.png", "a", "train"), ("part_2/b/1.png", "b", "train")],
        [("train/images/a/1.png", "a", "train"), ("val/a/x/1.png", "a", "val")],
        [("bus/1.png", "bus", "train"), ("train/1.png", "train", "train")],
        [("test/train/1.png", "train", "test"), ("train/train/1.png", "train", "train")],
        [
            ("freight train/1.png", "freight train", "train"),
            ("test tube/1.png", "test tube", "train"),
        ],
        [("test/cafe\u0301/1.png", "café", "test"), ("train/café/1.png", "café", "train")],
    ],
)
def test_layouts(tmp_path, expected):
    lay_out(tmp_path, *(name for name, _, _ in reversed(expected)))
    assert read(tmp_path) == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no images"),
        (["1.png"], "holds no class folders"),
        (["train/1.png", "test/1.png"], "hold no class folders"),
        (
            ["train/a.1.png", "train/a.2.png", "train/b.1.png", "train/b.2.png", "test1/1.png"],
            "'a', 'b'",
        ),
        (["part_1/1.png", "part_2/2.png"], "'part_1', 'part_2', but no class folders"),
        (["train/images/1.png", "train/masks/1.png"], "'images', 'masks', but no class"),
        (["train/1.png", "test/a/1.png"], "train holds no class folders"),
        (["train/a/1.png", "b/1.png"], r"what may be a class \(b\)"),
        (["train/a/1.png", "test/a/1.png", "a/1.png"], r"what may be a class \(a\)"),
        (["train/a/1.png", "val/a/1.png", "valid/a/1.png"], "val and valid"),
        (["set/train/a/1.png", "set/test/a/1.png", "docs/1.png"], "set holds split folders"),
        (["a/train/1.png", "a/more/1.png", "b/train/1.png"], "more lies beside split folders"),
    ],
)
def test_unclear_layouts_are_refused(tmp_path, names, message):
    lay_out(tmp_path, *names)
    with pytest.raises(UserError, match=message):
        read_source(tmp_path)


@pytest.mark.parametrize(
    "stray", ["cover.png", "train/cover.png", "test/1.png", "docs/1.png", "test/test/1.png"]
)
def test_images_with_no_class_are_left_out_aloud(tmp_path, capsys, stray):
    lay_out(tmp_path, "train/a/1.png", "val/a/1.png", stray)
    assert read(tmp_path) == [("train/a/1.png", "a", "train"), ("val/a/1.png", "a", "val")]
    assert "Left out" in capsys.readouterr().err


def test_hidden_files_are_silent_and_other_files_are_counted(tmp_path, capsys):
    hidden = [".ipynb_checkpoints/1.png", "a/._1.png", "a/x/.y/1.png", "__MACOSX/a/1.png"]
    lay_out(tmp_path, "a/1.png", "a/notes.txt", "LICENSE", *hidden)
    Image.new("L", (1, 1)).save(tmp_path / "a/scan", "PNG")
    assert read(tmp_path) == [("a/1.png", "a", "train"), ("a/scan", "a", "train")]
    assert capsys.readouterr().err == "Passed over 2 files that are not images (no suffix, .txt).\n"


def test_links_keep_their_names_and_loops_end(tmp_path, capsys):
    lay_out(tmp_path, "store/1.png", "data/a/1.png")
    links = {
        "b": "../store",
        "c": "unmounted",
        "a/2.png": "../../store/1.png",
        "a/gone.png": "nowhere.png",
        "a/up": "..",
        "a/far up": "../..",
        "a/self": "self",
    }
    for name, target in links.items():
        (tmp_path / "data" / name).symlink_to(target)
    (tmp_path / "alias").symlink_to("data")
    found = [name for name, _, _ in read(tmp_path / "alias")]
    assert found == ["a/1.png", "a/2.png", "a/gone.png", "b/1.png"]
    assert "alias/c: the link leads nowhere" in capsys.readouterr().err


def test_a_folder_wins_over_a_name_and_its_paths_are_absolute(tmp_path, monkeypatch):
    lay_out(tmp_path, "demo/a/1.png")
    monkeypatch.chdir(tmp_path)
    for spelling in ("demo", "demo/a/.."):
        assert [entry.path for entry in read_source(spelling)] == [str(tmp_path / "demo/a/1.png")]


def test_a_missing_source_lists_the_names(tmp_path):
    with pytest.raises(UserError, match=r"nothing.*demo, demo-text, cifar10"):
        read_source(tmp_path / "nothing")


def test_folders_have_no_difficulty(tmp_path):
    lay_out(tmp_path, "a/1.png")
    with pytest.raises(UserError, match="no 'difficulty' column"):
        read_source(tmp_path, with_difficulty=True)


def test_list_images_keeps_the_users_spelling(tmp_path, monkeypatch):
    lay_out(tmp_path, "p/x/2.png", "p/1.png", "p/.3.png", "text/a.txt", "odd.dat")
    monkeypatch.chdir(tmp_path)
    found = list_images([Path("odd.dat"), Path("p")])
    assert found == [Path("odd.dat"), Path("p/1.png"), Path("p/x/2.png")]
    for bad in ("text", "missing"):
        with pytest.raises(UserError, match=bad):
            list_images([Path(bad)])
