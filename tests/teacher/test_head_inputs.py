import numpy as np
import pytest
import torch
from samples import CPU, blobs, write_teacher

from tutelage import Settings
from tutelage.data.splits import Splits
from tutelage.models.teachers import load_teacher
from tutelage.teacher import fit
from tutelage.teacher.head import HeadFitter
from tutelage.teacher.head_inputs import condensed, standardised
from tutelage.teacher.lead import Lead, measure_lead


def fitted(features, labels, **further):
    splits = Splits.all_training(labels, np.random.default_rng(0).permutation(len(labels)))
    return fit.fit_lessons(features, splits, labels.max() + 1, CPU.device, further=further)


def test_further_features_are_read_as_far_as_they_help():
    (weak, labels), (strong, _) = blobs([80] * 3, 5), blobs([80] * 3, 1.5, seed=1)
    noise = np.random.default_rng(2).normal(size=(240, 200))
    both = fitted(weak, labels, strong=strong, noise=noise)
    assert both.reads == ("strong",) and both.accuracy > fitted(weak, labels).accuracy + 0.2
    assert both.features.shape == weak.shape


@pytest.mark.parametrize("seed", range(4))
def test_among_few_labels_luck_chooses_neither_features_nor_votes(seed, monkeypatch):
    features, labels = blobs([5] * 6, 2.5, seed)
    noise = np.random.default_rng(seed + 9).normal(size=(30, 8))
    found = fitted(features, labels, noise=noise)
    monkeypatch.setattr(fit, "_with_votes", lambda logits, *_: logits)
    assert torch.equal(found.logits.argmax(1), fitted(features, labels).logits.argmax(1))


@pytest.mark.parametrize("by_means", [False, True])
def test_rows_outside_the_folds_get_a_head_that_saw_every_label(by_means):
    features, labels = blobs([40] * 3, 1)
    rows, inputs = torch.arange(0, 120, 2), torch.from_numpy(features)

    def answers(folds):
        every = torch.full((120,), -1).index_put((rows,), folds)
        fitter = HeadFitter(inputs, torch.from_numpy(labels), every, 3, CPU.device, (0.1,))
        return fitter.held_out_logits(rows, torch.ones(120), by_means)[1::2].flatten()

    one, other = answers(torch.arange(60) % 5), answers(torch.arange(60) // 12)
    assert torch.cosine_similarity(one, other, 0) > 0.9999


def test_held_out_rows_have_no_say_in_the_main_directions():
    features, train = blobs([50] * 2, 1)[0], np.arange(80)
    moved = np.concatenate([features[:80], 9 * features[80:]])
    one, other = (condensed([standardised(it, train)], train, 8) for it in (features, moved))
    assert one.shape == (100, 8) and torch.equal(one[:80], other[:80])


def test_a_lead_is_the_share_of_the_students_mistakes_that_the_teacher_avoids():
    (sharp, labels), (blurred, _) = blobs([60] * 4, 1.5), blobs([60] * 4, 3.5)
    good, poor, groups = torch.from_numpy(sharp), torch.from_numpy(blurred), np.arange(240)
    shares = [
        measure_lead(*pair, labels, groups, 4).share()
        for pair in ((good, poor), (good, good), (poor, good))
    ]
    assert shares[0] > 0.6 and shares[1] == 0 and shares[2] < 0
    assert Lead(1, 2, 72).share() < 0.2
    assert measure_lead(good[::20], poor[::20], labels[::20], groups[::20], 4) is None


def test_a_transformers_patches_are_pooled_in_the_same_pass(tmp_path):
    teacher = load_teacher(Settings(teacher=write_teacher(tmp_path, architecture="test_vit")), 32)
    images = torch.rand(2, 3, teacher.side, teacher.side)
    found, model = teacher.outputs_of(images), teacher.module
    patches = model.network.forward_features((images - model.mean) / model.std)[:, 1:]
    wanted = patches.mean(1), patches.std(1, correction=0), patches.amax(1), patches.amin(1)
    torch.testing.assert_close(found["pooled"], torch.cat(wanted, 1), atol=0.1, rtol=0)
    torch.testing.assert_close(found["features"].float(), model(images), atol=0.1, rtol=0)
