"""The quick trials, on drawn images whose free changes are known."""

import html
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import ImageDraw
from samples import blobs, lessons_for, prepared_from, scene, write_garments

import tutelage
from tutelage import Settings
from tutelage.images.symmetry import class_swapped_by_mirroring
from tutelage.pipeline import probes
from tutelage.recipe.auto import choose_auto
from tutelage.recipe.probes import Probes, affordable_balance, choose_views, swapped_class
from tutelage.recipe.resolve import Findings, resolve
from tutelage.teacher import fit
from tutelage.teacher.lead import Lead

SIDE = 96
NO_LEAD = Lead(30, 25, 100)
LESSONS = lessons_for(*blobs([30] * 3, spread=0.5))


def spots(colour):
    def draw(pen, rng):
        for x, y in rng.integers(SIDE - 14, size=(10, 2)).tolist():
            pen.ellipse((x, y, x + 14, y + 14), colour)

    return draw


def dashes(wide, high):
    def draw(pen, rng):
        for x, y in rng.integers(SIDE - 24, size=(10, 2)).tolist():
            pen.rectangle((x, y, x + wide, y + high), "white")

    return draw


def slants(direction):
    def draw(pen, rng):
        for x, y in rng.integers(16, SIDE - 16, size=(10, 2)).tolist():
            pen.line((x - 12, y - 12 * direction, x + 12, y + 12 * direction), "white", 3)

    return draw


def arrow(heading):
    """With no heading, it points either way."""

    def draw(pen, rng):
        way = heading or rng.choice([-1, 1])
        x, y, size = *rng.integers(32, SIDE - 32, size=2), rng.integers(20, 30)
        half = [(-1, 0.2), (0.2, 0.2), (0.2, 0.6), (1, 0)]
        outline = half + [(along, -across) for along, across in half[::-1]]
        corners = [(x + way * size * along, y + size * across) for along, across in outline]
        pen.polygon(corners, tuple(rng.integers(60, size=3).tolist()))

    return draw


def chip(colour):
    def draw(pen, rng):
        x, y = (rng.integers(2, size=2) * (SIDE - 11)).tolist()
        pen.rectangle((x, y, x + 10, y + 10), colour)

    return draw


def recipe_for(folder, painters, sizes=(), **asked):
    rng = np.random.default_rng(0)
    for label, paint in enumerate(painters):
        (folder / str(label)).mkdir()
        for number in range(dict(sizes).get(label, 30)):
            image = scene([label, number], SIDE)
            paint(ImageDraw.Draw(image), rng)
            image.save(folder / f"{label}/{number}.png")
    return prepared_from(folder, teacher="none", **asked)[1].recipe


def test_scattered_marks_are_cropped_flipped_and_turned(tmp_path):
    recipe = recipe_for(tmp_path, map(spots, ("red", "green", "blue")))
    assert (recipe.least_crop, recipe.flip, recipe.turn, len(recipe.trials)) == (0.65, 0.5, 0.5, 4)
    assert "shown mirrored" in recipe.trials[-1]
    assert recipe.teaching.objective.balance == 0


def test_two_classes_that_a_turn_swaps_forbid_it_among_many_that_do_not_mind(tmp_path):
    colours = ("red", "green", "blue", "yellow", "purple", "orange", "cyan", "black", "pink")
    painters = [*map(spots, (*colours, "navy", "brown", "lime")), dashes(24, 2), dashes(2, 24)]
    recipe = recipe_for(tmp_path, painters)
    assert (recipe.flip, recipe.turn) == (0.5, 0)
    assert "'12' may pass for another class" in recipe.trials[2]


def test_two_small_classes_that_any_change_swaps_are_not_even_mirrored(tmp_path):
    painters = [slants(1), slants(-1), *map(spots, ("red", "green", "blue", "yellow", "black"))]
    recipe = recipe_for(tmp_path, painters, sizes={0: 9, 1: 9})
    assert (recipe.mirror, recipe.flip, recipe.turn) == (False, 0, 0)
    assert "(--no-mirror)" in recipe.trials[1]
    assert "shown mirrored" not in "".join(recipe.trials)


@pytest.mark.parametrize(("ways", "mirrors"), [((-1, 1), False), ((0, 0), True)])
def test_few_labels_show_whether_direction_matters(tmp_path, ways, mirrors):
    painters = [*map(arrow, ways), *map(spots, ("red", "green", "blue"))]
    recipe = recipe_for(tmp_path, painters, sizes=dict.fromkeys(range(5), 12))
    assert recipe.mirror == mirrors
    assert ("'0' may pass for another class" in "".join(recipe.trials)) != mirrors


def test_a_plain_swap_is_seen_in_classes_too_small_to_hold_out(tmp_path):
    recipe = recipe_for(tmp_path, [slants(1), slants(-1)], sizes={0: 5, 1: 5})
    [said] = recipe.trials
    assert not recipe.mirror and "may pass for another class" in said


@pytest.mark.parametrize(
    ("facing", "apart", "doubted", "swapped"),
    [
        ([1] * 5 + [-1] * 5, 0, [False, True], 1),
        ([1] * 5 + [-1] * 5, 0, [False, False], None),
        ([1] * 5 + [-1] * 5, 3, [True, True], None),
        ([1] * 10, 0, [True, True], None),
        ([1, -1] * 5, 0, [True, True], None),
    ],
    ids=["opposite ways", "many labels", "differ otherwise too", "the same way", "either way"],
)
def test_a_swap_needs_classes_that_differ_mostly_by_direction(facing, apart, doubted, swapped):
    noise = torch.randn(2, 10, 50, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(10) // 5
    kept = noise[0] + apart * (labels[:, None] - 0.5)
    reversed_ = 0.3 * (noise[1] + torch.tensor(facing)[:, None])
    both = kept + reversed_, kept - reversed_
    assert class_swapped_by_mirroring(*both, labels, torch.tensor(doubted)) == swapped


def test_a_mark_at_the_edge_gets_a_gentle_crop(tmp_path):
    assert recipe_for(tmp_path, map(chip, ("red", "green", "blue"))).least_crop == 0.88


@pytest.mark.parametrize("asked", [{"mirror": False}, {"augment": "none"}, {"flip": 0, "turn": 0}])
def test_what_the_user_forbids_is_not_tried(tmp_path, asked):
    recipe = recipe_for(tmp_path, map(spots, ("red", "green")), **asked)
    assert (recipe.flip, recipe.turn) == (0, 0) and "upside" not in "".join(recipe.trials)


def test_labels_that_say_nothing_allow_no_change(tmp_path):
    recipe = recipe_for(tmp_path, [spots("red")] * 3)
    assert (recipe.mirror, recipe.flip, recipe.turn, recipe.least_crop) == (False, 0, 0, 0.88)
    [said] = recipe.trials
    assert "cannot tell the classes apart" in said and "give --mirror" in said


def test_the_user_may_mirror_what_the_trials_cannot_vouch_for(tmp_path):
    recipe = recipe_for(tmp_path, [spots("red")] * 3, mirror=True)
    assert recipe.mirror and "--mirror" not in "".join(recipe.trials)


def test_a_run_says_and_records_what_it_tried(cli, tmp_path):
    data, out = write_garments(tmp_path / "data"), tmp_path / "run"
    _, _, errors = cli("distill", data, out=out, teacher="none", student="mobile", epochs=1)
    trials = json.loads((out / "recipe.json").read_text())["recipe"]["trials"]
    assert "upside down" in trials[-3] and "no image is shown that way (--turn 0)" in trials[-2]
    page = html.unescape((out / "report.html").read_text())
    assert all(it in errors and it in page for it in trials)
    again = tutelage.distill(out=tmp_path / "again", config=out / "config.toml")
    assert again.weights.read_bytes() == (out / "student.safetensors").read_bytes()


def test_views_and_the_first_side_move_in_small_steps():
    steadinesses = np.arange(0.6, 1, 0.01)
    tried = [Probes(dict.fromkeys(("crop", "flip"), value)) for value in steadinesses]
    views = np.array([(it.least_crop, it.flip) for it in map(choose_views, tried)])
    assert (abs(np.diff(views, axis=0)).max(0) < [0.03, 0.11]).all()
    recipes = (resolve(Settings(), Findings(448, 1000, probes=it)) for it in tried)
    assert list(dict.fromkeys(it.stages[1].image_side for it in recipes)) == [224, 192, 160]


@pytest.mark.parametrize(
    ("look_like", "swapped"), [([0, 2, 1, 3], 1), ([0, 0, 2, 3], None), ([0, 1, 2, 3], None)]
)
def test_a_swap_counts_and_a_class_that_fades_does_not(look_like, swapped):
    labels, noise = (
        torch.arange(40) // 10,
        torch.randn(2, 40, 4, generator=torch.Generator().manual_seed(0)),
    )
    before, after = (
        3 * torch.eye(4)[torch.stack([labels, torch.tensor(look_like)[labels]])] + noise / 2
    )
    assert swapped_class(before, after, labels) == swapped


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("has_a_side", [True, False])
def test_a_faint_swap_shows_beside_what_a_change_leaves_alone(has_a_side, seed):
    generator, labels = torch.Generator().manual_seed(seed), torch.arange(16) // 8
    variety, *noise = torch.randn(3, 16, 2, generator=generator)
    sides = (labels, 1 - labels if has_a_side else labels)
    before, after = (
        variety - variety.view(2, 8, 2).mean(1)[labels] + torch.eye(2)[side] / 2 + own / 5
        for side, own in zip(sides, noise, strict=True)
    )
    assert (swapped_class(before, after, labels) is not None) == has_a_side


def calibrated(sizes, gap):
    truth = torch.arange(2).repeat_interleave(torch.tensor(sizes))
    seen = torch.randn(len(truth), generator=torch.Generator().manual_seed(0)) + gap * truth
    means = torch.tensor([0, gap])
    return -((seen[:, None] - means) ** 2) / 2 + torch.tensor(sizes).log(), truth


def test_rare_classes_are_favoured_as_far_as_accuracy_allows():
    logits, truth = calibrated(sizes := [18000, 2000], gap=1.5)
    balance = affordable_balance(logits, torch.tensor(sizes))
    plain, some, whole = (
        ((logits - it * torch.tensor(sizes).log()).argmax(1) == truth).float()
        for it in (0, balance, 1)
    )
    assert plain.mean() - some.mean() < 0.01 < plain.mean() - whole.mean()
    assert some[truth == 1].mean() > plain[truth == 1].mean() + 0.08


@pytest.mark.parametrize(("sizes", "gap"), [([500, 500], 1.5), ([900, 100], 9.0)])
def test_equal_or_easy_classes_are_not_balanced(sizes, gap):
    assert affordable_balance(calibrated(sizes, gap)[0], torch.tensor(sizes)) == 0


def test_a_teacher_is_taught_from_by_its_lead_or_for_want_of_labels():
    def alpha(errors, unlabelled=0.0, lessons=LESSONS):
        return choose_auto(lessons, unlabelled, True, lead=Lead(errors, 95, 400)).alpha

    assert [alpha(errors) for errors in (20, 60, 90, 150)] == [0.7, 0.85, 1, 1]
    assert alpha(150, unlabelled=0.9) == 0.7
    assert alpha(150, lessons=replace(LESSONS, noise=0.3, noise_interval=(0.25, 0.35))) == 0.5
    assert "not taught from" in choose_auto(LESSONS, 0, True, lead=Lead(150, 95, 400)).reason


def teaching_with_few_labels(lead=NO_LEAD, asked=None, **facts):
    lessons = replace(LESSONS, **{"scattered": True} | facts)
    findings = Findings(SIDE, 1000, 3, 0.9, lessons, Probes(lead=lead))
    return resolve(asked or Settings(), findings).teaching


def test_guesses_are_not_taught_if_the_teacher_has_no_lead_and_finds_no_clusters():
    teaching = teaching_with_few_labels()
    assert not teaching.objective.reads_teachers_answers
    assert teaching.objective.feature_weight == 0
    assert "the labels alone" in teaching.reason
    assert "30 of a sample of 100" in teaching.reason
    assert "labels look" in teaching.reason


@pytest.mark.parametrize(
    "case",
    [
        {"scattered": False},
        {"lead": Lead(10, 25, 100)},
        {"lead": None},
        {"noise": 0.3, "noise_interval": (0.25, 0.35)},
        {"asked": Settings(loss="kd")},
        {"asked": Settings(alpha=0.5)},
    ],
)
def test_guesses_are_taught_on_any_sign_that_they_help_or_if_asked(case):
    assert teaching_with_few_labels(**case).objective.loss == "kd"


@pytest.fixture
def ten_labels_a_class(garments, tmp_path):
    rows = [
        f"{file},{kind.name if number < 10 else ''}\n"
        for kind in sorted((garments / "train").iterdir())
        for number, file in enumerate(sorted(kind.iterdir()))
    ]
    (labels := tmp_path / "labels.csv").write_text("".join(["path,label\n", *rows]))
    return labels


def test_the_lead_is_measured_at_low_effort_too(ten_labels_a_class, quick, monkeypatch):
    monkeypatch.setattr(fit, "with_self_training", lambda logits, *_: (logits, True))
    options = quick | {"student": "mobile", "effort": "low", "glance_size": 28}
    _, job = prepared_from(ten_labels_a_class, **options)
    assert "the labels alone, since the teacher alone gets" in job.recipe.teaching.reason


@pytest.mark.parametrize("labels_tell", [True, False])
def test_a_teachers_guesses_do_not_vouch_for_mirroring(tmp_path, quick, monkeypatch, labels_tell):
    by_colour = torch.eye(3)[torch.arange(120) % 3]
    monkeypatch.setattr(fit, "with_self_training", lambda *_: (by_colour.clone(), False))
    rng, rows = np.random.default_rng(0), ["path,label\n"]
    for number in range(120):
        image = scene([number], SIDE)
        spots(("red", "green", "blue")[number % 3])(ImageDraw.Draw(image), rng)
        image.save(tmp_path / f"{number:03}.png")
        label = "abc"[number % 3 if labels_tell else number // 3 % 3]
        rows.append(f"{number:03}.png,{label * (number < 27)}\n")
    (labels := tmp_path / "labels.csv").write_text("".join(rows))
    recipe = prepared_from(labels, **quick | {"student": "mobile"})[1].recipe
    assert recipe.mirror == labels_tell


@pytest.mark.parametrize(("loss", "counts_guesses"), [("labels", False), ("kd", True)])
def test_the_balance_goes_by_the_images_that_are_learnt_from(
    ten_labels_a_class, quick, monkeypatch, loss, counts_guesses
):
    counted = []
    monkeypatch.setattr(probes, "affordable_balance", lambda _, sizes: counted.append(sizes) or 0)
    taught, _ = prepared_from(ten_labels_a_class, **quick | {"student": "mobile", "loss": loss})
    labels = taught.splits.labels[taught.splits.train]
    assert (labels < 0).any()
    assert counted[0].sum() == (len(labels) if counts_guesses else (labels >= 0).sum())


def test_a_teacher_without_trust_is_still_said_to_label_the_rest():
    reason = teaching_with_few_labels(scattered=False, accuracy=0.5).reason
    assert "learns its guesses only for what has no label" in reason and "--loss labels" in reason
    named = teaching_with_few_labels(asked=Settings(classes="a,b,c"), scattered=False, accuracy=0.5)
    assert "learns its guesses" in named.reason and "--loss labels" not in named.reason
    trusted = teaching_with_few_labels(asked=Settings(alpha=1), scattered=False)
    assert "trust in it is" in trusted.reason and "--loss labels" not in trusted.reason
