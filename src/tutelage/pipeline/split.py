"""Decides what each image is used for, and says so."""

from dataclasses import replace

import numpy as np

from tutelage._runtime.progress import say, say_cases
from tutelage._runtime.ranks import World
from tutelage._runtime.rows import Rows
from tutelage.data.classes import require_training_images
from tutelage.data.groups import Groups
from tutelage.data.splits import Splits, has_scarce_labels, make_splits
from tutelage.errors import UserError
from tutelage.pages.wording import uses_in_words
from tutelage.runs.summary import Counts
from tutelage.samples.grouping import group_samples
from tutelage.samples.sample_set import SampleSet
from tutelage.teacher.lessons import Lessons


def split_by_copies(samples: SampleSet, val_share: float | None) -> Splits:
    """By identical pixels alone, which is quick."""
    return _split(samples, Groups.of_identical(samples.digests), val_share)


def _split(samples: SampleSet, groups: Groups, val_share: float | None) -> Splits:
    uses = samples.parent.uses if samples.parent else None
    splits = make_splits(samples.given_splits, samples.labels, groups, val_share, uses)
    return replace(splits, tags=samples.tags)


def split_by_look_alikes(
    samples: SampleSet,
    features: Rows | None,
    by_student: bool,
    val_share: float | None,
    world: World,
) -> Splits:
    given, labels = samples.given_splits, samples.labels
    has_test = ((given == "test") & (labels >= 0)).any()
    # Tags always need validation images, for their thresholds.
    can_spare_them = samples.tags is None and has_test
    if val_share is None and can_spare_them and has_scarce_labels(labels[given == "train"]):
        val_share = 0
    groups = world.agree(world.is_first and group_samples(samples, features, by_student))
    return _split(samples, groups, val_share)


def require_usable(samples: SampleSet, splits: Splits, trains_students: bool) -> None:
    trained = samples.targets[splits.train]
    numbers = trained if samples.tags is None else np.flatnonzero((trained > 0).any(0))
    require_training_images(samples.classes, numbers.tolist())
    require_a_measure(splits, trains_students)


def require_a_measure(splits: Splits, trains_students: bool) -> None:
    if trains_students and not len(splits.held_out):
        raise UserError(
            "nothing is left to measure the student on: give a validation or test split, "
            "or a class with at least 5 different images. If a label file has a 'group' column, "
            "they must not all be in one group"
        )


def paths_of_pairs(samples: SampleSet, others: np.ndarray) -> dict[str, str]:
    """`others` has another row, or -1, for each row."""
    rows = np.flatnonzero(others >= 0)
    return {samples.entries[row].path: samples.entries[others[row]].path for row in rows}


def count_uses(samples: SampleSet, splits: Splits, lessons: Lessons | None = None) -> Counts:
    in_conflict = int(np.isin(splits.train, list(samples.conflicts)).sum())
    unlabeled = int((samples.labels[splits.train] < 0).sum()) - in_conflict
    duplicates = int(((splits.twins >= 0) & (splits.names == "train")).sum())
    used = len(splits.train) + len(splits.val) + len(splits.test)
    return Counts(
        train=len(splits.train) - unlabeled,
        unlabeled=unlabeled,
        val=len(splits.val),
        test=len(splits.test),
        duplicates=duplicates,
        unused=len(samples.entries) - used - duplicates,
        skipped=len(samples.skipped),
        conflicts=in_conflict,
        suspects=int(lessons.suspect.sum()) if lessons else 0,
    )


def say_splits(samples: SampleSet, splits: Splits) -> None:
    for problem, others in (
        ("identical to a held-out one, and left out of training", splits.twins),
        ("held out, but nearly the same as a training image", splits.seen_as),
    ):
        say_cases(problem, [" = ".join(pair) for pair in paths_of_pairs(samples, others).items()])
    homes: dict[str, set[str]] = {}
    for entry in samples.entries:
        homes.setdefault(entry.group, set()).add(entry.split)
    if parted := [group for group, names in homes.items() if group and len(names) > 1]:
        say(
            f"{len(parted):,} of the manifest's groups, such as {parted[0]!r}, lie in several "
            "of its splits. They are kept as given, so held-out accuracy may be too high."
        )
    say(f"Splits: {uses_in_words(count_uses(samples, splits))}")
