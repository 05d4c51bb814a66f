import io
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from tutelage import Curriculum, CurriculumSampler, UserError
from tutelage.curriculum.pacing import PACINGS
from tutelage.curriculum.presets import CURRICULA

pytestmark = pytest.mark.filterwarnings("error:CurriculumSampler")

N = 50
DIFFICULTY = np.linspace(0, 1, N)
LABELS = np.arange(N) % 2


def make(**options):
    return CurriculumSampler(DIFFICULTY, LABELS, **{"epochs": 4} | options)


def ids_of(sampler, epoch):
    sampler.set_epoch(epoch)
    return list(sampler)


def saved(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@st.composite
def runs(draw):
    samples = draw(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4)), min_size=1, max_size=60))
    return {
        "difficulty": [difficulty for difficulty, _ in samples],
        "labels": [label for _, label in samples],
        "curriculum": draw(st.sampled_from([name for name in CURRICULA if name != "self-paced"])),
        "pacing": draw(st.sampled_from([None, *PACINGS])),
        "pool_start": draw(st.sampled_from([0.0, 0.1, 1.0])),
        "epochs": draw(st.integers(1, 5)),
        "seed": draw(st.integers(0, 1000)),
    }


@given(runs())
def test_every_epoch_is_full_and_holds_every_class(run):
    sampler, labels = CurriculumSampler(**run), run["labels"]
    for epoch in range(run["epochs"] + 1):
        ids = ids_of(sampler, epoch)
        assert len(ids) == len(sampler) == len(labels) > 0
        assert all(type(index) is int and index >= 0 for index in ids)
        assert {labels[index] for index in ids} == set(labels)


@given(runs())
def test_the_same_seed_gives_the_same_plan_in_any_order_of_epochs(run):
    forwards, backwards = CurriculumSampler(**run), CurriculumSampler(**run)
    epochs = range(run["epochs"])
    assert {e: ids_of(forwards, e) for e in epochs} == {
        e: ids_of(backwards, e) for e in reversed(epochs)
    }


@given(runs(), st.sampled_from([2, 3]))
def test_ranks_take_equal_turns_at_one_plan(run, replicas):
    whole = ids_of(CurriculumSampler(**run), 0)
    ranks = [CurriculumSampler(**run, rank=r, num_replicas=replicas) for r in range(replicas)]
    shards = [ids_of(sampler, 0) for sampler in ranks]
    assert {len(each) for each in shards + ranks} == {-(-len(whole) // replicas)}
    together = [index for turn in zip(*shards, strict=True) for index in turn]
    assert together == (whole * replicas)[: len(together)]


@given(runs(), st.integers(0, 60))
def test_a_state_resumes_at_any_sample(run, stop):
    first, second = CurriculumSampler(**run), CurriculumSampler(**run)
    whole = ids_of(first, 1)
    first.set_epoch(1)
    head = list(islice(first, stop))
    second.load_state_dict(saved(first.state_dict()))
    assert head + ids_of(second, 1) == whole
    assert ids_of(second, 1) == whole


def test_another_seed_gives_another_plan():
    assert ids_of(make(seed=1), 2) != ids_of(make(seed=2), 2)


def test_the_pool_grows_from_the_right_end():
    assert max(ids_of(make(), 0)) <= 12
    assert min(ids_of(make(curriculum="hard-to-easy"), 0)) >= 36
    assert sorted(ids_of(make(), 4)) == list(range(N))


def test_keywords_override_the_preset():
    sampler = make(pacing="step", pool_start=0.2, pool_full_at=0.5, max_temperature=10)
    assert set(ids_of(sampler, 1)) == set(range(10))
    assert sampler.temperature() == 8
    assert set(ids_of(sampler, 2)) == set(range(N))
    assert make(schedule="constant", base_temperature=7).temperature() == 7
    assert list(make(curriculum=Curriculum("descending"), epochs=None)) == list(range(N))[::-1]


def test_temperature_follows_the_samples_of_all_ranks():
    alone, paired = make(epochs=2), make(epochs=2, rank=1, num_replicas=2)
    assert [alone.temperature(seen) for seen in (0, 25)] == [5, 4.25]
    paired.set_epoch(1)
    assert [paired.temperature(seen) for seen in (0, 10)] == pytest.approx([3.5, 2.9])


def test_samples_that_a_mapping_leaves_out_are_in_the_first_pool():
    difficulty = {index: index / N for index in range(N - 3)}
    sampler = CurriculumSampler(difficulty, LABELS, epochs=100, pool_start=0)
    assert set(sampler) == {0, 1, 47, 48, 49}


@pytest.mark.parametrize("replicas", [2, 3])
def test_ranks_take_equal_steps_when_the_pool_is_smaller_than_a_batch(replicas):
    for rank in range(replicas):
        sampler = make(epochs=100, pool_start=0, rank=rank, num_replicas=replicas)
        batches = list(DataLoader(range(N), 8, sampler=sampler))
        assert [len(batch) for batch in batches] == {2: [8, 8, 8, 1], 3: [8, 8, 1]}[replicas]
        assert set(torch.cat(batches).tolist()) <= {0, 1}


def test_epochs_longer_than_a_chunk_are_whole():
    sampler = CurriculumSampler(np.linspace(0, 1, 10_000), curriculum="ascending")
    assert list(sampler) == list(range(10_000))


@pytest.mark.parametrize("drop_last", [False, True])
def test_without_set_epoch_each_finished_pass_moves_on(drop_last):
    loader = DataLoader(range(N), 8, sampler=make(), drop_last=drop_last)
    next(iter(loader))
    for epoch in range(4):
        assert torch.cat(list(loader)).tolist() == ids_of(make(), epoch)[: 48 if drop_last else N]


def test_a_set_epoch_repeats_but_not_silently_for_ever():
    sampler = make()
    assert ids_of(sampler, 1) == list(sampler)
    with pytest.warns(UserWarning, match="call set_epoch"):
        list(sampler)


def test_a_pass_begun_before_set_epoch_warns_and_changes_over():
    sampler = make()
    ids = iter(sampler)
    next(ids)
    sampler.set_epoch(3)
    with pytest.warns(UserWarning, match="SamplerCheckpoint"):
        assert list(ids) == ids_of(make(), 3)[1:]


def test_new_difficulties_steer_the_pool_and_are_saved():
    sampler, losses = make(curriculum="self-paced"), 1 - DIFFICULTY
    with pytest.warns(UserWarning, match="set_difficulty"):
        assert max(ids_of(sampler, 1)) <= 25
    sampler.set_difficulty(losses)
    losses[:] = 0
    sampler.set_epoch(1)
    resumed = make(curriculum="self-paced")
    resumed.load_state_dict(saved(sampler.state_dict()))
    ids = list(resumed)
    assert ids == list(sampler)
    assert min(ids) >= 24


def test_a_state_resumes_on_another_number_of_ranks():
    before = make(rank=0, num_replicas=2)
    before.set_epoch(2)
    list(islice(before, 10))
    for rank in range(3):
        after = make(rank=rank, num_replicas=3)
        after.load_state_dict(before.state_dict())
        assert list(after) == ids_of(make(), 2)[20 + rank :: 3]


@pytest.mark.filterwarnings("ignore:.*set_vital", "ignore:This DataLoader will create")
@pytest.mark.parametrize("workers", [{}, {"num_workers": 2, "persistent_workers": True}])
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("stop", ["mid-epoch", "last batch", "after the epoch"])
@pytest.mark.parametrize("sets_epoch", [False, True])
def test_torchdata_resumes(workers, drop_last, stop, sets_epoch):
    def loader():
        return StatefulDataLoader(range(N), 8, sampler=make(), drop_last=drop_last, **workers)

    def train(loader, first_epoch):
        for epoch in range(first_epoch, 3):
            if sets_epoch:
                loader.sampler.set_epoch(epoch)
            for batch in loader:
                yield batch.tolist(), loader.state_dict()
            yield [], loader.state_dict()

    unbroken = list(train(loader(), 0))
    per_epoch = len(unbroken) // 3
    at = {"mid-epoch": 2, "last batch": per_epoch - 2, "after the epoch": per_epoch - 1}[stop]
    resumed = loader()
    resumed.load_state_dict(saved(unbroken[per_epoch + at][1]))
    rest = train(resumed, 2 if stop == "after the epoch" else 1)
    assert [ids for ids, _ in rest] == [ids for ids, _ in unbroken[per_epoch + at + 1 :]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: make(curriculum="easy"), "unknown curriculum 'easy'; choose from"),
        (lambda: make(pacing="fast"), "unknown pacing"),
        (lambda: make(epochs=None), "epochs must be"),
        (lambda: make(epochs=2.5), "epochs must be"),
        (lambda: make(epochs=0), "epochs must be"),
        (lambda: make(min_temperature=6), "above max_temperature"),
        (lambda: make(rank=1), "both num_replicas and a rank"),
        (lambda: make(rank=2, num_replicas=2), "both num_replicas and a rank"),
        (lambda: make(rank=0, num_replicas=0), "both num_replicas and a rank"),
        (lambda: make().set_epoch(-1), "from 0 up"),
        (lambda: make().set_difficulty([0.5]), "1 difficulties"),
        (lambda: make().set_difficulty(DIFFICULTY * 2), "to_ranks"),
        (lambda: make().set_difficulty({N: 0.5}), "ids run from 0 to 49"),
        (lambda: make().load_state_dict({"size": 3}), "for 3 samples, not 50"),
        (lambda: CurriculumSampler({0: 0.5}, epochs=1), "needs labels"),
        (lambda: CurriculumSampler([], epochs=1), "at least one sample"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()


def test_the_core_imports_nothing_heavy():
    program = """
import sys, torch, tutelage, tutelage.losses
list(tutelage.CurriculumSampler([0.1, 0.9], [0, 1], epochs=2))
tutelage.EasyToHardCurriculumStrategy().compute_loss(torch.eye(2), torch.eye(2))
heavy = {"timm", "matplotlib", "onnx", "lightning", "transformers", "accelerate"}
sys.exit(", ".join(heavy & set(sys.modules)) or 0)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
