"""Every way of writing several labels gives the same tags, and single labels stay single."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import CPU, write_image, write_rows

from tutelage import Settings, UserError
from tutelage.data.entry import Entry
from tutelage.data.tags import is_plainly_tagged, refuse_unclear_words, with_tags
from tutelage.pipeline.load import list_data
from tutelage.pipeline.split import split_by_copies
from tutelage.samples.sample_set import load_samples

NAMES = ["cat", "dog", "sea lion"]
SETS = [[0], [1], [2], [0, 1], [1, 2], [0, 1, 2], []] * 3
TAGS = [[NAMES[at] for at in own] for own in SETS]
MARKS = [[int(at in own) for at in range(3)] for own in SETS]


@pytest.fixture
def files(tmp_path):
    return [str(write_image(tmp_path / f"photos/{at}.png", (99, 99, 99), at)) for at in range(21)]


def loaded(data, **options):
    listing = list_data(Settings(data=data, **options), [], CPU)
    return load_samples(listing.entries, [16], CPU, multi_label=listing.multi_label)


def table(folder, files, labels):
    rows = [{"file": it, **own} for it, own in zip(files, labels, strict=True)]
    return write_rows(folder / "tags.csv", rows)


@pytest.mark.parametrize(
    "cell",
    [
        "|".join,
        ", ".join,
        ";".join,
        repr,
        json.dumps,
        lambda it: str(np.array(it)),
        lambda it: f"{{{','.join(it)}}}",
    ],
)
def test_cells_that_list_tags(files, tmp_path, cell, capsys):
    images = loaded(table(tmp_path, files, [{"labels": cell(own)} for own in TAGS]))
    assert (images.classes, images.tags.tolist()) == (NAMES, MARKS)
    assert "multi-label data: 9 images have several tags" in capsys.readouterr().err


@pytest.mark.parametrize("marks", [("0", "1"), ("", "x"), ("FALSE", "TRUE")])
def test_columns_of_marks(files, tmp_path, marks):
    cells = [{name: marks[it] for name, it in zip(NAMES, own, strict=True)} for own in MARKS]
    images = loaded(table(tmp_path, files, cells))
    assert (images.classes, images.tags.tolist()) == (NAMES, MARKS)


def test_a_column_that_marks_every_row_is_no_tag(files, tmp_path):
    cells = [dict(zip(NAMES, own, strict=True), reviewed="yes") for own in MARKS]
    assert loaded(table(tmp_path, files, cells)).tags.tolist() == MARKS


def test_columns_of_names(files, tmp_path):
    file = table(
        tmp_path, files, [dict(zip("abc", [*own, "", "", ""], strict=False)) for own in TAGS]
    )
    assert loaded(file, multi_label=True, label_column="a,b,c").tags.tolist() == MARKS


def test_marks_beside_another_column_are_asked_about(files, tmp_path):
    cells = [dict(zip(NAMES, own, strict=True), grade=at % 4) for at, own in enumerate(MARKS)]
    with pytest.raises(UserError, match="cat,dog,sea lion"):
        loaded(file := table(tmp_path, files, cells))
    assert loaded(file, multi_label=True).tags.tolist() == MARKS


@pytest.mark.parametrize("suffix", ["json", "jsonl", "parquet"])
@pytest.mark.parametrize("lists", [TAGS, SETS, MARKS])
def test_an_empty_list_is_no_tag_and_a_null_is_unlabelled(files, tmp_path, suffix, lists):
    rows = [{"path": it, "tags": own} for it, own in zip(files, [None, *lists[1:]], strict=True)]
    file = tmp_path / f"tags.{suffix}"
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file)
    else:
        file.write_text(json.dumps(rows) if suffix == "json" else "\n".join(map(json.dumps, rows)))
    assert loaded(file).tags.tolist() == [[-1] * 3, *MARKS[1:]]


def test_a_row_for_each_tag(files, tmp_path):
    pairs = zip(files, TAGS, strict=True)
    rows = [{"path": it, "label": tag} for it, own in pairs for tag in own or [""]]
    images = loaded(write_rows(tmp_path / "tags.csv", rows))
    assert (images.classes, images.tags.tolist()) == (NAMES, MARKS)


def filed(files, tags, folder):
    for at, (file, own) in enumerate(zip(files, tags, strict=True)):
        for tag in own:
            (folder / tag).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / tag / f"{tag}-{at}.png")
    return folder


def test_one_image_in_several_folders(files, tmp_path):
    images = loaded(filed(files, TAGS, tmp_path / "filed"))
    assert sorted(images.tags.tolist()) == sorted(filter(any, MARKS))


@pytest.mark.parametrize(("twice", "outcome"), [(3, "slips"), (12, "ask"), (30, "tags")])
def test_a_few_images_filed_twice_are_slips_and_more_are_asked_about(tmp_path, twice, outcome):
    files = [write_image(tmp_path / f"all/{at}.png", (99, 99, 99), at) for at in range(100)]
    tags = [NAMES[:2] if at < twice else [NAMES[at % 3]] for at in range(100)]
    data = filed(files, tags, tmp_path / "filed")
    if outcome != "ask":
        assert (loaded(data).tags is not None) == (outcome == "tags")
        return
    with pytest.raises(UserError, match="--multi-label"):
        loaded(data)
    assert loaded(data, multi_label=True).tags.sum() == 112
    assert len(loaded(data, multi_label=False).conflicts) == 24


def entries(labels):
    return [Entry(str(at), "", label) for at, label in enumerate(labels)]


@pytest.mark.parametrize(
    "labels",
    [
        ["tench, Tinca tinca", "projectile, missile", "missile"],
        ["fruit|apple", "fruit|pear", "tool|saw"],
        [f"{colour}, {size}" for colour in ("red", "blue", "grey") for size in "SML"],
        [f"{rank} of {suit}" for rank in "23456789" for suit in "WXYZ"] + ["joker"],
    ],
)
def test_compound_names_stay_one_class(labels):
    assert not is_plainly_tagged(entries(labels * 5))
    refuse_unclear_words(entries(labels * 5))


def test_words_that_may_be_tags_are_asked_about_and_then_taken_apart():
    rng, words = np.random.default_rng(0), ["haze", "road", "water", "farm", "mine", "fire", "town"]
    listed = entries(" ".join(["sky", *sorted(rng.choice(words, 3, False))]) for _ in range(50))
    with pytest.raises(UserError, match="--multi-label"):
        refuse_unclear_words(listed)
    assert all(entry.label.count("|") == 3 for entry in with_tags(listed))


def test_where_no_tag_is_spelt_out_an_empty_cell_is_unlabelled(files, tmp_path):
    cells = [{"label": "|".join(own) or "[]"} for own in TAGS[:-1]] + [{"label": ""}]
    assert loaded(table(tmp_path, files, cells)).tags.tolist() == [*MARKS[:-1], [-1] * 3]


def test_a_split_with_no_label_at_all_is_unlabelled(files, tmp_path):
    cells = [{"label": "|".join(own), "split": "train"} for own in TAGS[:-2]]
    images = loaded(table(tmp_path, files, cells + [{"label": "", "split": "test"}] * 2))
    assert images.tags.tolist() == MARKS[:-2] + [[-1] * 3] * 2


def test_the_hold_out_keeps_each_tag_near_its_share(tmp_path):
    marks = np.random.default_rng(0).random((600, 4)) < [0.5, 0.3, 0.1, 0.04]
    files = [write_image(tmp_path / f"{at}.png", (99, 99, 99), at, (8, 8)) for at in range(600)]
    cells = [{"label": "|".join(np.array(list("abcd"))[own])} for own in marks]
    splits = split_by_copies(loaded(table(tmp_path, files, cells)), 0.2)
    assert splits.tags[splits.val].sum(0) / marks.sum(0) == pytest.approx([0.2] * 4, abs=0.04)
