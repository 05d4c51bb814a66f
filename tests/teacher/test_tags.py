"""Lessons, figures and losses for several labels a sample."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import Subset, TensorDataset

import tutelage
from tutelage import losses
from tutelage.runs.versus import paired
from tutelage.tasks.tag_figures import average_precisions, best_thresholds, f1_scores
from tutelage.teacher.spreading_tags import tags_by_fits


def tagged(count=1500, spread=1.2, seed=0):
    rng = np.random.default_rng(seed)
    tags = rng.random((count, 5)) < [0.4, 0.3, 0.2, 0.15, 0.1]
    features = tags @ rng.normal(size=(5, 24)) + spread * rng.normal(size=(count, 24))
    return torch.tensor(features).float(), torch.tensor(tags).float()


def taught(features, tags):
    return tutelage.teach(nn.Identity(), TensorDataset(features, tags))


@pytest.mark.parametrize("spread", [1.2, 3])
def test_clean_tags_are_left_alone_even_by_a_weak_teacher(spread):
    lessons = taught(*tagged(spread=spread))
    assert lessons.missing_tags <= 0.04 and lessons.suspect.float().mean() < 0.03
    assert not lessons.near_chance


def test_missing_tags_are_counted_and_found():
    features, true = tagged()
    given = true * torch.tensor(np.random.default_rng(1).random(true.shape) > 0.3)
    lessons = taught(features, given)
    assert lessons.missing_tags == pytest.approx(0.3, abs=0.06) and lessons.relabelling_pays
    assert (lessons.suggested != true).sum() < (given != true).sum() / 3
    assert lessons.logits.sigmoid().mean(0) == pytest.approx(true.mean(0), abs=0.03)


def test_wrong_tags_are_found():
    features, true = tagged()
    given = true.maximum(torch.tensor(np.random.default_rng(1).random(true.shape) < 0.03))
    lessons = taught(features, given)
    assert (lessons.tag_suspicion[given != true] > 0.3).float().mean() > 0.7
    assert lessons.missing_tags < 0.05


def test_one_sample_of_a_new_tag_changes_no_judgement():
    features, tags = tagged()
    more = taught(
        features,
        F.pad(tags, (0, 1)).index_put((torch.tensor(0), torch.tensor(5)), torch.tensor(1.0)),
    )
    assert more.mean_average_precision == pytest.approx(
        taught(features, tags).mean_average_precision, abs=0.01
    )


def test_a_teacher_that_sees_nothing_doubts_nothing():
    with pytest.warns(UserWarning, match="near chance"):
        lessons = taught(tagged(seed=1)[0], tagged()[1])
    assert not lessons.suspect.any()


def test_a_teachers_own_tags_are_kept():
    features, tags = tagged()
    own = 4 * (2 * tags - 1) + features[:, :5] / 4
    assert (taught(own, tags).logits[:, 0].argsort() == own[:, 0].argsort()).float().mean() > 0.99


@pytest.mark.parametrize("loss", [None, "kd", "dkd", "dist", "standardised", "labels"])
def test_a_loop_learns_from_few_labelled_rows(loss, tmp_path):
    features, true = tagged()
    given = true.clone()
    given[300:] = -1
    data = TensorDataset(features, given)
    taught(features, given).save(tmp_path / "lessons")
    lessons = tutelage.Lessons.load(tmp_path / "lessons")
    torch.manual_seed(0)
    model = tutelage.ProjectedStudent(nn.Sequential(nn.Linear(24, 32), nn.Linear(32, 5)), lessons)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    loader = tutelage.LessonLoader(data, lessons, batch_size=50, epochs=4, loss=loss)
    for epoch in range(4):
        loader.set_epoch(epoch)
        for (inputs, _), lesson in loader:
            optimizer.zero_grad()
            lesson.loss(model(inputs)).backward()
            optimizer.step()
    assert average_precisions(model.eval()(features).detach().numpy(), true.numpy()).mean() > 0.85
    with pytest.raises(tutelage.UserError, match="order"):
        tutelage.LessonLoader(Subset(data, range(1499, -1, -1)), lessons, epochs=1)


def test_the_losses_are_sums_over_the_tags():
    student, teacher = torch.randn(2, 6, 4, generator=torch.Generator().manual_seed(0))
    tags = (teacher > 0).long()
    plain = F.binary_cross_entropy_with_logits(student, tags.float(), reduction="sum") / 6
    assert losses.kd_loss(student, teacher, tags, alpha=1) == pytest.approx(plain)
    each = sum(losses.kd_loss(student[:, at], teacher[:, at], tags[:, at]) for at in range(4))
    assert losses.kd_loss(student, teacher, tags) == pytest.approx(each)
    assert losses.kd_loss(teacher, teacher, -torch.ones(6, 4)) == pytest.approx(0, abs=1e-6)


def test_figures_that_can_be_worked_out_by_hand():
    scores, tags = np.array([[4, 1], [3, 1], [2, 1], [1, 1]]), np.array([[1, 1], [0, 0]] * 2)
    assert average_precisions(scores, tags) == pytest.approx([(1 + 2 / 3) / 2, 0.5])
    assert f1_scores(scores > 1, tags) == pytest.approx([0.8, 0])


def test_thresholds_beat_a_half_on_new_samples():
    rng = np.random.default_rng(0)
    chances = 1 / (1 + np.exp(-rng.normal([-1, -3], 1.5, (20_000, 2))))
    tags = rng.random(chances.shape) < chances
    chosen, half = (
        f1_scores(chances[300:] >= cut, tags[300:])
        for cut in (best_thresholds(chances[:300], tags[:300]), 0.5)
    )
    assert (chosen > half + 0.03).all()


def test_equal_models_seldom_get_a_verdict_and_a_better_one_does():
    rng, groups = np.random.default_rng(0), np.arange(150)
    tags = (rng.random((150, 4)) < 0.25).astype(np.int8)

    def model(error):
        return (tags > 0) ^ (rng.random(tags.shape) < error)

    verdicts = [paired(model(0.1), model(0.1), tags, groups)["verdict"] for _ in range(100)]
    assert verdicts.count("not distinguishable") >= 90
    assert paired(model(0.03), model(0.15), tags, groups)["verdict"] == "better"


def test_a_name_that_fits_no_image_gives_no_tag():
    fits = torch.tensor([[5, -3], [6, -1], [0.5, -4], [-1, -2]])
    assert tags_by_fits(fits).int().tolist() == [[1, 0], [1, 0], [0, 0], [0, 0]]
