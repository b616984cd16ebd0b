"""Rank by a learned metric: how likely a candidate is not to be of the query's class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likecase.arrays import Floats, contains, intersect, unit
from likecase.errors import QueryError
from likecase.search.learning.examples import ExampleKind, as_parts, parts_of
from likecase.search.learning.fit import metric_for
from likecase.search.learning.metric import VISUAL_WEIGHT
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, Ranking, Search, VectorRanker, merged
from likecase.store.filters import Selection
from likecase.store.images import StoredImage

UNLABELLED = 1000
"""How many of the nearest images without a label are classified, at the least."""
REMEMBERED = 200_000


class LearnedRanker:
    """Reorders another ranker's candidates by how likely each is to share the query's class."""

    demotes = True

    def __init__(self, search: Search, base: VectorRanker, field: str) -> None:
        self._search = search
        self._base = base
        self.name = base.name
        name, metric = metric_for(search.catalog, field)
        if not metric.models:
            raise QueryError(
                f"every image that {name} was learned from is gone; learn it again",
                code="no_metric",
            )
        self._models, self._domain = metric.models, metric.domain(search.catalog)
        by_region = base.name != "image" and "region" in metric.models
        self._kind: ExampleKind = "region" if by_region else "image"
        self._labels = metric.labels(search.catalog, name)
        self._remark = ""
        if not self._domain.holds(search.probe.vector[None], without=search.selection.without)[0]:
            self._remark = f"not ranked by {name}, which was learned from other kinds of image"
            return
        self._wanted = self._query_probabilities()
        # A class that has come since is one that the query is not thought to have.
        self._by_label = (self._labels.keys[:, None] == metric.keys) @ self._wanted

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        remark = {"details": {"summary": self._remark}} if self._remark else {}
        return [remark | each for each in self._base.explain(found)]

    def rank(self, count: int) -> Ranking:
        if self._remark:
            return self._base.rank(count)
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
        """Return each candidate's class probabilities. Shape: (candidates, classes).

        An image that is unlike all that were learned from is of no class. The results are cached,
        but for located places, which depend on the query.
        """
        catalog, model = self._search.catalog, self._models[self._kind]
        regions = found.region_ids if self._kind == "region" else np.zeros_like(found.images)
        keys = list(zip(found.images.tolist(), regions.tolist(), strict=True))
        known = model.remembered
        result = [known.get(key) for key in keys]
        new = np.flatnonzero([each is None for each in result])
        for batch in np.split(new, range(UNLABELLED, len(new), UNLABELLED)) if len(new) else ():
            own = wholes = catalog.image_vectors.fetch(found.images[batch])
            if self._kind == "region":
                own = self._in_context(self._base.vectors(found.take(batch)))
            rows = model.probabilities(as_parts(self._kind, own, wholes))
            if self._kind == "region" and "close_up" in self._models:
                seen = contains(
                    catalog.descriptors.having("close_up", regions[batch]), regions[batch]
                )
                if seen.any():
                    parts = parts_of(
                        catalog, "close_up", regions[batch][seen], found.images[batch][seen]
                    )
                    rows[seen] = self._models["close_up"].probabilities(parts)
            rows *= self._domain.holds(wholes, without=regions[:0])[:, None]
            for index, row in zip(batch, rows, strict=True):
                result[index] = row
                if (self._kind == "image" or regions[index]) and len(known) < REMEMBERED:
                    known[keys[index]] = row
        return np.array(result)

    def _in_context(self, vectors: Floats) -> Floats:
        """Cut off the close-ups that a ranker's vectors may have."""
        return unit(vectors[:, : len(self._search.probe.region_vector)])

    def _query_probabilities(self) -> Floats:
        search = self._search

        def classified(probe: Probe, without: Selection) -> Floats:
            kind, vector = self._kind, probe.vector[None]
            if kind == "region":
                closer = "close_up" in self._models and probe.mask is not None
                if closer and (close_up := probe.lesion.close_up) is not None:
                    kind, vector = "close_up", close_up[None]
                else:
                    vector = self._in_context(self._base.vector_of(probe)[None])
            parts = as_parts(kind, vector, probe.vector[None])
            return np.asarray(
                self._models[kind].probabilities(parts, without=without.without)[0], float
            )

        # A search among other patients must not be told the answer by the query's own label.
        wanted = classified(search.probe, search.selection)
        for example in search.like:
            wanted += classified(example, Selection())
        for example in search.unlike:
            wanted *= 1 - 0.9 * classified(example, Selection())
        return np.asarray(wanted / max(wanted.sum(), 1e-300))
