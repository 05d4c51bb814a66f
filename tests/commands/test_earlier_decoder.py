from functools import partial

import numpy as np
from PIL import Image

import tutelage
from tutelage.export.model_file import ModelFile
from tutelage.images import store
from tutelage.samples import store as sample_store

ALONE = {"teacher": "none", "student": "tiny", "epochs": 1}


def test_a_run_of_the_first_decoder_is_recognised_and_finds_its_images(
    tmp_path, monkeypatch, capsys
):
    for number, values in enumerate(np.random.default_rng(0).normal(1000, 30, (40, 48, 48))):
        values[0, 0] = 30_000
        (folder := tmp_path / "data" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(values.astype("u2")).save(folder / f"{number}.png")
    with monkeypatch.context() as patch:
        patch.setattr(sample_store, "build_store", partial(store.build_store, version=1))
        run = tutelage.distill(tmp_path / "data", tmp_path / "run", **ALONE)
    run.onnx.unlink()
    tutelage.distill(tmp_path / "data", run.path, **ALONE)
    assert "already holds this run" in capsys.readouterr().err
    assert ModelFile(run.onnx).decoding.decoder_version == 1
    assert len(tutelage.evaluate(run, tmp_path / "data")["trained_on"]) == 36
