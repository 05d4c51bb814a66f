"""Text classifiers side by side, each from a cold cache on one core: accuracy, seconds and speed.

    python benchmarks/texts.py LABELS_FOLDER OUT_FOLDER [--sets NAME...] [--arms NAME...]

text_data.py writes the label files, and text_peers.py has the peers. The same command resumes.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

SETS = ["banking", "banking-few", "banking-flipped", "emotion", "emotion-flipped", "news"]
OURS = {"default": [], "no-teacher": ["--teacher", "none"], "high": ["--effort", "high"]}
PEERS = ["tf-idf", "fasttext", "model2vec", "setfit"]

parser = argparse.ArgumentParser()
parser.add_argument("labels", type=Path)
parser.add_argument("out", type=Path)
parser.add_argument("--sets", nargs="+", default=SETS)
parser.add_argument("--arms", nargs="+", choices=[*OURS, *PEERS], default=["default", *PEERS[:3]])
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--warm", action="store_true", help="use the usual cache, for accuracy alone")
options = parser.parse_args()


def timed(*command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as cache:
        own = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
        own |= {} if options.warm else {"TUTELAGE_CACHE": cache}
        output = subprocess.check_output([sys.executable, *map(str, command)], env=os.environ | own)
    return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measured(name, arm, seed):
    file = options.labels / (f"{name}-{seed}.csv" if "-" in name else f"{name}.csv")
    run, peers = options.out / name / f"{arm}-{seed}", Path(__file__).with_name("text_peers.py")
    if arm in PEERS:
        return json.loads(timed(peers, arm, file, seed)[0].splitlines()[-1])
    _, seconds = timed("-m", "tutelage", "distill", file, "--out", run, "--seed", seed, *OURS[arm])
    return json.loads(timed(peers, run, file, seed)[0]) | {"seconds": seconds}


for seed, name, arm in product(range(options.seeds), options.sets, options.arms):
    if not (result := options.out / name / f"{arm}-{seed}.json").exists():
        result.parent.mkdir(parents=True, exist_ok=True)
        result.write_text(json.dumps(measured(name, arm, seed)))
for name, arm in product(options.sets, options.arms):
    runs = [json.loads(it.read_text()) for it in options.out.glob(f"{name}/{arm}-[0-9].json")]
    mean = {key: statistics.mean(run[key] for run in runs) for key in runs[0]}
    spread = statistics.stdev(100 * run["accuracy"] for run in runs) if runs[1:] else 0
    print(
        f"{name}, {arm}: {100 * mean['accuracy']:.1f} ± {spread:.1f} in {mean['seconds']:.0f} s, "
        f"{mean['bytes'] / 1e6:.1f} MB, {mean['texts_per_second']:,.0f} texts a second"
    )
