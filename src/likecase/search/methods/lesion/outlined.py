"""The `region` method, and the default for a query with a region: that and `locate` together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likecase.arrays import Floats, contains
from likecase.errors import QueryError
from likecase.regions.lesions import lesion_size
from likecase.search.methods.lesion.located import LocateRanker
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, Ranking, Search, VectorRanker, merged
from likecase.store.filters import Selection
from likecase.store.images import StoredImage


def ranker(search: Search) -> VectorRanker:
    if search.options.method == "locate":
        return LocateRanker(search)
    catalog = search.catalog
    outlined = RegionRanker(search)
    has_regions = len(catalog.descriptors.region_owners()[0]) > 0
    if search.options.method == "region":
        if not has_regions and len(search.catalog):
            raise QueryError("this archive has no outlines to compare; use the locate method")
        return outlined
    if not has_regions:
        return LocateRanker(search)
    covered = len(catalog.regions.images_in_outlined_series()) == len(search.catalog)
    return outlined if covered else EverywhereRanker(search, outlined, LocateRanker(search))


class RegionRanker:
    name = "region"
    demotes = True

    def __init__(self, search: Search) -> None:
        self._search = search
        self._vector = search.probe.region_vector
        self._stored = search.catalog.region_vectors

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        among = among or self._search.selection
        ids, owners = self._search.catalog.descriptors.region_owners()
        if among.only is None:
            allowed = Selection(without=ids[contains(among.without, owners)])
        else:
            allowed = Selection(ids[among.allows(owners)])
        found = self._stored.nearest(self._vector, count, allowed)
        return Ranking(owners[np.searchsorted(ids, found.ids)], found.distances, found.ids)

    def vectors(self, found: Ranking) -> Floats:
        return self._stored.fetch(found.region_ids)

    def vector_of(self, example: Probe) -> Floats:
        """An example without a region stands for its outline, or place, most like the query's."""
        if example.mask is None and example.twin is not None:
            ids, owners = self._search.catalog.descriptors.region_owners()
            if len(own := ids[owners == example.twin.id]):
                vectors = self._stored.fetch(own)
                return np.asarray(vectors[(vectors @ self._vector).argmax()])
        return LocateRanker(self._search).vector_of(example)

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        catalog = self._search.catalog
        outlines = catalog.regions.fetch([candidate.region for _, candidate in found])
        measured = {
            r.lesion for r, (image, _) in zip(outlines, found, strict=True) if image.spacing
        }
        sizes = {lesion: lesion_size(catalog, lesion) for lesion in measured}
        return [{"region": r, "box": r.box, "size_mm": sizes.get(r.lesion)} for r in outlines]


class EverywhereRanker:
    """Outlines in the series that have any, and located places in all the others."""

    name = "region+locate"
    demotes = True

    def __init__(self, search: Search, outlined: RegionRanker, located: LocateRanker) -> None:
        self._search = search
        self._outlined = outlined
        self._located = located

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        among = among or self._search.selection
        without = np.union1d(
            among.without, self._search.catalog.regions.images_in_outlined_series()
        )
        elsewhere = self._located.rank(count, Selection(among.only, without))
        return merged([self._outlined.rank(count, among), elsewhere], count)

    def vectors(self, found: Ranking) -> Floats:
        regions = found.region_ids
        vectors = np.zeros((len(regions), len(self._search.probe.region_vector)), np.float32)
        for source, own in ((self._outlined, regions > 0), (self._located, regions == 0)):
            if own.any():
                vectors[own] = source.vectors(found.take(own))
        return vectors

    def vector_of(self, example: Probe) -> Floats:
        return self._outlined.vector_of(example)

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        outlined = iter(self._outlined.explain([pair for pair in found if pair[1].region]))
        located = iter(self._located.explain([pair for pair in found if not pair[1].region]))
        return [next(outlined if candidate.region else located) for _, candidate in found]
