"""The label review against cleanlab, on CIFAR-10N worst and on a cleaner copy of it.

    pip install cleanlab
    python benchmarks/label_review.py CIFAR10_FOLDER NOISY_MANIFEST

The true labels, which are the folder names, only score the results.
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score, f1_score

import tutelage
from tutelage.data.splits import assign_folds
from tutelage.teacher.head import HeadFitter

root, manifest = map(Path, sys.argv[1:])
with manifest.open() as file:
    paths, noisy = np.array([(row["path"], row["label"]) for row in csv.DictReader(file)]).T
truth = np.array([Path(path).parent.name for path in paths])
mistakes = np.random.default_rng(0).permutation(np.flatnonzero(noisy != truth))
mended = noisy.copy()
mended[mistakes[len(mistakes) // 4 :]] = truth[mistakes[len(mistakes) // 4 :]]


def plain_out_of_fold_logits(lessons):
    """Of the first head, before the refit on trusted labels and the neighbours' votes."""
    rows = torch.arange(len(lessons))
    folds = torch.from_numpy(assign_folds(lessons.labels.numpy(), rows.numpy()))
    fitter = HeadFitter(lessons.features, lessons.labels, folds, 10, torch.device("cpu"))
    return fitter.held_out_logits(rows, torch.ones(len(rows)))


for name, labels in (("worst", noisy), ("three quarters mended", mended)):
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "labels.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *zip(paths, labels, strict=True)])
        lessons = tutelage.score(file.name, Path(folder, "scores.csv"), root=root)
    given, wrong = lessons.labels.numpy(), labels != truth
    results = {"tutelage": (lessons.suspicion, lessons.suspect)}
    for source, logits in (("plain", plain_out_of_fold_logits(lessons)), ("final", lessons.logits)):
        chances = logits.softmax(1).numpy()
        results[f"cleanlab, {source} probabilities"] = (
            -get_label_quality_scores(given, chances),
            find_label_issues(given, chances, n_jobs=1),
        )
    print(f"{name}: {wrong.mean():.1%} wrong, estimated {lessons.noise:.1%}")
    for method, (ranking, flags) in results.items():
        precision, f1 = average_precision_score(wrong, ranking), f1_score(wrong, flags)
        print(f"  {method:32} average precision {precision:.4f}  F1 {f1:.4f}")
