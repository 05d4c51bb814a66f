"""How a shipped model copes with real frames."""

from collections.abc import Sequence

import numpy as np

from tutelage._runtime.batching import chunks, side_by_side
from tutelage._runtime.progress import progress
from tutelage.data.image_files import UnreadableImage
from tutelage.export.model_file import ModelFile
from tutelage.images.camera import FLAWS, resized_as_runtimes_do, with_flaw
from tutelage.images.decode import load_image
from tutelage.images.square import DECODE_AT_LEAST
from tutelage.runs.statistics import paired_interval
from tutelage.runs.summary import USUAL_FRAMES, Frames
from tutelage.samples.sample_set import SampleSet
from tutelage.tasks.decision import are_right

KINDS = (*FLAWS, "resizing")


def frame_figures(
    model: ModelFile,
    images: SampleSet,
    rows: np.ndarray,
    labels: np.ndarray,
    answers: np.ndarray,
    most: int = USUAL_FRAMES,
) -> Frames:
    """On up to `most` of the `rows`, which have these `labels` and got these `answers`."""
    by_content = sorted(range(len(rows)), key=lambda at: images.digests[rows[at]])[:most]
    pixels, found = images.views[model.side], []

    def variants(row: int) -> list[np.ndarray]:
        square = pixels[np.array([row])][0]
        rng = np.random.default_rng(list(images.digests[row]))
        flawed = [with_flaw(square, name, rng) for name in FLAWS]
        try:
            picture = load_image(images.entries[row].file, DECODE_AT_LEAST, model.decoding)
        except UnreadableImage:  # It was moved while the student trained.
            return [*flawed, square]
        return [*flawed, resized_as_runtimes_do(picture, model.side)]

    def answer(some: Sequence[int]) -> np.ndarray:
        frames = np.stack([frame for row in some for frame in variants(row)])
        outputs = map(model.outputs, chunks(frames, model.batch_size))
        return np.concatenate([model.answers_to(it).classes for it in outputs])

    with progress("Trying poor frames", len(by_content)) as advance:
        for some in side_by_side(answer, chunks(rows[by_content], model.batch_size)):
            found.append(some)
            advance(len(some) // len(KINDS))
    truth = labels[by_content]
    clean = are_right(answers[by_content], truth)
    flawed = are_right(np.concatenate(found), truth.repeat(len(KINDS), 0)).reshape(len(truth), -1).T
    return {
        "count": len(truth),
        "clean": float(clean.mean()),
        "flaws": {
            name: {"right": float(right.mean()), "change_interval": paired_interval(right, clean)}
            for name, right in zip(KINDS, flawed, strict=True)
        },
    }
