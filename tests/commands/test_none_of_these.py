import csv
import io
import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from samples import blobs, scene, write_garments
from torch.nn.functional import one_hot

import tutelage
from tutelage import Classifier, UserError, load_image
from tutelage.data.sources import read_source
from tutelage.export.guard import dullness, unit_length
from tutelage.export.guard_fit import Ordinary, Seen, fit_guard
from tutelage.images.camera import flat_frames

ALONE = {"teacher": "none", "student": "tiny", "epochs": 8, "batch_size": 16}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_garments(tmp_path_factory.mktemp("data"), train=150, test=50)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    return tutelage.distill(data, tmp_path_factory.mktemp("run"), **ALONE)


@pytest.fixture(scope="module")
def sandals(tmp_path_factory):
    """They look like sneakers."""
    folder = tmp_path_factory.mktemp("sandals")
    for number, entry in enumerate(
        [it for it in read_source("demo") if it.label == "Sandal"][:150]
    ):
        (own := folder / ("fresh" if number % 3 else "given")).mkdir(exist_ok=True)
        load_image(entry.file).save(own / f"{number}.png")
    return folder


def test_every_flat_frame_is_refused(trained):
    plain = [Image.new("RGB", (640, 480), it) for it in ("beige", "grey", "black", "white", "blue")]
    answers = Classifier(trained).predict([*plain, *flat_frames(200, 40)])
    assert {it.reason for it in answers} == {"unfamiliar"}
    assert trained.summary["declining"]["flat_refused"] == 1


@pytest.mark.parametrize("val_share", [0.2, 0])
def test_each_class_keeps_its_share_with_or_without_a_validation_split(data, tmp_path, val_share):
    declining = tutelage.distill(data, tmp_path, val_share=val_share, **ALONE).summary["declining"]
    assert declining["kept"] >= 0.93 and min(declining["kept_by_class"]) >= 0.88


def seen(features, labels, detail=1.0):
    return Seen(
        torch.from_numpy(features), torch.from_numpy(labels), detail * torch.ones(len(labels))
    )


def test_a_small_varied_class_is_not_refused_for_being_varied():
    features, labels = blobs([2400, 2400, 300], 0.3)
    features[labels == 2] += np.random.default_rng(1).normal(0, 0.6, (300, 24))
    train, val, new = (seen(features[at::3], labels[at::3]) for at in range(3))
    ordinary = Ordinary(val, val.answers, len(val.answers))
    guard = fit_guard(train, ordinary, ordinary, 3)
    distance = guard.distance(unit_length(new.features), one_hot(new.answers).float())[:, 0]
    kept = (distance * guard.scales[0, new.answers] <= 1).float()
    assert all(0.88 < kept[new.answers == label].mean() < 0.995 for label in (0, 1))
    assert kept[new.answers == 2].mean() > 0.88


def test_flat_frames_pass_if_a_class_is_flat():
    features, labels = blobs([50, 50], 0.3)
    for detail, refuses in ((torch.ones(100), True), (torch.from_numpy(labels), False)):
        train = seen(features, labels, detail)
        guard = fit_guard(train, Ordinary(train, train.answers), None, 2)
        images, logits = torch.full((100, 3, 32, 32), 0.5), one_hot(train.answers).float()
        assert (guard(images, train.features, logits).median() > 1) == refuses


def test_a_small_thing_on_a_plain_wall_has_detail_and_a_gradient_has_none():
    wall = torch.linspace(0.2, 0.8, 224).expand(2, 3, 224, 224).clone()
    wall[1, :, 100:120, 100:120] = 0
    bare, with_a_thing = -dullness(wall)[:, 0]
    assert bare < 1e-4 and with_a_thing > 0.1


def test_examples_of_other_things_teach_it_to_refuse_their_kind(data, trained, sandals, tmp_path):
    taught = tutelage.distill(data, tmp_path, others=sandals / "given", **ALONE)
    options = {"others": sandals / "fresh", "reject_unfamiliar": True, "frames": 0}
    before, after = (
        tutelage.evaluate(run, data / "test", **options)["declining"] for run in (trained, taught)
    )
    assert after["others"] == 100 and after["kept"] >= 0.92
    assert after["others_refused"] > before["others_refused"] + 0.15
    assert taught.summary["declining"]["others"] == 17
    with pytest.raises(UserError, match="other examples in --others"):
        tutelage.distill(data, trained.path, others=sandals / "given", **ALONE)


def test_a_folder_of_others_among_the_classes_is_no_class(data, sandals, tmp_path):
    folder = shutil.copytree(data / "test", tmp_path / "data")
    others = shutil.copytree(sandals / "given", folder / "nothing")
    shutil.copy(folder / "Bag/0.png", others / "bag.png")
    run = tutelage.distill(folder, tmp_path / "run", others=others, **ALONE | {"epochs": 1})
    assert run.summary["classes"] == ["Bag", "Sneaker", "Trouser"]
    assert sum(run.summary["counts"][it] for it in ("train", "val")) == 150
    assert tutelage.export_int8(run)["int8"]["bytes"]


def test_too_few_others_are_refused_before_training(data, tmp_path):
    scene(0).save(tmp_path / "one.png")
    with pytest.raises(UserError, match="has 1 different images"):
        tutelage.distill(data, tmp_path / "run", others=tmp_path, **ALONE)


def test_a_declined_row_has_its_guess_and_its_reason(trained, data, cli, tmp_path):
    Image.new("RGB", (64, 64), "beige").save(flat := tmp_path / "flat.png")

    def rows(*arguments, **options):
        return list(
            csv.DictReader(io.StringIO(cli("predict", trained.path, *arguments, **options)[1]))
        )

    (plain,), (refused,) = rows(flat), rows(flat, "--reject-unfamiliar")
    assert list(plain) == ["path", "label", "confidence"]
    assert refused == plain | {"label": "", "guess": plain["label"], "reason": "unfamiliar"}
    assert rows(flat, unfamiliar_above=1e6)[0]["label"] == plain["label"]
    unsure = rows(data / "test/Bag/0.png", min_confidence=1, top_k=2)
    assert [(it["label"], it["reason"]) for it in unsure] == [("", "unsure")] * 2
    assert unsure[0]["guess"] == "Bag" != unsure[1]["guess"]


def test_evaluate_takes_the_limits_and_counts_unknown_classes_as_others(
    trained, data, sandals, cli, tmp_path
):
    folder = shutil.copytree(data / "test", tmp_path / "data")
    shutil.copytree(sandals / "given", folder / "Sandal")
    limits = {"min_confidence": 0.9, "unfamiliar_above": 0.8}
    found = json.loads(cli("evaluate", trained.path, folder, "--json", **limits)[1])["declining"]
    model = Classifier(trained, **limits)
    known, unknown = (
        model.predict(sorted(it)) for it in (data.glob("test/*/*"), folder.glob("Sandal/*"))
    )
    assert found["kept"] == pytest.approx(np.mean([not it.reason for it in known]))
    assert found["others_refused"] == pytest.approx(np.mean([bool(it.reason) for it in unknown]))
    refused = [row["others_refused"] for row in found["limits"]]
    assert refused == sorted(refused, reverse=True) and refused[0] > refused[-1]
    assert "--unfamiliar-above" in cli("evaluate", trained.path, folder, **limits)[1]
    assert "--unfamiliar-above" not in cli("evaluate", trained.path, data / "test")[1]
