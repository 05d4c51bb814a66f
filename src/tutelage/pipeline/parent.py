"""What a run takes over from the one that --from names."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tutelage._runtime.digests import digest
from tutelage._runtime.progress import say
from tutelage.data.tables.formats import read_table
from tutelage.errors import UserError
from tutelage.pipeline.open_model import open_model
from tutelage.pipeline.run_images import splits_of
from tutelage.recipe.students import StudentChoice
from tutelage.runs.config import networks_of
from tutelage.runs.folder import Run
from tutelage.runs.lineage import read_ancestry
from tutelage.samples.sample_set import Parent, SampleSet
from tutelage.settings.settings import Settings


def with_parent(samples: SampleSet, run: Run) -> SampleSet:
    """The images in the splits that they were in. An ancestor's training images are never held
    out, and otherwise a held-out split that the data gives has the last word."""
    if not (stored := splits_of(run, open_model(run)[0])):
        raise UserError(
            f"--from {run.path}: that run did not record its splits, and its images have changed. "
            f"Train anew, with --corrections {run.path}"
        )
    lineage = read_ancestry(run).and_then(*stored, _trained_paths(run))
    # The number of a table's row says nothing of what it holds.
    uses = lineage.uses(samples.digests, [it.path * (it.path == it.file) for it in samples.entries])
    given = samples.given_splits
    names = np.where((uses == "train") | ((uses == "test") & (given == "train")), uses, given)
    if count := int(((names == "train") & (given != "train")).sum()):
        say(f"{count:,} held-out images were trained on before, and so stay in training.")
    entries = [
        replace(it, split=str(name)) for it, name in zip(samples.entries, names, strict=True)
    ]
    say(f"From {run.path}: {(uses == '').sum():,} of the {len(uses):,} images are new")
    parent = Parent(uses, lineage, digest(run.weights.read_bytes()))
    return replace(samples, entries=entries, parent=parent)


def _trained_paths(run: Run) -> list[str]:
    if not run.scores.exists():
        return []
    table = read_table(run.scores)
    rows = (dict(zip(table.names, cells, strict=True)) for cells in table.rows)
    return [row.get("path", "") for row in rows if row.get("split") == "train"]


def share_learnt(
    asked: Settings, student: StudentChoice, samples: SampleSet, train: np.ndarray
) -> float:
    """Of the training images, by the parent's student, if this one can start from it."""
    if not (asked.from_run and samples.parent) or samples.is_text:
        return 0.0
    if networks_of(Run(Path(asked.from_run)).settings)[0][:2] == student[:2]:
        return float((samples.parent.uses[train] == "train").mean())
    if asked.warm_start:
        raise UserError(f"--warm-start needs the student and the image size of {asked.from_run}")
    return 0.0
