import json

import numpy as np

import tutelage
from tutelage.export.model_file import ModelFile


def test_a_shipped_model_names_its_base_weights(colours, tmp_path):
    run = tutelage.distill(colours, tmp_path, teacher="none", student="mobile", epochs=1)
    expected = {"name": "mobilenetv3_small_100.lamb_in1k", "licence": "apache-2.0"}
    assert ModelFile(run.onnx).metadata["base_weights"] == expected
    assert json.loads(run.model_facts.read_text())["base_weights"] == expected


def test_too_little_memory_is_one_line(cli, colours, quick, tmp_path, monkeypatch):
    monkeypatch.setattr("tutelage.images.store.to_square", lambda *_: np.empty(2**60, np.uint8))
    monkeypatch.setenv("TUTELAGE_CACHE", str(tmp_path / "cache"))
    status, _, errors = cli("distill", colours, out=tmp_path / "run", **quick)
    assert status == 2 and errors.splitlines()[-1].startswith("Error: there is not enough memory")
