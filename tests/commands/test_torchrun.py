import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from samples import read_rows

from tutelage import CurriculumSampler, Run


def test_a_killed_rank_resumes_with_another_number_of_ranks(colours, quick, tmp_path):
    run = Run(tmp_path / "run")
    options = quick | {"out": run.path, "curriculum": "easy-to-hard", "device": "cpu"}

    def launch(ranks, die_at):
        command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
        command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        command += [Path(__file__).with_name("mortal_rank.py"), "distill", colours]
        command += [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        extra = {"NOTES": str(tmp_path), "DIE_AT": die_at, "TUTELAGE_CACHE": str(tmp_path / "c")}
        done = subprocess.run(command, env=os.environ | extra, capture_output=True, timeout=280)
        files = (tmp_path / f"{ranks}-{rank}.jsonl" for rank in range(ranks))
        return done, [list(map(json.loads, file.read_text().splitlines())) for file in files]

    killed, two = launch(2, die_at="8")
    assert killed.returncode != 0
    assert [sum(note.get("taught", 0) for note in notes) for notes in two] == [57, 57]
    resumed, three = launch(3, die_at="never")
    assert resumed.returncode == 0, resumed.stderr.decode()
    assert resumed.stdout.count(b"Report:") == 1
    assert run.summary["student"]["accuracy"] > 0.9

    rows = [row for row in read_rows(run.scores) if row["split"] == "train"]
    difficulty, labels = [float(row["difficulty"]) for row in rows], [row["label"] for row in rows]
    sampler = CurriculumSampler(difficulty, labels, "easy-to-hard", epochs=3)
    batches = []
    for epoch in range(3):
        sampler.set_epoch(epoch)
        batches += np.array_split(list(sampler), 6)
    first = three[0][0]["step"]
    assert first in (7, 8)
    for ranks, span in ((two, range(8)), (three, range(first, 18))):
        for rank, notes in enumerate(ranks):
            seen = {note["step"]: note["ids"] for note in notes if "ids" in note}
            assert [seen[n] for n in span] == [
                batches[n][rank :: len(ranks)].tolist() for n in span
            ]
