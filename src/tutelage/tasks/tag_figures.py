"""Average precision and F1. Each array has a row for each sample and a column for each tag."""

import numpy as np

DRAWS = 400


def average_precisions(scores: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """For each tag, and NaN for one that no sample has. Equal scores count as one threshold."""
    found = np.full(tags.shape[1], np.nan)
    for at in np.flatnonzero(tags.any(0)):
        every, own = np.sort(scores[:, at]), np.sort(scores[tags[:, at] > 0, at])
        right, answered = (len(it) - it.searchsorted(own) for it in (own, every))
        found[at] = (right / answered).mean()
    return found


def mean_of_tags(figures: np.ndarray) -> float:
    """Over the tags that some sample has."""
    return 0.0 if np.isnan(figures).all() else float(np.nanmean(figures))


def judged_precision(scores: np.ndarray, tags: np.ndarray, fewest: int = 5) -> float:
    """The mean average precision of a head, which cannot be tested on a tag of under `fewest`."""
    sizes = tags.sum(0)
    return mean_of_tags(average_precisions(scores, tags)[sizes >= min(fewest, sizes.max())])


def f1_scores(answers: np.ndarray, tags: np.ndarray, missing: float = 0) -> np.ndarray:
    """For each tag. If a share of the true tags is `missing` at random, it estimates their F1."""
    hits, sizes = (answers & (tags > 0)).sum(0), tags.sum(0)
    scores = 2 * hits / np.maximum((1 - missing) * answers.sum(0) + sizes, 1)
    return np.where(sizes > 0, scores.clip(max=1), np.nan)


def macro_f1_draws(answers: np.ndarray, tags: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """By Rubin's Bayesian bootstrap over the groups. Two models get the same draws."""
    rng, present = np.random.default_rng(0), tags.any(0)
    answers, tags = answers[:, present], tags[:, present] > 0
    _, group_of = np.unique(groups, return_inverse=True)
    weights = rng.standard_exponential((DRAWS, group_of.max() + 1), np.float32)[:, group_of]
    hits, errors = (weights @ it.astype(np.float32) for it in (answers & tags, answers != tags))
    # One unseen mistake is allowed for, or a few right answers would prove certainty.
    errors += rng.gamma(1 / max(present.sum(), 1), size=errors.shape)
    return (2 * hits / (2 * hits + errors)).sum(1) / max(present.sum(), 1)


def interval_around(best: float, draws: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(draws, (0.025, 0.975)).tolist()
    return min(low, best), max(high, best)


def best_thresholds(chances: np.ndarray, tags: np.ndarray, doubt: float = 5) -> list[float]:
    """For calibrated `chances`, half of the best F1 is the best threshold (Lipton et al. 2014).

    That is far steadier than the best cut among a few samples. `tags` may be chances too. Each
    tag's F1 is drawn towards the others', as if it had `doubt` more samples.
    """
    sizes = tags.sum(0)
    cuts = (chances >= cut for cut in np.linspace(0.05, 0.6, 12))
    best = np.max([2 * (tags * it).sum(0) / (it.sum(0) + sizes + 1e-9) for it in cuts], 0)
    usual = (sizes @ best + 1) / (sizes.sum() + 1)
    halves = (sizes * best + doubt * usual) / (sizes + doubt) / 2
    return halves.clip(0.05).astype(float).round(3).tolist()
