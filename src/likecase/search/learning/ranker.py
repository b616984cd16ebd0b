"""Rank by a learned metric: how likely a candidate is not to be of the query's class."""

import numpy as np

from likecase.arrays import Floats, intersect
from likecase.errors import QueryError
from likecase.search.learning.examples import ExampleKind, as_parts
from likecase.search.learning.fit import metric_for
from likecase.search.learning.metric import VISUAL_WEIGHT
from likecase.search.probe import Probe
from likecase.search.ranking import Ranking, Search, VectorRanker, merged
from likecase.store.filters import Selection

UNLABELLED = 1000
"""How many of the nearest images without a label are classified, at the least."""
REMEMBERED = 200_000


class LearnedRanker:
    demotes = True

    def __init__(self, search: Search, base: VectorRanker, field: str) -> None:
        self._search = search
        self._base = base
        self.name, self.explain = base.name, base.explain
        name, metric = metric_for(search.catalog, field)
        if not metric.models:
            raise QueryError(f"every image that {name} was learned from is gone; learn it again")
        by_region = base.name != "image" and "region" in metric.models
        self._kind: ExampleKind = "region" if by_region else "image"
        self._model = metric.models[self._kind]
        self._labels = metric.labels(search.catalog, name)
        self._wanted = self._query_probabilities()
        # A class that has come since is one that the query is not thought to have.
        self._by_label = (self._labels.keys[:, None] == metric.keys) @ self._wanted

    def rank(self, count: int) -> Ranking:
        among = self._search.selection
        found = self._unlabelled(count)
        for label in np.argsort(-self._by_label):
            least = 1 - self._by_label[label]
            if len(found.images) == count and found.distances[-1] <= least:
                break
            own = self._labels.by_class[label]
            own = own if among.only is None else intersect(own, among.only)
            if len(own):
                near = self._base.rank(count, Selection(own, among.without))
                distances = least + VISUAL_WEIGHT * near.distances.astype(float)
                found = merged([found, near._replace(distances=distances)], count)
        return found

    def _unlabelled(self, count: int) -> Ranking:
        among, labelled = self._search.selection, self._labels.images
        if len(labelled) == len(self._search.catalog):
            return merged([])
        without = np.union1d(among.without, labelled) if len(among.without) else labelled
        near = self._base.rank(max(count, UNLABELLED), Selection(among.only, without))
        if not len(near.images):
            return near
        agreement = self._probabilities(near) @ self._wanted
        distances = np.maximum(1 - agreement, 0) + VISUAL_WEIGHT * near.distances
        return merged([near._replace(distances=distances)], count)

    def _probabilities(self, found: Ranking) -> Floats:
        """Those of a located place depend on the query, so they alone are not remembered."""
        regions = found.region_ids if self._kind == "region" else np.zeros_like(found.images)
        keys = list(zip(found.images.tolist(), regions.tolist(), strict=True))
        known = self._model.remembered
        result = [known.get(key) for key in keys]
        new = np.flatnonzero([each is None for each in result])
        for batch in np.split(new, range(UNLABELLED, len(new), UNLABELLED)) if len(new) else ():
            wholes = self._search.catalog.image_vectors.fetch(found.images[batch])
            own = self._base.vectors(found.take(batch)) if self._kind == "region" else wholes
            rows = self._model.probabilities(as_parts(self._kind, own, wholes))
            for index, row in zip(batch, rows, strict=True):
                result[index] = row
                if (self._kind == "image" or regions[index]) and len(known) < REMEMBERED:
                    known[keys[index]] = row
        return np.array(result)

    def _query_probabilities(self) -> Floats:
        search = self._search

        def classified(probe: Probe, without: Selection) -> Floats:
            parts = as_parts(self._kind, self._base.vector_of(probe)[None], probe.vector[None])
            return np.asarray(self._model.probabilities(parts, without=without.without)[0], float)

        # A search among other patients must not be told the answer by the query's own label.
        wanted = classified(search.probe, search.selection)
        for example in search.like:
            wanted += classified(example, Selection())
        for example in search.unlike:
            wanted *= 1 - 0.9 * classified(example, Selection())
        return np.asarray(wanted / max(wanted.sum(), 1e-300))
