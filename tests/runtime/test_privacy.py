"""Each test runs a new Python, with stand-ins where a real library might send something."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "classify_photo.py"
STAND_IN = """
import os
print("started with", os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events():
    print("switched off")
"""


def python(folder, *arguments):
    (folder / "onnxruntime.py").write_text(STAND_IN)
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    environment["PYTHONPATH"] = os.pathsep.join([str(folder), *sys.path])
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", "import tutelage; tutelage.predict"],
        ["-c", "import tutelage.export.compression"],
        ["-m", "tutelage", "predict", "student.onnx", "photo.jpg"],
        [EXAMPLE],
    ],
)
def test_onnx_runtime_starts_with_its_telemetry_off(tmp_path, arguments):
    assert python(tmp_path, *arguments).startswith("started with 1\n")


def test_onnx_runtime_is_told_if_it_started_first(tmp_path):
    assert "switched off" in python(tmp_path, "-c", "import onnxruntime, tutelage")


@pytest.mark.parametrize("modules", ["tutelage, {}", "{}, tutelage"])
def test_the_hub_clients_telemetry_is_off(tmp_path, modules):
    imports = modules.format("huggingface_hub.constants as hub")
    assert (
        python(tmp_path, "-c", f"import {imports}; print(hub.HF_HUB_DISABLE_TELEMETRY)") == "True\n"
    )
