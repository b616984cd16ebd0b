"""Rank the archive's images by how well their components pair with a query's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likecase.arrays import Booleans, Integers, batches, contains, ranks_within
from likecase.errors import QueryError
from likecase.records import ImageDescriptors
from likecase.search.methods.shape.components import EQUAL_WEIGHTS, Assignment, Components, Matcher
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, Ranking, Search, best_candidates
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection
from likecase.store.images import StoredImage
from likecase.store.vectors import closest

SPARE = 96
"""How many more images than asked for are matched exactly, since the shortlist is an estimate."""
PER_SERIES = 3
"""How many of a series' slices are, when only its best can be a hit."""
CHUNK = 256


@dataclass(frozen=True, eq=False)
class ShapeIndex:
    """The shape vectors of all stored regions, in memory."""

    components: Components
    regions: Integers
    """The id of each component."""
    images: Integers
    """The id of each image, ascending."""
    series: Integers

    @classmethod
    def read(cls, catalog: Catalog) -> "ShapeIndex":
        if (stored := catalog.regions.shapes()) is None:
            raise QueryError(
                "this archive has no regions yet; run `likecase segment`, or add masks",
                code="no_regions",
            )
        images, starts, counts = np.unique(stored.images, return_index=True, return_counts=True)
        segmented = ~contains(catalog.regions.unsegmented(images), images)
        components = Components(stored.vectors, counts, segmented)
        return cls(components, stored.regions, images, stored.series[starts])

    @property
    def segmented(self) -> Booleans:
        return self.components.segmented

    def rows_of(self, image: int) -> slice:
        place = np.searchsorted(self.images, image)
        start = self.components.starts[place]
        return slice(start, start + self.components.counts[place])


class ShapeMatches:
    """One query's distance to each image: estimated for all, and exact for those asked about."""

    def __init__(self, search: Search) -> None:
        catalog, probe, weights = search.catalog, search.probe, search.options.weights
        self.index = catalog.cached("shapes", lambda: ShapeIndex.read(catalog))
        own = self.own_rows = _own_rows(probe, self.index)
        """Where the query's components are in the index, if they are stored ones."""
        partial = probe.mask is not None or bool(own and not self.index.segmented.any())
        if not partial:
            _require_segmented(search, self.index)
        asked = self.index.components.shapes.vectors[own] if own else probe.components
        self.matcher = Matcher(
            asked,
            self.index.components,
            partial=partial,
            weights=EQUAL_WEIGHTS if weights is None else weights,
        )
        estimates = self.matcher.estimate()
        estimates[np.isin(self.index.images, probe.copy_ids)] = -1
        order = np.argsort(estimates, kind="stable")
        self.order = order if partial else order[self.index.segmented[order]]
        """Places in the index, the most promising first."""
        self._assignments: dict[int, Assignment] = {}

    def assignments(self, images: Sequence[int]) -> list[Assignment]:
        new = [image for image in images if image not in self._assignments]
        for chunk in batches(new, CHUNK):
            made = self.matcher.assign(np.searchsorted(self.index.images, chunk))
            self._assignments.update(zip(chunk, made, strict=True))
        return [self._assignments[image] for image in images]


class FeatureRanker:
    """Ranks by the eight features alone (equations 3 and 4)."""

    name = "shape"
    demotes = False

    def __init__(self, search: Search, matches: ShapeMatches, selection: Selection) -> None:
        self._search, self._matches = search, matches
        index = matches.index
        order = matches.order[selection.allows(index.images)[matches.order]]
        if search.options.per != "image":
            order = order[ranks_within(index.series[order]) < PER_SERIES]
        self._queue = index.images[order]

    def rank(self, count: int) -> Ranking:
        images = self._queue[: count + SPARE]
        distances = [each.distance for each in self._matches.assignments(images.tolist())]
        return Ranking(*closest(images, np.array(distances), count))

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        return [{} for _ in found]

    def best(self, count: int) -> list[int]:
        """Return the ids of the best images, one to a group, whatever the search's own limits."""
        options = replace(self._search.options, k=count, threshold=None)
        return [
            each.image for each in best_candidates(replace(self._search, options=options), self)
        ]


def with_stored_shapes(probe: Probe) -> ImageDescriptors:
    """Describe a query that has no mask by the shapes that `ShapeMatches` would ask with."""
    catalog, twin = probe.catalog, probe.twin
    if twin and (regions := catalog.regions.on([twin.id])):
        index = catalog.cached("shapes", lambda: ShapeIndex.read(catalog))
        if (own := _own_rows(probe, index)) and index.segmented.any():
            return replace(probe.described(), components=index.components.shapes.vectors[own])
        if own:
            return replace(probe.described(), parts=[region.mask for region in regions])
    return probe.described(shapes=True)


def _require_segmented(search: Search, index: ShapeIndex) -> None:
    """Refuse a whole image if the images that it could be compared with were never segmented.

    Their outlines alone would pair a head with a tumour, and no hits would say that none is alike.
    """
    allows, segmented = search.selection.allows, index.images[index.segmented]
    # In a federation, the other members may hold the images that pass a filter.
    if len(segmented) and (search.probe.context.survey or allows(segmented).any()):
        return
    if not len(segmented) or allows(search.catalog.images.ids()).any():
        raise QueryError(
            "no image to compare with has been segmented, and outlines alone cannot be compared "
            "with a whole image; run `likecase segment`, or give the query a mask",
            code="no_regions",
        )


def _own_rows(probe: Probe, index: ShapeIndex) -> slice | None:
    """Return the rows of the stored regions that the query asks with, if it does.

    A segmented image asks with them, since they carry a person's corrections. Where no image is
    segmented, an outlined one asks with its outlines, like with like.
    """
    described = isinstance(probe.subject, ImageDescriptors)
    twin = probe.twin or (next(iter(probe.copies), None) if described else None)
    if probe.mask is not None or twin is None or twin.id not in index.images:
        return None
    segmented = index.segmented[np.searchsorted(index.images, twin.id)]
    return index.rows_of(twin.id) if segmented or not index.segmented.any() else None
