"""The whole command on a device that is not the CPU, with none at hand."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tutelage import Run


@pytest.fixture
def distill(garments, quick, tmp_path):
    def call(in_step="", **options):
        options = quick | {"out": tmp_path / "run"} | options
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        script = Path(__file__).with_name("pretend_device.py")
        extra = {"IN_STEP": in_step, "TUTELAGE_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, script, "distill", garments, *flags]
        return subprocess.run(command, env=os.environ | extra, capture_output=True, text=True)

    return call


@pytest.mark.parametrize(
    "options",
    [
        {
            "start_size": 24,
            "augment": "relight",
            "smoothing": 0.1,
            "balance": 0.5,
            "glance_size": 28,
        },
        {"student": "resnet18.a1_in1k", "image_size": 64, "augment": "crop", "flip": 0.1},
        {"scorer": "karakose", "teacher_epochs": 1, "curriculum": "self-paced", "loss": "dkd"},
    ],
)
def test_no_step_mixes_devices_or_waits(distill, tmp_path, options):
    done = distill(**options)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "Device: pretend" in done.stderr
    summary = Run(tmp_path / "run").summary
    assert summary["held_out"] == "test" and summary["student"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("fault", "message"),
    [("result[0].item()", "waits for the device"), ("torch.ones(2).to(DEVICE)", "blocking copy")],
)
def test_the_pretend_device_notices(distill, fault, message):
    assert message in distill(fault, teacher="none", augment="shift").stderr
