import math

import pytest
import torch

from tutelage import label_loss, to_ranks
from tutelage.curriculum.scorers import doubt, odds_against, rarity


def test_ranks_span_the_unit_interval_and_share_ties():
    assert to_ranks([40, -3, 7, 7, math.inf]).tolist() == [0.75, 0, 0.375, 0.375, 1]


def test_label_loss_worked_value():
    logits = 0.6 * torch.tensor([[0.5, 0.3, 0.2]]).log()
    expected = -(math.log(0.5) + math.log(0.3) + math.log(0.8)) / 3
    assert label_loss(logits, [1]).item() == pytest.approx(expected)


def test_label_loss_stays_finite_when_probabilities_saturate():
    logits = torch.tensor([[6000.0, 0], [6000, 0]], dtype=torch.float16)
    assert label_loss(logits, [0, 1]).tolist() == pytest.approx([0, 10000])


def test_confident_samples_still_rank_apart():
    logits = torch.tensor([[60.0, 0], [50, 0], [0, 1]])
    assert doubt(logits).tolist() == [-60, -50, -1]
    assert odds_against(logits, torch.tensor([0, 1, -1])).tolist() == [-60, 50, -1]


def test_rarity_is_the_mean_distance_to_neighbours():
    assert rarity(torch.tensor([[1, 0.5], [0, 0]])).tolist() == [0.25, 1]
