"""Choose how to search by lesion. By default, among outlines and in unoutlined images at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.errors import QueryError
from likecase.search.methods.lesion.located import LocateRanker
from likecase.search.methods.lesion.outlined import RegionRanker
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, MethodRanker, Ranking, Search, merged
from likecase.store.filters import Selection
from likecase.store.images import StoredImage


def ranker(search: Search) -> MethodRanker:
    """Return the ranker for the `region` method, for `locate`, or for both at once."""
    catalog, method = search.catalog, search.options.method
    has_outlines = len(catalog.descriptors.outlines().ids) > 0
    if method == "region":
        outlined = RegionRanker(search)
        survey = search.probe.context.survey
        if len(catalog) and not (survey.has_outlines if survey else has_outlines):
            raise QueryError("this archive has no outlines to compare; use the locate method")
        return outlined
    if method == "locate" or not has_outlines:
        return LocateRanker(search)
    if catalog.filters.regions_passing(search.options.where) is not None:
        return RegionRanker(search)  # A place that nobody outlined has no measurements.
    # Outlines of organs say nothing of where the small lesions are.
    covered = catalog.regions.images_in_outlined_series()
    if len(small := catalog.regions.images_in_outlined_series(without_organs=True)) < len(covered):
        covered = small if search.probe.lesion.is_spot else covered
    if len(covered) == len(catalog):
        return RegionRanker(search)
    return EverywhereRanker(search, covered)


class EverywhereRanker:
    """Ranks outlines in the series that have any, and located places in all the others."""

    name = "region+locate"
    demotes = True

    def __init__(self, search: Search, covered: Integers) -> None:
        self._search, self._covered = search, covered
        self._outlined = RegionRanker(search)
        self._located = LocateRanker(search, self._elsewhere(search.selection))
        self.is_taught = self._located.is_taught

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        outlined = self._outlined.rank(count + len(self._search.unlike), among)
        outlined = outlined._replace(
            distances=outlined.distances + self._located.rejection(outlined.region_ids)
        )
        return merged(
            [outlined, self._located.rank(count, among and self._elsewhere(among))], count
        )

    def vectors(self, found: Ranking) -> Floats:
        regions = found.region_ids
        vectors = np.zeros((len(regions), len(self._search.probe.region_vector)), np.float32)
        for read, own in (
            (self._outlined.contexts, regions > 0),
            (self._located.vectors, regions == 0),
        ):
            if own.any():
                vectors[own] = read(found.take(own))
        return vectors

    def vector_of(self, example: Probe) -> Floats:
        return self._outlined.context_of(example)

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        outlined = iter(self._outlined.explain([pair for pair in found if pair[1].region]))
        located = iter(self._located.explain([pair for pair in found if not pair[1].region]))
        return [next(outlined if candidate.region else located) for _, candidate in found]

    def _elsewhere(self, among: Selection) -> Selection:
        return Selection(among.only, np.union1d(among.without, self._covered))
