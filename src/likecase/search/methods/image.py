"""The `image` method: cosine distance between whole-image vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likecase.arrays import Floats
from likecase.features.lesion.novelty import WEAK_IMAGE
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, Ranking, Search
from likecase.store.filters import Selection
from likecase.store.images import StoredImage
from likecase.store.vectors import closest


class ImageRanker:
    """Ranks by the index of whole-image vectors, with exact copies first."""

    name = "image"
    demotes = True
    is_taught = False

    def __init__(self, search: Search) -> None:
        self._search = search

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        search = self._search
        among = among or search.selection
        found = search.catalog.image_vectors.nearest(search.probe.vector, count, among)
        # The same pixels are at distance 0, though a header may have had them shown otherwise.
        exact = search.probe.copy_ids
        if not len(exact := exact[among.allows(exact)]):
            return Ranking(*found)
        others = ~np.isin(found.ids, exact)
        ids = np.r_[exact, found.ids[others]]
        distances = np.r_[np.zeros(len(exact)), found.distances[others]]
        return Ranking(*closest(ids, distances, max(count, len(exact))))

    def vectors(self, found: Ranking) -> Floats:
        return self._search.catalog.image_vectors.fetch(found.images)

    def vector_of(self, example: Probe) -> Floats:
        return example.vector

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        search, exact = self._search, {copy.id for copy in self._search.probe.copies}
        if not search.probe.context.encoder.is_default:
            return [{} for _ in found]
        distances = [candidate.distance for _, candidate in found]
        if search.like or search.unlike or search.options.learned:  # Those are on another scale.
            examples = np.array([each.vector for each in (search.probe, *search.like)])
            vectors = search.catalog.image_vectors.fetch([image.id for image, _ in found])
            distances = [1 - float((examples @ vector).max()) for vector in vectors]
        pairs = zip(found, distances, strict=True)
        return [{"weak": far > WEAK_IMAGE and image.id not in exact} for (image, _), far in pairs]


ranker = ImageRanker
