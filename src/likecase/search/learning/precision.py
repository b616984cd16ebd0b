"""How good one ranking is. `hits` says which of its ranks are relevant."""

import numpy as np

from likecase.arrays import Booleans, Floats


def precision_by_rank(hits: Booleans, ranks: int) -> Floats:
    """Return precision at 1 to `ranks`. A rank that was not filled is a miss."""
    padded = np.pad(hits[:ranks], (0, max(ranks - len(hits), 0)))
    return np.asarray(padded.cumsum() / np.arange(1, ranks + 1))


def average_precision(hits: Booleans, relevant: int) -> float:
    """Return the mean precision at each of the `relevant` items; one never found scores 0."""
    return float(precision_by_rank(hits, len(hits))[hits].sum() / relevant)
