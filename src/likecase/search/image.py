"""The `image` method: cosine distance between whole-image vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likecase.search.ranking import Candidate, Ranking, Search
from likecase.store.images import StoredImage
from likecase.store.vectors import closest


class ImageRanker:
    name = "image"
    demotes = True

    def __init__(self, search: Search) -> None:
        self._search = search

    def rank(self, count: int) -> Ranking:
        search = self._search
        found = search.catalog.image_vectors.nearest(search.probe.vector, count, search.selection)
        # The same pixels are at distance 0, though a header may have had them shown otherwise.
        exact = np.array([copy.id for copy in search.probe.copies], np.int64)
        if not len(exact := exact[search.selection.allows(exact)]):
            return Ranking(*found)
        others = ~np.isin(found.ids, exact)
        ids = np.r_[exact, found.ids[others]]
        distances = np.r_[np.zeros(len(exact)), found.distances[others]]
        return Ranking(*closest(ids, distances, max(count, len(exact))))

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        return [{} for _ in found]


def ranker(search: Search) -> ImageRanker:
    return ImageRanker(search)
