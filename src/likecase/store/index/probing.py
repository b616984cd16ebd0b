"""Choose the lists in which to look for a query's neighbours.

A fixed number would be too many for a query in the middle of a cluster, and far too few when a
filter rules its own cluster out. So take the nearest lists that together hold enough allowed
vectors, and all others whose centroids are within a margin of the last of those.
"""

import numpy as np

from likecase.arrays import Floats, Integers

TUNED_COUNT = 10
"""The number of neighbours whose recall is tuned."""


def centroid_distances(similarities: Floats) -> Floats:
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


def reach(reference: float, references: list[float], margins: list[float]) -> float:
    return reference + float(np.interp(reference, references, margins))
