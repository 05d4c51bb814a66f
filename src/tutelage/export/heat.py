"""What drove an answer: how far it falls when each part of the image or text is hidden.

This is occlusion (Zeiler and Fergus 2014). It needs only the file's answers, so it serves any
network in any runtime.
"""

import re
from itertools import product, zip_longest

import numpy as np

from tutelage._runtime.batching import chunks
from tutelage.export.model_file import ModelFile

CELLS, WINDOW = 7, 2
"""Each side's cells, and how many of them one window hides."""
PIECE = re.compile(r"\s*(?:[\u3040-\u9fff]|[^\s\u3040-\u9fff]+)")


def heat_of(model: ModelFile, square: np.ndarray, number: int | None = None) -> np.ndarray:
    """(CELLS, CELLS) from 0 to 1, for the class of some `number`, or else the likeliest."""
    edges = np.linspace(0, model.side, CELLS + 1).round().astype(int)
    corners = list(product(range(CELLS - WINDOW + 1), repeat=2))
    copies = np.repeat(square[None], 1 + len(corners), 0)
    usual = np.median(square, (0, 1))
    for copy, (top, left) in zip(copies[1:], corners, strict=True):
        copy[edges[top] : edges[top + WINDOW], edges[left] : edges[left + WINDOW]] = usual
    logits = np.concatenate([model.outputs(it).logits for it in chunks(copies, model.batch_size)])
    # Odds still move where a probability is stuck near 1.
    odds = model.task.log_odds(logits, int(logits[0].argmax()) if number is None else number)
    falls, counts = np.zeros((2, CELLS, CELLS))
    for fall, (top, left) in zip(odds[0] - odds[1:], corners, strict=True):
        cells = np.s_[top : top + WINDOW, left : left + WINDOW]
        falls[cells] += fall
        counts[cells] += 1
    heat = (falls / counts).clip(0)
    return heat / max(heat.max(), 1e-9)


def word_heat(model: ModelFile, text: str, number: int | None = None) -> list[tuple[str, float]]:
    """The pieces of a text, each with a heat up to 1: how far the answer falls without it."""
    pieces = PIECE.findall(text)
    tried = range(min(len(pieces), model.side))
    copies = np.array([text, *("".join(pieces[:at] + pieces[at + 1 :]) for at in tried)], object)
    logits = np.concatenate([model.outputs(it).logits for it in chunks(copies, model.batch_size)])
    odds = model.task.log_odds(logits, int(logits[0].argmax()) if number is None else number)
    falls = (odds[0] - odds[1:]).clip(0)
    heat = (falls / max(falls.max(initial=0), 1e-9)).astype(float).round(2).tolist()
    marked = []
    for piece, own in zip_longest(pieces, heat, fillvalue=0.0):
        word = str(piece).lstrip()
        marked += [(str(piece).removesuffix(word), 0.0), (word, float(own))]
    return marked
