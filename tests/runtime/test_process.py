import subprocess
import sys

import pytest


@pytest.mark.parametrize("is_tuned", [True, False])
def test_onnx_runtime_leaves_the_handling_of_denormal_numbers_as_it_was(run, is_tuned):
    """Or a run whose teacher was cached would end with other weights than one whose was not."""
    code = f"""
import sys
from tutelage.export.runtimes import open_session
from tutelage.process import tune_process
{"tune_process()" * is_tuned}
before = sys.float_info.min / 2
open_session(sys.argv[1], threads=1)
sys.exit(repr(before) != repr(sys.float_info.min / 2))
"""
    assert subprocess.run([sys.executable, "-c", code, run.onnx]).returncode == 0
