"""Do the terms of Karakose and Bilgin's difficulty know which training images are hard?

The yardstick is whether a linear head that never saw an image gets it wrong.

    python benchmarks/sample_loss.py DATA TEACHER TEACHER_EPOCHS
"""

import sys

import numpy as np
from scipy.stats import mannwhitneyu, spearmanr

from tutelage import Settings
from tutelage._runtime.ranks import World, pick_device
from tutelage.commands.preparation import Study

data, teacher, epochs = sys.argv[1:]
settings = Settings(data=data, teacher=teacher, teacher_epochs=int(epochs), val_share=0)
study = Study(settings, ["karakose"], World(pick_device("auto")))
study.load()
study.consult_teacher()
print(study.seconds, study.advice.layer_facts)

rows = study.data.train
missed = study.teacher_answers(rows) != study.data.labels[rows]
scores = {name: study.difficulty(name)[rows] for name in ("label-loss", "sample-loss", "karakose")}
print("score        AUROC for a miss  rank correlation: with held-out loss  with the sum")
for name, score in scores.items():
    auroc = mannwhitneyu(score[missed], score[~missed]).statistic / (missed.sum() * (~missed).sum())
    with_loss = spearmanr(score, study.difficulty("loss")[rows]).statistic
    with_sum = spearmanr(score, scores["karakose"]).statistic
    print(f"{name:12} {auroc:16.3f} {with_loss:37.3f} {with_sum:13.3f}")
for name, raw in study.advice.layer_scores.items():
    print(f"{name}: 5th, 50th and 95th percentiles {np.percentile(raw[rows], [5, 50, 95])}")
