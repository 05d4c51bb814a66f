"""Spreads labels along chains of neighbours (Zhou et al. 2004), as far as held-out ones gain."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import embedding_bag, one_hot

from tutelage.teacher.neighbours import Neighbours


def with_propagation(
    logits: Tensor,
    neighbours: Neighbours,
    labels: Tensor,
    labelled: Tensor,
    folds: Tensor,
    pulls: Sequence[float] = (0.0, 0.5, 0.8),
    rounds: int = 6,
    sharpness: float = 10,
) -> Tensor:
    """Better logits for all but the `labelled` rows. A pull is the neighbours' share of a round."""
    chances, closeness = logits.softmax(1), (sharpness * neighbours.similarity.float()).softmax(1)

    def spread(known: Tensor, pull: float) -> Tensor:
        certain = one_hot(labels[known], logits.shape[1]).float()
        found = chances.index_copy(0, known, certain)
        for _ in range(rounds):
            around = embedding_bag(neighbours.rows, found, mode="sum", per_sample_weights=closeness)
            found = chances.lerp(around, pull).index_copy_(0, known, certain)
        return found

    def held_out_hits(pull: float) -> int:
        each = (folds[labelled] == fold for fold in folds[folds >= 0].unique())
        return sum(
            int(
                (
                    spread(labelled[~own], pull)[labelled[own]].argmax(1) == labels[labelled[own]]
                ).sum()
            )
            for own in each
        )

    if not (pull := max(pulls, key=held_out_hits)):
        return logits
    # Averaging flattens the chances, which the square roughly undoes.
    return (2 * (spread(labelled, pull) + 1e-9).log()).index_copy_(0, labelled, logits[labelled])
