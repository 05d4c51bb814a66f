"""A finished run's file on unseen photos: calibration, "none of these", and the browser example.

    python benchmarks/shipping.py RUN TEST_FOLDER FOLDER_OF_OTHER_THINGS

The last part needs Chromium and npm.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_auc_score

import tutelage
from tutelage.export.model_file import ModelFile

sys.path.append(str(Path(__file__).parents[1]))
from tests.browser_example import classify_in_browser

run = tutelage.Run(Path(sys.argv[1]))
own, other = (sorted(Path(folder).resolve().rglob("*.jpg")) for folder in sys.argv[2:])
model = ModelFile(run.onnx)
_, chances, unfamiliarity = map(np.array, zip(*model.look_at(own + other), strict=True))
is_other = np.arange(len(chances)) >= len(own)
print(f"calibration error {run.summary['confidence']['calibration_error']:.3f}")
for name, score in {"unfamiliarity": unfamiliarity, "top probability": -chances.max(1)}.items():
    print(f"AUROC of {name} {roc_auc_score(is_other, score):.3f}")

with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    answers = classify_in_browser(browser, run, own, Path(folder))
expected = tutelage.predict(run, own)
same = sum(label == it.label for (label, _), it in zip(answers, expected, strict=True))
print(f"the browser agrees on {same} of {len(own)}")
