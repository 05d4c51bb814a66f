import copy

import numpy as np
import pytest
import torch
from samples import prepared_from, read_rows, write_teacher
from scipy.stats import pearsonr

import tutelage
from tutelage import UserError, sample_loss
from tutelage.models.image_teacher import ImageTeacher, run_tapped
from tutelage.models.timm_models import create_backbone
from tutelage.papers import karakose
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
    tail = Tail(ImageTeacher(model, b"", 32, 32, 0), blocks).eval()
    features, activations = run_tapped(model, torch.rand(4, 3, 32, 32), [tail.entrance]).values()
    torch.testing.assert_close(tail(activations), features)

    before = copy.deepcopy(tail.state_dict())
    tail.train()(activations).square().sum().backward()
    assert all((p.grad is not None) == p.requires_grad for p in tail.parameters())
    trained = {key.rpartition(".")[0] for key, p in tail.named_parameters() if p.requires_grad}
    for key, value in tail.state_dict().items():
        assert torch.equal(value, before[key]) or key.rpartition(".")[0] in trained


def test_a_tail_that_reads_more_than_its_input_is_refused():
    model = create_backbone("coat_tiny", 64, "", pretrained=False).eval().requires_grad_(False)
    with pytest.raises(UserError, match="cannot be cut"):
        Tail(ImageTeacher(model, b"", 64, 64, 0), 1)


def test_xception_from_a_local_file_is_frozen_through_block_12(colours, tmp_path):
    teacher = write_teacher(tmp_path, architecture="legacy_xception")
    options = {"teacher": teacher, "teacher_size": 32, "teacher_epochs": 1, "scorer": "karakose"}
    facts = prepared_from(colours, **options)[0].scoring_teacher
    assert round(facts["frozen_parameters"] / 1e6, 2) == 16.06
    assert round(facts["trained_parameters"] / 1e6, 1) == 6.9


def test_the_scorers_share_one_pass_and_sum_their_raw_terms(
    colours, quick, passes, tmp_path, monkeypatch
):
    found, raw_terms = [], karakose.raw_terms
    monkeypatch.setattr(karakose, "raw_terms", lambda on: found.append(raw_terms(on)) or found[-1])
    prepared_from(colours, teacher_epochs=2, scorer="karakose", **quick)
    raw = {f"{name}-loss": term for name, term in found[0][0].items()}
    for scorer, scores in (raw | {"karakose": sum(raw.values())}).items():
        tutelage.score(colours, tmp_path / "scores.csv", scorer=scorer, teacher_epochs=2, **quick)
        written = [float(row["difficulty"]) for row in read_rows(tmp_path / "scores.csv")]
        assert np.allclose(written, tutelage.to_ranks(scores))
    assert sum(passes) == 114
