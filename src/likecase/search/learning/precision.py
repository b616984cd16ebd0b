"""Measure the precision of a ranking. `hits` says which of its ranks are relevant."""

import numpy as np

from likecase.arrays import Booleans, Floats


def precision_by_rank(hits: Booleans, ranks: int) -> Floats:
    """Return precision at 1 to `ranks`. A rank that was not filled is a miss."""
    padded = np.pad(hits[:ranks], (0, max(ranks - len(hits), 0)))
    return np.asarray(padded.cumsum() / np.arange(1, ranks + 1))


def average_precision(hits: Booleans, relevant: int) -> float:
    """Return the mean precision at each of the `relevant` items; one never found scores 0."""
    return float(precision_by_rank(hits, len(hits))[hits].sum() / relevant)


def mean_average_precision(distances: Floats, relevant: Booleans) -> float:
    """Return mAP over the queries, which are rows, that have any relevant item."""
    precisions = []
    for row, wanted in zip(distances.astype(np.float32), relevant, strict=True):
        if wanted.any():  # Sorting values is several times as quick as sorting their places.
            own, others = np.sort(row[wanted]), np.sort(row[~wanted])
            found = np.arange(1, len(own) + 1)
            precisions.append(np.mean(found / (found + others.searchsorted(own, "right"))))
    return float(np.mean(precisions))
