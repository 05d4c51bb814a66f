"""Picks the images that the report shows, and keeps their thumbnails in the run folder."""

import numpy as np

from tutelage.data.catalogue import short_names
from tutelage.data.splits import Splits
from tutelage.export.model_file import ModelFile
from tutelage.images.image_set import ImageSet
from tutelage.images.thumbnails import thumbnail
from tutelage.pipeline.judge import Judged
from tutelage.runs.summary import Card, Examples, Gallery, MistakeCard, SuspectCard
from tutelage.teacher.lessons import Lessons

THUMBNAIL_SIDE = 96
MOST_SUSPECTS = 120
MOST_MISTAKES = 24
MOST_PER_END = 6
MOST_EXAMPLES = 2000
"""Over all classes, which keeps the page under 10 MB. Past 1,000 classes, the first are shown."""
MOST_FILES = 200


def make_gallery(
    images: ImageSet,
    model: ModelFile,
    splits: Splits,
    lessons: Lessons | None,
    difficulty: np.ndarray,
    found: Judged,
) -> Gallery:
    labels, short, pixels = splits.labels, short_names(images.listed), images.views[model.side]
    names = [short[entry.path] for entry in images.entries]
    per_end = max(1, min(MOST_PER_END, MOST_EXAMPLES // (2 * len(images.classes))))
    usual_side = THUMBNAIL_SIDE if len(images.classes) <= 100 else THUMBNAIL_SIDE // 2

    def card(row: int, side: int = usual_side) -> Card:
        return {"name": names[row], "webp": thumbnail(pixels[np.array([row])][0], side)}

    scored = splits.train[(labels[splits.train] >= 0) & ~np.isnan(difficulty[splits.train])]
    ranked = scored[np.lexsort((difficulty[scored], labels[scored]))]
    by_class = np.split(ranked, np.flatnonzero(np.diff(labels[ranked])) + 1)
    examples: list[Examples] = [
        {
            "class": int(labels[rows[0]]),
            "easiest": [card(row) for row in rows[: min(per_end, (len(rows) + 1) // 2)]],
            "hardest": [card(row) for row in rows[::-1][: min(per_end, len(rows) // 2)]],
        }
        for rows in by_class[: MOST_EXAMPLES // 2]
        if len(rows)
    ]
    suspects: list[SuspectCard] = []
    if lessons:
        worst = lessons.suspicion.argsort(descending=True)[:MOST_SUSPECTS]
        suspects = [
            {
                **card(row, THUMBNAIL_SIDE),
                "given": int(labels[row]),
                "suggested": int(lessons.suggested[row]),
                "suspicion": float(lessons.suspicion[row]),
            }
            for row in worst[lessons.suspect[worst]].tolist()
        ]
    truth = found.labels

    def answered(marks: np.ndarray, scores: np.ndarray) -> list[MistakeCard]:
        cards, places = [], np.flatnonzero(marks)
        for at in places[np.argsort(-scores[places])][:MOST_MISTAKES]:
            one: MistakeCard = {
                **card(splits.held_out[at], THUMBNAIL_SIDE),
                "label": int(truth[at]),
                "answer": int(found.answers[at]),
                "confidence": float(found.confidence[at]),
            }
            if truth[at] != found.truth.given[at]:
                one["given"] = int(found.truth.given[at])
            cards.append(one)
        return cards

    def pairs(others: np.ndarray) -> list[tuple[str, str]]:
        return [(names[at], names[others[at]]) for at in np.flatnonzero(others >= 0)[:MOST_FILES]]

    return {
        "examples": examples,
        "suspects": suspects,
        "mistakes": answered(found.answers != truth, found.confidence),
        "refused": answered(found.unfamiliarity > model.unfamiliar_above, found.unfamiliarity),
        "skipped": [(short[path], why) for path, why in images.skipped.items()][:MOST_FILES],
        "duplicates": pairs(splits.twins),
        "copies": pairs(splits.seen_as),
        "conflicts": [(names[row], ", ".join(own)) for row, own in images.conflicts.items()][
            :MOST_FILES
        ],
    }
