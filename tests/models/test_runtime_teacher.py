import errno

import pytest
from samples import CPU, write_teacher

from tutelage import Settings
from tutelage.models import runtime_teacher
from tutelage.models.teachers import load_teacher


@pytest.fixture
def teacher(tmp_path, monkeypatch):
    monkeypatch.setenv("TUTELAGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(runtime_teacher, "LEAST_WEIGHTS", 0)
    return load_teacher(Settings(teacher=write_teacher(tmp_path, architecture="test_vit")), 32)


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), MemoryError(), RuntimeError("?")]
)
def test_a_failure_is_not_held_against_the_teacher(teacher, monkeypatch, capsys, error):
    def fail(*_, **__):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr("onnxruntime.quantization.quantize_dynamic", fail)
        assert runtime_teacher.sped_up(teacher, CPU.device) is teacher
    assert "runs in PyTorch this time" in capsys.readouterr().err
    assert isinstance(runtime_teacher.sped_up(teacher, CPU.device), runtime_teacher.RuntimeTeacher)


def test_a_mismatch_is_remembered(teacher, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(runtime_teacher, "LEAST_AGREEMENT", 2)
        assert runtime_teacher.sped_up(teacher, CPU.device) is teacher
    assert runtime_teacher.sped_up(teacher, CPU.device) is teacher
