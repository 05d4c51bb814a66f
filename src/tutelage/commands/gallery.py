"""Picks the images that the report shows, and keeps their thumbnails in the run folder."""

import base64
import io
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tutelage.commands.preparation import Study
from tutelage.commands.student_training import Course

THUMBNAIL_SIDE = 96
MOST_SUSPECTS = 120
MOST_PER_END = 6
MOST_EXAMPLES = 2000
"""Over all classes, which keeps the page under 10 MB. Past 1,000 classes, the first are shown."""


def make_gallery(study: Study, course: Course) -> dict[str, Any]:
    data, lessons = study.data, study.lessons
    paths = [entry.path for entry in data.entries]
    # The first and last paths in sorted order share only the folders that all share.
    ends = (Path(path).parent.parts for path in (min(paths), max(paths)))
    common = [a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(*ends, strict=False))]
    shared = len(str(Path(*common, "_"))) - 1
    per_end = max(1, min(MOST_PER_END, MOST_EXAMPLES // (2 * len(data.classes))))
    side = THUMBNAIL_SIDE if len(data.classes) <= 100 else THUMBNAIL_SIDE // 2

    def card(row: int, side: int = side) -> dict[str, Any]:
        picture = Image.fromarray(course.pixels[np.array([row])][0])
        picture.thumbnail((side, side))
        encoded = io.BytesIO()
        picture.save(encoded, "WEBP", quality=85 if picture.width <= 32 else 70)
        return {"name": paths[row][shared:], "webp": base64.b64encode(encoded.getvalue()).decode()}

    difficulty = study.difficulty(course.settings.scorer)
    scored = data.train[(data.labels[data.train] >= 0) & ~np.isnan(difficulty[data.train])]
    ranked = scored[np.lexsort((difficulty[scored], data.labels[scored]))]
    by_class = np.split(ranked, np.flatnonzero(np.diff(data.labels[ranked])) + 1)
    examples = [
        {
            "class": int(data.labels[rows[0]]),
            "easiest": [card(row) for row in rows[: min(per_end, (len(rows) + 1) // 2)]],
            "hardest": [card(row) for row in rows[::-1][: min(per_end, len(rows) // 2)]],
        }
        for rows in by_class[: MOST_EXAMPLES // 2]
        if len(rows)
    ]
    suspects = []
    if lessons:
        worst = lessons.suspicion.argsort(descending=True)[:MOST_SUSPECTS]
        suspects = [
            card(row, THUMBNAIL_SIDE)
            | {
                "given": int(data.labels[row]),
                "suggested": int(lessons.suggested[row]),
                "suspicion": float(lessons.suspicion[row]),
            }
            for row in worst[lessons.suspect[worst]].tolist()
        ]
    return {"folder": paths[0][:shared], "examples": examples, "suspects": suspects}
