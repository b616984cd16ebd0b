"""Look in each candidate series for what a 3-D mask outlines."""

from typing import Any

import numpy as np

from likecase.arrays import Integers, contains
from likecase.search.methods.lesion import everywhere
from likecase.search.methods.series.query import SeriesQuery, evenly
from likecase.search.options import Options
from likecase.search.ranking import Candidate, Search
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection
from likecase.store.images import StoredImage

LEADS = 32
LOOKED_INTO = 8


class Focus:
    """The region on the slice where the mask is largest, compared as `search` compares it."""

    def __init__(self, catalog: Catalog, query: SeriesQuery, selection: Selection) -> None:
        largest = query.probes[int(query.areas.argmax())]
        self._ranker = everywhere.ranker(Search(catalog, largest, Options(), selection))
        self.leads: Integers = self._ranker.rank(LEADS).images
        """The images with the most alike regions in the whole archive, the best first."""

    def best(self, allowed: Integers, level: Integers) -> Candidate | None:
        """Return the best place in one series. `level` are its images that are level with the mask.

        Each image that has no outline is costly to look into, so only the likely ones are.
        """
        likely = np.union1d(evenly(level, LOOKED_INTO), self.leads[contains(allowed, self.leads)])
        for among in filter(len, (likely, allowed)):
            found = self._ranker.rank(1, Selection(among))
            if len(found.images):
                distance, image, outline = found.distances[0], found.images[0], found.region_ids[0]
                return Candidate(float(distance), int(image), int(outline))
        return None

    def explain(self, image: StoredImage, place: Candidate) -> dict[str, Any]:
        return self._ranker.explain([(image, place)])[0]
