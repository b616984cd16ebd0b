"""The `region` method: compare a lesion with the archive's outlines."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, contains, unit
from likecase.features.lesion.novelty import is_weak, with_anatomy
from likecase.features.lesion.outline_vector import LARGE, LOG_SIZES, joined_vector
from likecase.regions.lesions import lesion_size
from likecase.search.methods.lesion.query import whole_lesions
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, Ranking, Search, image_distances, merged
from likecase.store.filters import Selection
from likecase.store.images import StoredImage
from likecase.store.vectors import VectorSet

SPARE = 30
"""How many more are compared than are asked for, since their whole images reorder them."""


class RegionRanker:
    """Ranks outlines: by close-ups where both originals were read, or else by patch codes."""

    name = "region"
    demotes = True
    is_taught = False

    def __init__(self, search: Search) -> None:
        self._search, self._descriptors = search, search.catalog.descriptors
        self._context, self._lesion = search.probe.region_vector, search.probe.lesion
        self._outlines = self._descriptors.outlines()
        self._close_up = self._lesion.close_up if self._outlines.seen.any() else None
        self._passing = search.catalog.filters.regions_passing(search.options.where)
        self._distances: dict[int, float] = {}

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        allowed = (among or self._search.selection).allows(self._outlines.images)
        if self._passing is not None:
            allowed &= contains(self._passing, self._outlines.ids)
        found = self.nearest(count + SPARE + count // 2, allowed)
        distances = np.minimum(found.distances, self._in_three_dimensions(found.region_ids))
        distances = with_anatomy(distances, image_distances(self._search, found.images))
        self._distances.update(zip(found.region_ids.tolist(), distances.tolist(), strict=True))
        return merged([found._replace(distances=distances)], count)

    def nearest(self, count: int, allowed: Booleans) -> Ranking:
        """Return the nearest outlines by their own vectors. `allowed` has a flag for each."""
        outlines, descriptors = self._outlines, self._descriptors
        same = np.isin(outlines.ids, [region.id for region in self._lesion.regions])
        same &= allowed
        parts = [Ranking(outlines.images[same], np.zeros(same.sum()), outlines.ids[same])]
        allowed = allowed & ~same
        if self._close_up is not None:
            seen = allowed & outlines.seen
            parts.append(
                self._among(descriptors.close_ups, self._close_up, count, seen, outlines.seen)
            )
            # The other slices of a long lesion are represented by those that were seen.
            if (allowed := allowed & ~seen).any():
                allowed &= ~np.isin(outlines.lesions, outlines.lesions[seen | same])
        everything = np.ones(len(allowed), bool)
        parts.append(
            self._among(descriptors.region_vectors, self._context, count, allowed, everything)
        )
        return merged(parts, count)

    def vectors(self, found: Ranking) -> Floats:
        """Return the candidates' vectors, for feedback.

        Close-ups serve only if every lesion has one, since feedback compares like with like.
        """
        if not self._all_close:
            return self.contexts(found)
        seen = contains(self._outlines.ids[self._outlines.seen], found.region_ids)
        vectors = np.zeros((len(seen), 5 * len(self._context) // 3 + len(LOG_SIZES)), np.float32)
        if seen.any():
            vectors[seen] = self._descriptors.close_ups.fetch(found.region_ids[seen])
        if not seen.all():
            vectors[~seen] = [_stand_in(each) for each in self.contexts(found.take(~seen))]
        return vectors

    def contexts(self, found: Ranking) -> Floats:
        return self._descriptors.region_vectors.fetch(found.region_ids)

    def vector_of(self, example: Probe) -> Floats:
        if not self._all_close:
            return self.context_of(example)
        if example.mask is not None and example.lesion.close_up is not None:
            return example.lesion.close_up
        if own := self._own_outline(example):
            return np.asarray(self.vectors(own)[0])
        return _stand_in(self.context_of(example))

    def context_of(self, example: Probe) -> Floats:
        """Return an example's region vector, or that of its part most like the query."""
        if example.mask is not None:
            return example.region_vector
        own = self._own_outline(example)
        return np.asarray(self.contexts(own)[0]) if own else self._lesion.best_place(example)

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        search, regions = self._search, [candidate.region for _, candidate in found]
        distances = np.array([self._distances[region] for region in regions])
        wholes = image_distances(search, np.array([image.id for image, _ in found], np.int64))
        weak = is_weak(distances, wholes) & search.probe.context.encoder.is_default
        explained = []
        for region, (image, _), doubt in zip(
            search.catalog.regions.fetch(regions), found, weak, strict=True
        ):
            size = region.measurements.get("size_mm")
            if image.spacing and not region.measurements:  # It has yet to be re-encoded.
                size = lesion_size(search.catalog, region.lesion)
            explained.append(
                {"region": region, "box": region.box, "size_mm": size, "weak": bool(doubt)}
            )
        return explained

    @cached_property
    def _all_close(self) -> bool:
        lesions, seen = self._outlines.lesions, self._outlines.seen
        return self._close_up is not None and bool(np.isin(lesions[~seen], lesions[seen]).all())

    def _own_outline(self, example: Probe) -> Ranking | None:
        if example.mask is not None or example.twin is None:
            return None
        own = self._outlines.images == example.twin.id
        return self.nearest(1, own) if own.any() else None

    def _among(
        self, stored: VectorSet, vector: Floats, count: int, allowed: Booleans, held: Booleans
    ) -> Ranking:
        """Search a set that has the outlines flagged in `held`."""
        ids, images = self._outlines.ids, self._outlines.images
        if not allowed.any():
            return merged([])
        few_left_out = allowed.sum() > 0.9 * held.sum()
        among = Selection(without=ids[held & ~allowed]) if few_left_out else Selection(ids[allowed])
        found = stored.nearest(vector, count, among)
        return Ranking(images[ids.searchsorted(found.ids)], found.distances, found.ids)

    def _in_three_dimensions(self, regions: Integers) -> Floats:
        """Compare whole lesions, where the query's or the hit's has several slices; else inf."""
        distances = np.full(len(regions), np.inf)
        collection = self._search.probe.context.survey or self._outlines
        if self._close_up is None or not collection.spans_slices:
            return distances
        lesions = self._outlines.lesions[self._outlines.ids.searchsorted(regions)]
        asked = self._query_in_3d
        for lesion, vector in whole_lesions(self._descriptors, np.unique(lesions)).items():
            # Its best slice stays the one to show.
            distances[np.argmax(lesions == lesion)] = max(1 - float(vector @ asked), 0)
        return distances

    @cached_property
    def _query_in_3d(self) -> Floats:
        assert self._close_up is not None
        search = self._search
        if (stored := search.probe.lesion.whole) is not None:
            return stored
        at = search.slices.index(search.probe) if search.probe in search.slices else 0
        around = [
            (np.count_nonzero(probe.mask), probe.lesion.close_up)
            for probe in search.slices[max(at - 1, 0) : at + 2]
            if probe.mask is not None and probe.lesion.close_up is not None
        ]
        return (
            unit(np.sum([area * vector for area, vector in around], axis=0))
            if around
            else self._close_up
        )


def _stand_in(context: Floats) -> Floats:
    """Return a close-up's vector for an outline that has none, as if it were a large one."""
    return joined_vector(context, context, patches=LARGE, mm=1)
