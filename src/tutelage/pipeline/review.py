"""Writes scores.csv, and review.html beside it."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from tutelage.data.catalogue import short_names
from tutelage.data.classes import label_text
from tutelage.data.corrections import Corrections
from tutelage.data.groups import first_of_each
from tutelage.data.splits import Splits
from tutelage.images.decode import load_image
from tutelage.images.thumbnails import picture, thumbnail
from tutelage.pages.commands import command_for
from tutelage.pages.review_data import Hints, Row, make_review
from tutelage.pages.review_page import MOST_QUESTIONS, write_review_page
from tutelage.runs.folder import Run
from tutelage.runs.scores import write_scores
from tutelage.samples.sample_set import SampleSet
from tutelage.teacher.coverage import worth_labelling
from tutelage.teacher.lessons import Lessons

MOST_ALIKE = 4
PICTURE_SIDE, THUMBNAIL_SIDE = 400, 80


def write_review(
    file: Path,
    samples: SampleSet,
    corrections: Corrections,
    splits: Splits,
    lessons: Lessons | None,
    difficulty: np.ndarray,
) -> None:
    """The scores file and, if there was a teacher, the page beside it."""
    write_scores(
        file,
        samples.entries,
        samples.contents,
        samples.classes,
        splits,
        difficulty,
        lessons,
        corrections,
    )
    if not lessons:
        return
    row_of = {content.hex(): row for row, content in enumerate(samples.contents)}

    def draw(content: str, is_large: bool) -> str:
        row = row_of[content]
        if samples.is_text:
            return ""
        if not is_large:
            return thumbnail(samples.views[min(samples.views)][np.array([row])][0], THUMBNAIL_SIDE)
        whole = load_image(samples.entries[row].file, PICTURE_SIDE, samples.decoding)
        return picture(whole, PICTURE_SIDE)

    run, hints = Run(file.parent), _hints(samples, splits, lessons)
    review = make_review(_rows(samples, splits, lessons), hints, corrections)
    is_a_runs = file == run.scores and run.config.exists()
    write_review_page(
        run.review, review, hints, draw, command_for("review", run.path if is_a_runs else file)
    )


def _rows(samples: SampleSet, splits: Splits, lessons: Lessons) -> list[Row]:
    short, suggested = short_names(samples.listed), lessons.suggested.numpy()
    columns = (it.tolist() for it in (lessons.suspicion, lessons.suspect, lessons.difficulty))
    return [
        Row(
            samples.contents[row].hex(),
            short[entry.path],
            str(splits.names[row]),
            entry.label,
            ""
            if lessons.near_chance and not entry.label
            else label_text(suggested[row], samples.classes),
            doubt,
            is_suspect,
            difficulty,
            entry.text,
        )
        for row, (entry, doubt, is_suspect, difficulty) in enumerate(
            zip(samples.entries, *columns, strict=True)
        )
    ]


def _hints(samples: SampleSet, splits: Splits, lessons: Lessons) -> Hints:
    train, is_known = splits.train, samples.labels[splits.train] >= 0
    typical = worth_labelling(
        lessons.features, train[~is_known], train[is_known], MOST_QUESTIONS["Unlabelled"]
    )
    kinds = np.unique(samples.targets, axis=0, return_inverse=True)[1].reshape(-1)
    kinds[samples.labels < 0] = -1
    return {
        "multi_label": samples.tags is not None,
        "measured": splits.held_out_name,
        "worth_labelling": [samples.contents[row].hex() for row in typical],
        "alike": {
            samples.contents[row].hex(): [samples.contents[it].hex() for it in others]
            for row, others in _unlike_their_groups(kinds, splits.groups, lessons)
        },
        "decoding": asdict(samples.decoding),
    }


def _unlike_their_groups(
    labels: np.ndarray, groups: np.ndarray, lessons: Lessons
) -> list[tuple[int, np.ndarray]]:
    """The most doubted row of each group whose labels differ, and some that have other labels."""
    doubted = lessons.suspicion.argsort(descending=True, stable=True).numpy()
    doubted = doubted[labels[doubted] >= 0]
    owners = np.unique(np.stack([groups[doubted], labels[doubted]]), axis=1)[0]
    mixed = doubted[np.bincount(owners)[groups[doubted]] > 1]
    return [
        (row, mixed[(groups[mixed] == groups[row]) & (labels[mixed] != labels[row])][:MOST_ALIKE])
        for row in first_of_each(mixed, groups)[: 10 * MOST_QUESTIONS["Look-alikes"]]
    ]
