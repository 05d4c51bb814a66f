import subprocess
import sys

import pytest
from accelerate.state import AcceleratorState
from integrations import scenarios

# Once an Accelerator exists the sampler leaves sharding to it, so those that make one come last.
EVERYWHERE = [
    "pytorch_example",
    "lightning_example",
    "lightning_checkpoints",
    "accelerate_prepare",
    "transformers_example",
]


@pytest.mark.filterwarnings("ignore", "error:CurriculumSampler")
@pytest.mark.parametrize("scenario", EVERYWHERE)
def test_one_process(scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    AcceleratorState._reset_state(reset_partial_state=True)
    getattr(scenarios, scenario)()


@pytest.mark.parametrize(
    ("ranks", "names"),
    [
        (2, [EVERYWHERE[0], "data_parallel", *EVERYWHERE[1:]]),
        (3, ["pytorch_example", "data_parallel", "accelerate_prepare"]),
    ],
    ids=["2", "3"],
)
def test_torchrun(ranks, names, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", "cpu")  # Transformers 5.17 cannot load to "cpu:0"
    monkeypatch.setenv("PYTHONWARNINGS", "ignore,error:CurriculumSampler")
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, *loopback, scenarios.__file__, *names]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr[-8000:]


@pytest.mark.parametrize("name", ["pytorch_loop", "lightning_module", "transformers_trainer"])
def test_an_example_adds_at_most_ten_lines(name):
    lines = (scenarios.EXAMPLES / f"{name}.py").read_text().split('"""', 2)[2].splitlines()
    added = [line for line in lines if line.endswith("# + tutelage")]
    assert 0 < len(added) <= 10
    ours = ("tutelage", "lesson", "sampler", "distillation")
    assert [line for line in lines if any(word in line.lower() for word in ours)] == added


@pytest.mark.parametrize(
    ("extra", "missing"),
    [
        ("lightning", "lightning.pytorch"),
        ("transformers", "transformers"),
        ("transformers", "accelerate"),
    ],
)
def test_a_missing_extra_is_named(extra, missing, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.delitem(sys.modules, f"tutelage.integrations.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install 'tutelage\[{extra}\]'"):
        __import__(f"tutelage.integrations.{extra}")
