"""Times each command on made-up texts. The teacher is tiny, so that the rest shows.

python benchmarks/text_commands.py OUT_FOLDER TEXTS
"""

import csv
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
from transformers import BertConfig, BertModel

from tutelage.models.sentence_encoder import load_tokenizer
from tutelage.recipe.efforts import SMALL_ENCODER

CLASSES = 20
out, count = Path(sys.argv[1]).absolute(), int(sys.argv[2])
rng, tokenizer = np.random.default_rng(0), load_tokenizer(SMALL_ENCODER)
sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 1}
BertModel(BertConfig(num_hidden_layers=1, **sizes)).save_pretrained(teacher := out / "teacher")
tokenizer.save(str(teacher / "tokenizer.json"))
words = np.array([tokenizer.id_to_token(at) for at in range(2000, 12_000)])
with (data := out / "texts.csv").open("w", newline="", encoding="utf-8") as stream:
    (writer := csv.writer(stream)).writerow(["text", "label"])
    for label in rng.integers(CLASSES, size=count):
        drawn = [*(5 * label + rng.integers(5, size=5)), *rng.integers(len(words), size=9)]
        writer.writerow([" ".join(words[rng.permutation(drawn)]), f"class {label}"])

run, taught = out / "run", [data, "--teacher", teacher]
for command in (
    ["score", *taught, "--out", out / "scores/scores.csv"],
    ["distill", *taught, "--out", run],
    ["compare", *taught, "--arms", "baseline,auto", "--seeds", "2", "--out", out / "compared"],
    ["predict", run, data],
    ["evaluate", run, data],
    ["review", run, "--no-browser"],
):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    own, words = (
        os.environ | {"TUTELAGE_CACHE": str(out / "cache")},
        [sys.executable, "-m", "tutelage"],
    )
    with subprocess.Popen([*words, *command], env=own, stdout=subprocess.PIPE) as process:
        if command[0] == "review":  # It is ready once it prints its address.
            process.stdout.readline()
            process.terminate()
        process.communicate()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{command[0]}: {sum(usage[:2]) - before:.1f} core-seconds, status {process.returncode}")
