import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from samples import COLOURS, read_rows, write_classes, write_image
from tokenizers import Tokenizer, models, pre_tokenizers
from torch.nn.functional import normalize
from transformers import SiglipConfig, SiglipModel

import tutelage
from tutelage.data.class_names import read_class_names
from tutelage.data.splits import Splits
from tutelage.models.text_teacher import load_text_teacher
from tutelage.pipeline import class_names, load

NAMES = sorted(COLOURS)


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    torch.manual_seed(0)
    tower = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = tower | {"vocab_size": 16, "bos_token_id": None, "eos_token_id": None}
    vision = tower | {"image_size": 32, "patch_size": 16}
    SiglipModel(SiglipConfig(text_config=text, vision_config=vision)).save_pretrained(folder)
    words = {word: number for number, word in enumerate(["?", "</s>", *NAMES])}
    tokenizer = Tokenizer(models.WordLevel(words, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.fixture
def options(siglip, quick, monkeypatch):
    """Random weights read no words, so each name is given the look of its colour."""

    def knowing(place, descriptions):
        real = load_text_teacher(place, descriptions)
        if not set(descriptions) <= set(COLOURS):
            return real
        flat = torch.tensor([COLOURS[name] for name in descriptions]) / 255
        looks = real.image_encoder.module(flat[:, :, None, None].expand(-1, -1, 32, 32)).detach()
        return replace(real, descriptions=normalize(looks), scale=30.0)

    monkeypatch.setattr(load, "load_text_teacher", knowing)
    return quick | {"classes": ",".join(NAMES), "text_teacher": siglip}


@pytest.fixture
def loose(tmp_path):
    for number in range(120):
        name = NAMES[number % 3]
        write_image(tmp_path / "photos" / f"{name}-{number}.png", COLOURS[name], number)
    return tmp_path / "photos"


def test_a_flat_folder_trains_and_claims_no_accuracy(loose, options, cli, tmp_path):
    status, output, errors = cli("distill", loose, out=tmp_path / "run", **options)
    run = tutelage.Run(tmp_path / "run")
    assert status == 0, errors
    assert all(f"{it.label}-" in it.path for it in tutelage.predict(run, loose))
    assert (run.summary["student"]["accuracy"], run.summary["student"]["agreement"]) == (None, 1)
    assert {row["label"] for row in read_rows(run.scores)} == {""}
    output += cli("export", run.path, "--int8")[1]
    page = re.sub('src="[^"]*"', "", run.report.read_text())
    assert "model-labelled" in page
    assert output.count("agreement") == 2
    assert "accuracy" not in (output + errors + page).lower()
    assert "already holds" in cli("distill", loose, out=run.path, **options)[2]


def test_names_can_be_tags(loose, options, tmp_path):
    run = tutelage.distill(loose, tmp_path / "run", multi_label=True, **options)
    assert (
        run.summary["student"]["accuracy"] is None
        and "a larger model labelled" in run.report.read_text()
    )
    assert all(
        Path(it.path).name.startswith(it.label) for it in tutelage.predict(run, loose, top_k=1)
    )


def test_a_test_split_gives_the_true_figure(loose, options, tmp_path):
    test = write_classes(tmp_path / "test", 5, seed=9)
    (test / NAMES[0] / "0.png").rename(test / NAMES[1] / "wrong.png")
    summary = tutelage.distill(loose, tmp_path / "run", test=test, **options).summary
    assert summary["student"]["accuracy"] == pytest.approx(14 / 15)


def test_the_users_labels_outrank_the_teachers(loose, options, tmp_path):
    write_image(loose / NAMES[0] / "odd.png", COLOURS[NAMES[1]], 999)
    lessons = tutelage.score(loose, tmp_path / "scores.csv", **options)
    [row] = (lessons.labels >= 0).nonzero()[:, 0]
    assert lessons.logits[row].argmax() == lessons.suggested[row] == 0


def test_each_description_gets_a_meaning_of_its_own(siglip):
    meanings = load_text_teacher(str(siglip), [NAMES[0], NAMES[1], NAMES[0]]).descriptions
    assert torch.allclose(meanings[0], meanings[2])
    assert not torch.allclose(meanings[0], meanings[1], atol=1e-4)


@pytest.mark.parametrize("named_at_first", [500, 40])
@pytest.mark.parametrize("sizes", [(100, 5, 5), (100, 5, 0), (60, 0, 0)])
def test_unequal_classes_are_taught_as_what_they_are(
    options, tmp_path, monkeypatch, sizes, named_at_first
):
    monkeypatch.setattr(class_names, "images_to_name", lambda _: named_at_first)
    truth = [name for name, size in zip(NAMES, sizes, strict=True) for _ in range(size)]
    for number, name in enumerate(truth):
        write_image(tmp_path / "photos" / f"{number:03}.png", COLOURS[name], number)
    tutelage.score(tmp_path / "photos", tmp_path / "scores.csv", **options)
    assert [row["suggested_label"] for row in read_rows(tmp_path / "scores.csv")] == truth


@pytest.mark.parametrize(
    ("classes", "reason"),
    [
        ("grade A+,grade A-", "read as the same words"),
        ("猫,犬,red", "'犬'.* read as the same words"),
        ("red 1041,blue 2210", "do not tell these images apart"),
    ],
)
def test_names_that_are_not_read_need_descriptions(loose, options, tmp_path, classes, reason):
    with pytest.raises(tutelage.UserError, match=f"{reason}.*NAME: a description"):
        tutelage.score(loose, tmp_path / "scores.csv", **options | {"classes": classes})


@pytest.mark.parametrize("help_given", ["descriptions", "labels"])
def test_codes_serve_with_descriptions_or_labels(loose, options, tmp_path, help_given):
    codes = {name: f"SKU-{number}" for number, name in enumerate(NAMES)}
    classes = ",".join(codes.values())
    if help_given == "descriptions":
        classes = tmp_path / "classes.txt"
        classes.write_text("\n".join(f"{code}: {name}" for name, code in codes.items()))
    else:
        for number, name in enumerate(NAMES * 3):
            write_image(loose / codes[name] / f"{name}-{number}.png", COLOURS[name], 500 + number)
    tutelage.score(loose, tmp_path / "scores.csv", **options | {"classes": str(classes)})
    for row in read_rows(tmp_path / "scores.csv"):
        assert row["suggested_label"] == codes[Path(row["path"]).name.split("-")[0]]


def test_names_come_from_a_list_or_a_file(tmp_path):
    (file := tmp_path / "classes.txt").write_bytes("\ufeffcafé: a cup\r\n\r\ntea_pot\r\n".encode())
    assert read_class_names(str(file)) == {"café": "a cup", "tea_pot": "tea pot"}
    assert len(read_class_names(", ".join(f"class {number}" for number in range(99)))) == 99


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": "missing.txt"}, "neither two or more names"),
        ({"classes": "cat,Cat"}, "twice"),
        ({"classes": None}, "--classes"),
        ({"teacher": "none"}, "needs a teacher"),
    ],
)
def test_mistakes_are_named(loose, options, tmp_path, change, message):
    with pytest.raises(tutelage.UserError, match=message):
        tutelage.distill(loose, tmp_path / "run", **options | change)


@pytest.mark.parametrize("change", ["descriptions", "text teacher"])
def test_other_words_or_another_reader_make_another_run(loose, options, tmp_path, change):
    names = tmp_path / "names.txt"
    names.write_text("\n".join(f"{name} things: {name}" for name in NAMES))
    options |= {"classes": names, "epochs": 1}
    tutelage.distill(loose, tmp_path / "run", **options)
    if change == "descriptions":
        names.write_text(
            "\n".join(f"{a} things: {b}" for a, b in zip(NAMES, NAMES[::-1], strict=True))
        )
    else:
        options["text_teacher"] = shutil.copytree(options["text_teacher"], tmp_path / "other")
        model = SiglipModel.from_pretrained(options["text_teacher"])
        model.vision_model.post_layernorm.bias.data += 0.01
        model.save_pretrained(options["text_teacher"])
    with pytest.raises(tutelage.UserError, match="other class descriptions or --text-teacher"):
        tutelage.distill(loose, tmp_path / "run", **options)


@pytest.mark.parametrize("large", [12, 20])
def test_a_class_that_is_one_group_of_look_alikes_is_not_held_out(large):
    groups = np.r_[[0] * large, 1:151]
    images = SimpleNamespace(
        given_splits=np.full(len(groups), "train"), labels=np.full(len(groups), -1)
    )
    names = class_names.with_a_hold_out(
        images, Splits.all_training(images.labels, groups), None
    ).names
    assert (names[:large] == "train").all() and (names == "val").sum() == 15
