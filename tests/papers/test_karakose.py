import copy

import numpy as np
import pytest
import torch
from samples import read_rows, write_teacher
from scipy.stats import pearsonr

import tutelage
from tutelage import Settings, sample_loss
from tutelage._runtime.ranks import World
from tutelage.commands.preparation import Study
from tutelage.models.teachers import Backbone
from tutelage.models.timm_models import create_backbone
from tutelage.papers.tail import Tail

IMAGES = torch.rand(4, 3, 8, 8, generator=torch.Generator().manual_seed(0))
LUMA = 0.299 * IMAGES[:, 0] + 0.587 * IMAGES[:, 1] + 0.114 * IMAGES[:, 2]


def test_sample_loss_is_pearsons_correlation_with_luma():
    layer = torch.rand(4, 64, generator=torch.Generator().manual_seed(1))
    expected = pearsonr(LUMA.flatten(1), layer, axis=1).statistic
    assert sample_loss(IMAGES, layer).numpy() == pytest.approx(expected, abs=1e-5)
    assert sample_loss(IMAGES, 3 - LUMA.flatten(1)).tolist() == pytest.approx([-1] * 4)


def test_other_sizes_are_resized_and_constants_give_zero():
    ramp = torch.arange(24.0).expand(1, 1, 40, 24)
    assert sample_loss(ramp, torch.arange(8.0).repeat(1, 8)).item() > 0.999
    assert sample_loss(torch.full((4, 3, 11, 13), 0.3), LUMA.flatten(1)).tolist() == [0] * 4
    assert sample_loss(IMAGES, torch.full((4, 64), 0.1)).tolist() == [0] * 4


@pytest.mark.parametrize(("name", "blocks"), [("test_efficientnet", 2), ("test_vit", 1)])
def test_a_tail_on_cached_activations_equals_the_whole_and_trains_only_itself(name, blocks):
    model = create_backbone(name, 32, "", pretrained=False).eval().requires_grad_(False)
    tail = Tail(Backbone(model, 32, 0), blocks).eval()
    features, activations = tail.run_whole(model, torch.rand(4, 3, 32, 32))
    torch.testing.assert_close(tail(activations), features)

    before = copy.deepcopy(tail.state_dict())
    tail.train()(activations).square().sum().backward()
    assert all((p.grad is not None) == p.requires_grad for p in tail.parameters())
    trained = {key.rpartition(".")[0] for key, p in tail.named_parameters() if p.requires_grad}
    for key, value in tail.state_dict().items():
        assert torch.equal(value, before[key]) or key.rpartition(".")[0] in trained


def test_xception_from_a_local_file_is_frozen_through_block_12(colours, tmp_path):
    teacher = write_teacher(tmp_path, architecture="legacy_xception")
    settings = Settings(data=colours, teacher=teacher, teacher_size=32, teacher_epochs=1)
    study = Study(settings, ["karakose"], World(torch.device("cpu")))
    study.load()
    study.consult_teacher()
    facts = study.advice.layer_facts
    assert round(facts["frozen_parameters"] / 1e6, 2) == 16.06
    assert round(facts["trained_parameters"] / 1e6, 1) == 6.9


def test_the_scorers_share_one_pass_and_sum_their_raw_terms(colours, quick, passes, tmp_path):
    settings = Settings(data=colours, teacher_epochs=2, **quick)
    study = Study(settings, ["karakose"], World(torch.device("cpu")))
    study.load()
    study.consult_teacher()
    raw = study.advice.layer_scores
    for scorer, scores in (raw | {"karakose": sum(raw.values())}).items():
        tutelage.score(colours, tmp_path / "scores.csv", scorer=scorer, teacher_epochs=2, **quick)
        written = [float(row["difficulty"]) for row in read_rows(tmp_path / "scores.csv")]
        assert np.allclose(written, tutelage.to_ranks(scores))
    assert sum(passes) == 114
