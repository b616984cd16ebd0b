"""K-means on the images' mean values, and the two-step search over it (El Houby).

In one dimension a cluster is a run of the sorted means, so a round of Algorithm 1 costs
O(K log n) instead of O(K n).
"""

from collections.abc import Iterator
from math import sqrt

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.errors import QueryError

_MOST_BY_DEFAULT = 128


def fit_centroids(means: Floats, *, clusters: int | None = None, seed: int = 0) -> Floats:
    """Return the centroids of Algorithm 1, ascending. No cluster is empty.

    By default K is sqrt(2 n), up to 128, which gives the paper's 22 for its 233 images. It is
    never more than the number of distinct means.
    """
    if clusters is None:
        clusters = min(round(sqrt(2 * len(means))), _MOST_BY_DEFAULT)
    elif clusters < 1:
        raise QueryError(f"clusters must be at least 1, but is {clusters}")
    values, repeats = np.unique(np.asarray(means, np.float64), return_counts=True)
    if clusters >= len(values):
        return values
    counts, sums = np.append(0, repeats.cumsum()), np.append(0, (values * repeats).cumsum())

    centroids = np.sort(np.random.default_rng(seed).choice(values, clusters, replace=False))
    # Any repeat ends the loop, so that rounding cannot keep two states alternating.
    seen = set()
    while hash((cuts := _cuts(values, centroids)).tobytes()) not in seen:
        seen.add(hash(cuts.tobytes()))
        cuts = _without_empty_clusters(values, cuts)
        centroids = np.diff(sums[cuts]) / np.diff(counts[cuts])  # Equation 2.
        centroids = centroids.clip(values[cuts[:-1]], values[cuts[1:] - 1])
    return np.asarray(centroids)


class Clusters:
    """Means, each in the cluster of its nearest centroid (equation 3).

    The centroids may have been fitted to fewer means: newer ones join the nearest cluster.
    """

    def __init__(self, means: Floats, centroids: Floats) -> None:
        self.centroids = centroids
        self._order = np.argsort(means)
        self._means = means[self._order]
        self._cuts = _cuts(self._means, centroids)

    def nearest(self, mean: float) -> int:
        """Return the cluster with the nearest centroid (equations 5 and 6)."""
        return int(np.searchsorted(_borders(self.centroids), mean))

    def compare(self, mean: float, cluster: int) -> tuple[Integers, Floats]:
        """Return a cluster's members, as indices into the means, and their distances (7)."""
        run = slice(self._cuts[cluster], self._cuts[cluster + 1])
        return self._order[run], np.abs(self._means[run] - mean)

    def visit(self, mean: float) -> Iterator[tuple[float, int]]:
        """Yield the least distance that a cluster could hold, and the cluster, nearest first."""
        first = self.nearest(mean)
        yield 0.0, first
        bounds = np.abs(_borders(self.centroids) - mean)
        for border in np.argsort(bounds, kind="stable").tolist():
            yield float(bounds[border]), border + (border >= first)


def _borders(centroids: Floats) -> Floats:
    return (centroids[:-1] + centroids[1:]) / 2


def _cuts(ordered: Floats, centroids: Floats) -> Integers:
    """Return where each cluster's run starts, then where the last one ends. Shape: (K + 1,)."""
    inner = np.searchsorted(ordered, _borders(centroids), side="right")
    return np.concatenate([[0], inner, [len(ordered)]])


def _without_empty_clusters(values: Floats, cuts: Integers) -> Integers:
    """Replace each empty cluster by half of the widest one."""
    for _ in range(np.count_nonzero(cuts[1:] == cuts[:-1])):
        cuts = np.delete(cuts, np.argmin(np.diff(cuts)))
        filled = np.unique(cuts)
        widest = np.argmax(values[filled[1:] - 1] - values[filled[:-1]])
        cuts = np.sort(np.append(cuts, filled[widest : widest + 2].sum() // 2))
    return cuts
