"""Texts that differ only in case, punctuation, numbers or a few of many words."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+")
MOST_CHARACTERS = 4000
BANDS, HASHES = 8, 4
"""Of MinHash (Broder 1997). Texts that are just alike enough meet with a chance of 98%."""
LEAST_SHARED = 0.8
"""Of their words and pairs of words. A short text that gains a "not" shares less."""


def near_copy_pairs(texts: Iterable[str]) -> np.ndarray:
    """(pairs, 2) rows, enough to join each group."""
    numbers: dict[str, int] = {}
    sets = []
    for text in texts:
        words = WORD.findall(re.sub(r"\d+", "0", text[:MOST_CHARACTERS].casefold())) or [text]
        own = [numbers.setdefault(word, len(numbers) + 1) for word in words]
        sets.append(np.array([*{*own, *(a << 32 | b for a, b in pairwise(own))}], np.uint64))
    items, starts = np.concatenate(sets), np.cumsum([0, *map(len, sets[:-1])])
    odd = np.random.default_rng(0).integers(2**64, size=(BANDS, HASHES, 2), dtype=np.uint64) | 1
    candidates = set[tuple[int, int]]()
    for band in odd:
        keys = np.sum([np.minimum.reduceat(_mixed(items, *pair), starts) for pair in band], 0)
        order = np.argsort(keys, kind="stable")
        alike = np.flatnonzero(np.diff(keys[order]) == 0)
        candidates.update(zip(order[alike].tolist(), order[alike + 1].tolist(), strict=True))

    def are_alike(first: int, second: int) -> bool:
        ours, theirs = set(sets[first].tolist()), set(sets[second].tolist())
        return len(ours & theirs) >= LEAST_SHARED * len(ours | theirs)

    return np.array([it for it in sorted(candidates) if are_alike(*it)], np.int64).reshape(-1, 2)


def _mixed(items: np.ndarray, first: np.uint64, second: np.uint64) -> np.ndarray:
    spread = items * first
    return (spread ^ (spread >> np.uint64(31))) * second
