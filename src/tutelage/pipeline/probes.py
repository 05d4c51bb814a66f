"""Quick trials on the user's own folds, with a head on the untrained student's features."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tutelage._runtime.ranks import World
from tutelage.curriculum.arrays import strata_of
from tutelage.data.groups import first_of_each
from tutelage.data.splits import Splits
from tutelage.images.augment import (
    RANDOM_NUMBERS,
    crop,
    left_to_right,
    quarter_turned,
    to_input,
    upside_down,
)
from tutelage.images.symmetry import class_lost_by, class_swapped_by_mirroring
from tutelage.pipeline.bench import (
    COPIES,
    COPIES_PER_CLASS,
    Bench,
    Change,
    bench_of,
    copies_per_class,
    evenly,
)
from tutelage.pipeline.teach import Taught
from tutelage.recipe.probes import (
    Probes,
    affordable_balance,
    share_to_reorient,
    steadiness_of,
    swapped_class,
)
from tutelage.recipe.students import StudentChoice, is_small
from tutelage.recipe.teaching import choose_teaching
from tutelage.samples.sample_set import SampleSet
from tutelage.settings.settings import Settings
from tutelage.teacher.calibration import is_near_chance
from tutelage.teacher.lead import held_out_answers, measure_lead

REORIENTATIONS = {"mirror": left_to_right, "flip": upside_down, "turn": quarter_turned}
MOST_CLASSES_TO_PAIR = 200
"""Setting each image beside every other costs the square of their number."""


def run_probes(
    asked: Settings, student: StudentChoice, samples: SampleSet, taught: Taught, world: World
) -> Probes:
    if samples.is_text:
        return Probes(for_texts=True)
    splits, lessons, fitted = taught.splits, taught.lessons, taught.fitted
    # With tags, the trials go by each image's rarest one.
    labels = strata_of(lessons.suggested if lessons else splits.targets)
    train, changes = splits.train[labels[splits.train] >= 0], _open_changes(asked, student)
    found = Probes(lead=fitted.lead, teacher_looked=fitted.close_looks != 0) if fitted else Probes()
    found = replace(found, tried_mirror="mirror" in changes)
    lost: dict[str, int | None] = {}
    # A user's other curricula are controls, and a student from scratch has nothing to probe.
    if student.is_pretrained and asked.curriculum == "auto" and len(train):
        bench = bench_of(student, samples, train, labels, splits, world)
        if (bench.folds >= 0).any():
            found, lost = _on_the_bench(found, bench, changes, asked, taught, labels)
        if found.is_blind:
            return found
        if "mirror" in changes and lost.get("mirror") is None:
            lost["mirror"] = _swapped_for_want_of_labels(bench, changes["mirror"], splits, labels)
    # Another shot of the same thing is a neighbour that any change loses, in any class.
    things, pixels = first_of_each(train, splits.groups), samples.views[student.side]
    for name in _in_use(changes, found.steadiness):
        if lost.get(name) is None:
            lost[name] = class_lost_by(pixels, things, labels, REORIENTATIONS[name])
    confusing = {
        name: [*samples.classes, "no tag"][at] for name, at in lost.items() if at is not None
    }
    return replace(found, confusing=confusing)


def _on_the_bench(
    found: Probes,
    bench: Bench,
    changes: dict[str, Change],
    asked: Settings,
    taught: Taught,
    every_label: np.ndarray,
) -> tuple[Probes, dict[str, int | None]]:
    """With what the heads show, and the class that they lose by each change in use, if any."""
    judged, labels = np.flatnonzero(bench.folds >= 0), torch.from_numpy(bench.labels)
    weighed = {name: change for name, change in changes.items() if name != "mirror"}
    some = evenly(judged, bench.labels)[:COPIES]
    features, (logits, *changed) = bench.answers([(some, it) for it in weighed.values()])
    saw_all, known = (None, len(taught.splits.labels)), taught.splits.labels[bench.rows] >= 0
    if taught.fitted and not found.lead and taught.fitted.close_looks in saw_all:
        rows, splits = bench.rows[known], taught.splits
        both = taught.fitted.lessons.features[rows], features[known]
        classes = taught.fitted.lessons.logits.shape[1]
        lead = measure_lead(*both, splits.targets[rows], splits.groups[rows], classes)
        found = replace(found, lead=lead)
    answers = [(logits[judged], labels[judged])]
    if not known.all():  # A poor teacher's guesses are easy to learn, so try without them too.
        given = features[known], bench.labels[known], taught.splits.groups[bench.rows[known]]
        answers += filter(None, [held_out_answers(*given, bench.classes)])
    if any(is_near_chance(said.argmax(1), right) for said, right in answers):
        return replace(found, is_blind=True), {}
    steadiness = {
        name: steadiness_of(logits[some], after, labels[some])
        for name, after in zip(weighed, changed, strict=True)
    }
    balance = 0.0
    if asked.balance is None and taught.splits.tags is None:
        share = taught.splits.unlabelled_share
        objective = choose_teaching(asked, taught.lessons, share, True, probes=found).objective
        learnt = torch.from_numpy(every_label[taught.rows_learnt_by(objective)])
        balance = affordable_balance(logits, learnt[learnt >= 0].bincount(minlength=bench.classes))
    lost = _lost_classes(bench, judged, {it: changes[it] for it in _in_use(changes, steadiness)})
    return replace(found, steadiness=steadiness, balance=balance), lost


def _in_use(changes: dict[str, Change], steadiness: Mapping[str, float]) -> list[str]:
    """Mirroring is used unless it loses a class. The others must first prove steady."""
    names = (name for name in REORIENTATIONS if name in changes)
    return [it for it in names if it == "mirror" or share_to_reorient(steadiness.get(it, 0))]


def _open_changes(asked: Settings, student: StudentChoice) -> dict[str, Change]:
    """Those that the user has not decided."""
    rng = np.random.default_rng(0)

    def cropped(pixels: Tensor) -> Tensor:
        chance = rng.random((len(pixels), RANDOM_NUMBERS))
        return crop(pixels, np.zeros(len(pixels), bool), chance, student.side)

    def after(change: Change) -> Change:
        return lambda pixels: change(to_input(pixels))

    crops = asked.augment == "crop" or (
        asked.augment in (None, "camera") and not is_small(student.side)
    )
    changes: dict[str, Change] = {"crop": cropped} if crops and asked.least_crop is None else {}
    # One who forbids mirroring says that direction matters.
    if asked.augment != "none" and asked.mirror is not False:
        changes |= {it: after(f) for it, f in REORIENTATIONS.items() if getattr(asked, it) is None}
    return changes


def _lost_classes(
    bench: Bench, judged: np.ndarray, changes: dict[str, Change]
) -> dict[str, int | None]:
    """A change that swaps two classes among many leaves most answers steady."""
    if not changes:
        return {}
    some = evenly(judged, bench.labels, copies_per_class(bench.classes))
    _, (logits, *changed) = bench.answers([(some, change) for change in changes.values()])
    labels = torch.from_numpy(bench.labels[some])
    return {
        name: swapped_class(logits[some], after, labels)
        for name, after in zip(changes, changed, strict=True)
    }


def _swapped_for_want_of_labels(
    bench: Bench, mirror: Change, splits: Splits, every_label: np.ndarray
) -> int | None:
    """Heads miss a swap of a class whose given labels are few, or fewer than the guesses."""
    labels, is_given = every_label[splits.train], splits.labels[splits.train] >= 0
    given, guessed = (
        np.bincount(labels[kind & (labels >= 0)], minlength=bench.classes)
        for kind in (is_given, ~is_given)
    )
    doubted = (given > 1) & (given < np.maximum(guessed, COPIES_PER_CLASS))
    if not doubted.any() or bench.classes > MOST_CLASSES_TO_PAIR:
        return None
    known = np.flatnonzero(splits.labels[bench.rows] >= 0)
    things = first_of_each(known, splits.groups[bench.rows])
    some = evenly(things, bench.labels, copies_per_class(bench.classes))
    before, after = bench.before_and_after(some, mirror)
    return class_swapped_by_mirroring(
        before, after, torch.from_numpy(bench.labels[some]), torch.from_numpy(doubted)
    )
