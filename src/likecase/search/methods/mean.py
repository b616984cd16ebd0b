"""The `mean` method: El Houby's Algorithm 2, over each image's mean modality value."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.features.mean import Clusters, fit_centroids
from likecase.search.ranking import Candidate, Ranking, Search
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.store.vectors import closest


class MeanRanker:
    """Visits the clusters from the nearest outward, until none can hold a better hit."""

    name = "mean"
    demotes = False

    def __init__(self, search: Search) -> None:
        self._search, self._mean = search, search.probe.mean
        self._ids, self._clusters = _clustered(search.catalog, search.options.clusters)

    def rank(self, count: int) -> Ranking:
        search, options = self._search, self._search.options
        exact = search.probe.copy_ids
        ids: Integers = np.zeros(0, np.int64)
        distances: Floats = np.zeros(0)
        for bound, cluster in self._clusters.visit(self._mean):
            if bound > options.limit or (len(ids) == count and bound > distances[-1]):
                break
            rows, apart = self._clusters.compare(self._mean, cluster)
            members = self._ids[rows]
            # Equal means are not identity (equation 9), so the same pixels go before all else.
            apart[np.isin(members, exact)] = -1
            allowed = search.selection.allows(members)
            ids, distances = np.append(ids, members[allowed]), np.append(distances, apart[allowed])
            if len(ids) >= count:
                ids, distances = closest(ids, distances, count)
            if options.single_cluster:
                break
        ids, distances = closest(ids, distances, count)
        return Ranking(ids, np.maximum(distances, 0))

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        return [{"details": self._details(image.mean or 0.0)} for image, _ in found]

    def _details(self, mean: float) -> dict[str, Any]:
        cluster = self._clusters.nearest(mean)
        return {"mean": mean, "cluster": cluster, "summary": f"mean {mean:.6g}, cluster {cluster}"}


ranker = MeanRanker


def _clustered(catalog: Catalog, count: int | None) -> tuple[Integers, Clusters]:
    """Return the images' ids, and the clusters of their means.

    New images join the nearest cluster, until the archive has doubled or lost any.
    """

    ids, means = catalog.cached("means", catalog.images.means)
    centroids = catalog.cached(
        ("centroids", count, len(ids).bit_length()),
        lambda: fit_centroids(means, clusters=count),
        until="image_removals",
    )
    return ids, catalog.cached(("clusters", count), lambda: Clusters(means, centroids))
