"""How well the review finds missing and wrong tags, beside cleanlab on the same probabilities.

    python benchmarks/tag_review.py TRUE_MANIFEST SPOILT_MANIFEST...

tag_data.py writes the files. It counts the training and validation images, and needs cleanlab.
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
from cleanlab.multilabel_classification import filter, rank

import tutelage
from tutelage.tasks.tag_figures import average_precisions, f1_scores


def tags_by_path(file):
    with Path(file).open() as stream:
        rows = (row for row in csv.DictReader(stream))
        return {row["path"]: (row["label"].strip("[]"), row["split"]) for row in rows}


def figures(scores, flags, is_wrong):
    columns = [it[:, None] for it in (scores, flags, is_wrong)]
    precision, f1 = average_precisions(*columns[::2])[0], f1_scores(*columns[1:])[0]
    return f"average precision {precision:.3f}, F1 {f1:.3f}"


truth = tags_by_path(sys.argv[1])
for manifest in sys.argv[2:]:
    with tempfile.TemporaryDirectory() as folder:
        lessons = tutelage.score(manifest, file := Path(folder, "scores.csv"), multi_label=True)
        given = tags_by_path(file)
    counted = np.array([split != "test" for _, split in given.values()])
    own = lessons.select(counted)
    is_wrong = np.array([label != truth[path][0] for path, (label, _) in given.items()])[counted]
    print(f"{manifest}: about {lessons.missing_tags:.0%} missing, {lessons.noise:.0%} at fault")
    print("  Tutelage:", figures(own.suspicion.numpy(), own.suspect.numpy(), is_wrong))
    labels = [row.nonzero()[:, 0].tolist() for row in own.labels]
    true = own.logits.sigmoid().double().numpy()
    for name, chances in (("true", true), ("given", true * (1 - lessons.missing_tags))):
        quality = rank.get_label_quality_scores(labels, chances)
        flags = filter.find_label_issues(labels, chances, n_jobs=1)
        print(f"  cleanlab, on the chances of the {name} tags:", figures(-quality, flags, is_wrong))
