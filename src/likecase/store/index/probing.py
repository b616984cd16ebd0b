"""Choose the lists in which to look for a query's neighbours.

A fixed number would be too many for a query in the middle of a cluster, and far too few when a
filter rules its own cluster out. So take the nearest lists that together hold enough allowed
vectors, and all others whose centroids are within a margin of the last of those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers

TUNED_COUNT = 10
"""The number of neighbours whose recall is tuned."""
SHARES = 1, 0.1, 0.01
"""Of the collection, that filters keep. The fewer pass, the further away their best lie."""


class Effort(NamedTuple):
    """What it takes to find the neighbours of one band of queries."""

    up_to: float
    """The largest reference distance in the band."""
    margin: float
    """How far beyond the reference distance lists are still probed."""
    depth: int | None
    """How many of RaBitQ's best hold the true ten; None if too many."""
    gap: float
    """Hardly any query in the band has its tenth neighbour further beyond the reference."""


def effort_for(
    efforts: Sequence[Sequence[Effort]], share: float, count: int, reference: float
) -> Effort:
    """Choose the effort for a query, by its filter's share and its reference distance.

    Ten times the neighbours lie as far away as do those under a filter of one in ten.
    """
    share *= TUNED_COUNT / max(count, TUNED_COUNT)
    bands = next((e for e, s in zip(efforts, SHARES, strict=True) if share > s / 2), efforts[-1])
    return next((band for band in bands if reference <= band.up_to), bands[-1])


def utmost(efforts: Sequence[Sequence[Effort]]) -> Effort:
    """Return an effort that is as great as any, for a query that is like none of the sample."""
    every = [effort for bands in efforts for effort in bands]
    depths = [effort.depth for effort in every]
    depth = None if None in depths else max(filter(None, depths))
    return Effort(np.inf, max(effort.margin for effort in every), depth, np.inf)


def chords(similarities: Floats) -> Floats:
    """Return Euclidean distances between unit vectors, given their cosines."""
    return np.sqrt(np.maximum(2 - 2 * similarities, 0))


def reference_distance(distances: Floats, allowed: Integers, count: int) -> float:
    """Return how far out the lists must reach to hold `count` of the `allowed` in each."""
    count = max(count, TUNED_COUNT)
    if allowed[nearest := distances.argmin()] >= count:
        return float(distances[nearest])
    order = distances.argsort()
    enough = allowed[order].cumsum().searchsorted(count)
    return float(distances[order[enough]]) if enough < len(order) else np.inf
