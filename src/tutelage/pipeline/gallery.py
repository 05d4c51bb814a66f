"""Picks the images that the report shows, and keeps their thumbnails in the run folder."""

import base64
import io

import numpy as np
from PIL import Image

from tutelage.data.catalogue import short_names
from tutelage.data.image_files import UnreadableImage
from tutelage.data.splits import Splits
from tutelage.export.heat import heat_of, word_heat
from tutelage.export.model_file import ModelFile
from tutelage.images.decode import load_image
from tutelage.images.heat_picture import heat_layer
from tutelage.images.thumbnails import picture, thumbnail
from tutelage.pipeline.judge import Judged
from tutelage.runs.summary import Card, Examples, Gallery, MistakeCard, SuspectCard
from tutelage.samples.sample_set import SampleSet
from tutelage.tasks.decision import are_right
from tutelage.teacher.lessons import Lessons

THUMBNAIL_SIDE, PICTURE_SIDE, LAYER_SIDE = 96, 640, 96
MOST_HEAT_MAPS = 12
"""Each costs as much as 37 predictions."""
MOST_SUSPECTS = 48
MOST_MISTAKES = 24
MOST_PER_END = 6
MOST_EXAMPLES = 2000
"""Over all classes, which keeps the page under 10 MB. Past 1,000 classes, the first are shown."""
MOST_FILES = 200
MOST_CHARACTERS = 1000


def _small_shape(card: Card) -> tuple[int, int]:
    """That of its picture, so that a layer which is fitted into the same box lies over it."""
    size = Image.open(io.BytesIO(base64.b64decode(card["webp"]))).size
    width, height = (max(round(LAYER_SIDE * it / max(size)), 1) for it in size)
    return width, height


def _numbers(label: np.ndarray) -> int | list[int]:
    return np.flatnonzero(label).tolist() if label.ndim else int(label)


def make_gallery(
    samples: SampleSet,
    model: ModelFile,
    splits: Splits,
    lessons: Lessons | None,
    difficulty: np.ndarray,
    found: Judged,
) -> Gallery:
    labels, short, pixels = splits.labels, short_names(samples.listed), samples.views[model.side]
    names = [short[entry.path] for entry in samples.entries]
    per_end = max(
        1, min(2 if samples.is_text else MOST_PER_END, MOST_EXAMPLES // (2 * len(samples.classes)))
    )
    usual_side = THUMBNAIL_SIDE if len(samples.classes) <= 100 else THUMBNAIL_SIDE // 2

    def card(row: int) -> Card:
        if (text := samples.entries[row].text) is not None:
            return {"name": names[row], "words": [(text[:MOST_CHARACTERS], 0.0)]}
        return {"name": names[row], "webp": thumbnail(pixels[np.array([row])][0], usual_side)}

    def whole(row: int, side: int) -> Card:
        """In its true shape, unless its file went away while the student trained."""
        if samples.is_text:
            return card(row)
        try:
            image = load_image(samples.entries[row].file, side, samples.decoding)
        except UnreadableImage:
            return card(row)
        return {"name": names[row], "webp": picture(image, side)}

    has_a_class = (labels >= 0) & (labels < len(samples.classes))
    scored = splits.train[(has_a_class & ~np.isnan(difficulty))[splits.train]]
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
                **whole(row, 2 * THUMBNAIL_SIDE),
                "given": _numbers(splits.targets[row]),
                "suggested": _numbers(lessons.suggested[row].numpy()),
                "suspicion": float(lessons.suspicion[row]),
            }
            for row in worst[lessons.suspect[worst]].tolist()
        ]
    truth, confidence, worst_tags = found.labels, found.confidence, None
    if model.is_multi_label:
        gaps = np.abs(model.task.chances(found.logits) - truth) * (found.answers != truth)
        confidence, worst_tags = gaps.max(1), gaps.argmax(1)
    is_suspect = lessons.suspect.numpy()[splits.held_out] if lessons else np.zeros(len(truth), bool)

    def answered(marks: np.ndarray, scores: np.ndarray, heated: int = 0) -> list[MistakeCard]:
        """Those whose label is itself in doubt come last."""
        cards: list[MistakeCard] = []
        places = np.flatnonzero(marks)
        for at in places[np.lexsort((-scores[places], is_suspect[places]))][:MOST_MISTAKES]:
            row = splits.held_out[at]
            one: MistakeCard = {
                **whole(row, PICTURE_SIDE),
                "label": _numbers(truth[at]),
                "answer": _numbers(found.answers[at]),
                "confidence": float(confidence[at]),
            }
            if worst_tags is not None:
                one["tag"] = int(worst_tags[at])
            elif truth[at] != found.truth.given[at]:
                one["given"] = int(found.truth.given[at])
            if lessons and is_suspect[at]:
                one["suggested"] = _numbers(lessons.suggested[row].numpy())
            if heated and (text := samples.entries[row].text) is not None:
                one["words"] = word_heat(model, text[:MOST_CHARACTERS], one.get("tag"))
            elif len(cards) < heated:
                heat = heat_of(model, pixels[np.array([row])][0], one.get("tag"))
                one["heat"] = picture(heat_layer(heat, _small_shape(one)), LAYER_SIDE)
            cards.append(one)
        return cards

    def pairs(others: np.ndarray) -> list[tuple[str, str]]:
        return [(names[at], names[others[at]]) for at in np.flatnonzero(others >= 0)[:MOST_FILES]]

    return {
        "examples": examples,
        "suspects": suspects,
        "mistakes": answered(~are_right(found.answers, truth), confidence, MOST_HEAT_MAPS),
        "refused": answered(found.unfamiliarity > limit, found.unfamiliarity)
        if (limit := model.unfamiliar_above)
        else [],
        "skipped": [(short[path], why) for path, why in samples.skipped.items()][:MOST_FILES],
        "duplicates": pairs(splits.twins),
        "copies": pairs(splits.seen_as),
        "conflicts": [(names[row], ", ".join(own)) for row, own in samples.conflicts.items()][
            :MOST_FILES
        ],
    }
