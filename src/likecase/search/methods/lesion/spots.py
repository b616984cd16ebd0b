"""Look for a small lesion among the spots that every image has in the index."""

from collections.abc import Iterator, Sequence

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.features.lesion.novelty import with_anatomy
from likecase.features.lesion.pooling import describe_boxes
from likecase.features.lesion.spot_matching import (
    SpotJudge,
    heat_of,
    spot_distances,
    with_context,
    with_persistence,
)
from likecase.features.lesion.spots import Spots, descriptors_of
from likecase.search.methods.lesion.persistence import persistence_in
from likecase.search.methods.lesion.shortlist import stored_patches
from likecase.search.probe import Probe
from likecase.search.ranking import Search, image_distances
from likecase.store.filters import Selection

SPOTS_AN_IMAGE = 30
"""How many spots the index is asked for, for each image that is wanted."""
IMAGE_WEIGHT = 0.3
USUAL_IMAGES = 24
BATCH = 64
CANDIDATES = 6
"""How many of an image's spots have their surroundings looked at."""


class SpotFinder:
    """The `Finder` for lesions smaller than a patch, such as nodules."""

    shortlist = 60

    def __init__(self, search: Search, selection: Selection, teachers: Integers) -> None:
        self._search, catalog = search, search.catalog
        self._places, self._query = catalog.descriptors.places, search.probe.lesion.spot
        self.images = self._places.images()
        """Those that it can look into."""
        liked, unliked = (self._spots_of(each) for each in (search.like, search.unlike))
        outlined = Spots.unpack(b"".join(catalog.measurements.spots(teachers).values()))
        usual = Spots.joined([])
        if len(liked) or len(unliked) or len(outlined):
            alike = catalog.image_vectors.nearest(search.probe.vector, USUAL_IMAGES, selection).ids
            usual = Spots.joined([Spots(each.spots) for each in self._places.fetch(alike).values()])
        self.judge = SpotJudge(
            self._query, liked=liked, unliked=unliked, outlined=outlined, usual=usual
        )
        self._found: dict[int, tuple[Spots, Floats, Floats]] = {}
        """Each image's best spots, their distances, and the first one's surroundings."""
        self._persists = search.probe.lesion.persistence

    def propose(self, count: int, among: Selection) -> Integers:
        found = self._places.nearest("spots", self.judge.probes, SPOTS_AN_IMAGE * count, among)
        distances = self.judge.distances(descriptors_of(found.codes))
        order = np.argsort(distances, kind="stable")
        best = order[np.sort(np.unique(found.images[order], return_index=True)[1])][: 6 * count]
        images, wholes = found.images[best], image_distances(self._search, found.images[best])
        # The whole image stands in for the spot's surroundings, which take longer to read.
        guessed = with_anatomy(distances[best] + IMAGE_WEIGHT * wholes, wholes)
        return images[np.argsort(guessed, kind="stable")]

    def look(self, ids: Integers) -> Floats:
        parts = np.split(ids, range(BATCH, len(ids), BATCH))
        return np.concatenate([self._look(part) for part in parts])

    def vectors_of(self, ids: Integers) -> Floats:
        return np.array([self._found[image][2] for image in ids.tolist()], np.float32)

    def boxes_and_heats(
        self, ids: Integers, shapes: Sequence[tuple[int, int]]
    ) -> Iterator[tuple[Floats, Floats]]:
        for image, shape in zip(ids.tolist(), shapes, strict=True):
            spots, distances, _ = self._found[image]
            yield spots.boxes[0], heat_of(spots, distances, shape)

    def _look(self, ids: Integers) -> Floats:
        search = self._search
        held = {i: Spots(own.spots) for i, own in self._places.fetch(ids).items() if len(own.spots)}
        result = np.full(len(ids), np.inf)
        if not held:
            return result
        spots = Spots.joined(list(held.values()))
        scores, sizes = self.judge.distances(spots.descriptors), list(map(len, held.values()))
        starts = np.cumsum([0, *sizes[:-1]])[:, None]
        by_image = np.lexsort((scores, np.repeat(np.arange(len(held)), sizes)))
        # An image with few spots has its last one several times.
        chosen = by_image[starts + np.minimum(np.arange(CANDIDATES), np.array(sizes)[:, None] - 1)]
        patches = stored_patches(search.catalog, np.array(list(held)))
        contexts = describe_boxes(patches, spots.boxes[chosen])
        scores = with_context(scores[chosen], contexts, search.probe.region_vector)
        for row, (image, order) in enumerate(zip(held, scores.argsort(kind="stable"), strict=True)):
            context = contexts[row, order[0]].copy()
            self._found[image] = spots.take(chosen[row, order]), scores[row, order], context
        present = np.isin(ids, list(held))
        ids = ids[present]
        distances = np.array([self._found[image][1][0] for image in ids.tolist()])
        persisting = persistence_in(search.catalog, {i: self._found[i][0] for i in held})
        found = np.array([persisting.get(image, self._persists) for image in ids.tolist()])
        distances = with_persistence(distances, found, self._persists)
        result[present] = with_anatomy(distances, image_distances(search, ids))
        return result

    def _spots_of(self, examples: Sequence[Probe]) -> Spots:
        """Return each example's outlined spot, or else its spot most like the query's."""
        found = []
        for example in examples:
            if example.mask is not None:
                stored = example.lesion.stored_spot
                found.append(stored if len(stored) else example.lesion.spot)
                continue
            own = example.spots
            found.append(own.take(np.argsort(spot_distances(self._query, own.descriptors))[:1]))
        return Spots.joined(found)
