"""Look for a large lesion in the patch codes of the images that have an area like it."""

from collections.abc import Iterator, Sequence

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.features.display import fitted
from likecase.features.image.codes import Patches
from likecase.features.lesion.areas import area_code
from likecase.features.lesion.locating import Locator, blob_mask, over_image
from likecase.features.lesion.teaching import Consensus, TaughtLocator
from likecase.geometry import bounding_box
from likecase.search.probe import Probe
from likecase.search.ranking import Search
from likecase.store.filters import Selection

BATCH = 32
BOX_SIDE = 128
AREAS_AN_IMAGE = 4
"""How many areas the index is asked for, for each image that is wanted."""
IMAGE_WEIGHT = 1.0
USUAL_IMAGES = 12


class AreaFinder:
    shortlist = 120

    def __init__(self, search: Search, selection: Selection, teachers: Integers) -> None:
        self._search, self._selection, probe = search, selection, search.probe
        self._locator = Locator(probe.patches, probe.upright_mask)
        self._probes = area_code(self._locator.vector[None])
        self._consensus: Consensus | None = None
        self.vectors: dict[int, Floats] = {}
        self._maps: dict[int, tuple[Patches, Floats, Floats]] = {}
        liked, unliked = (self._vectors_of(each) for each in (search.like, search.unlike))
        if len(teachers):
            liked = np.vstack([liked, search.catalog.region_vectors.fetch(teachers)])
        if len(liked) or len(unliked):
            usual = search.catalog.image_vectors.nearest(probe.vector, USUAL_IMAGES, selection).ids
            self._locator = TaughtLocator(
                probe.patches,
                probe.upright_mask,
                liked=liked,
                unliked=unliked,
                usual=self._patches(usual) or [probe.patches],
            )

    def propose(self, count: int, among: Selection) -> Integers:
        """Return about so many images, the likeliest first."""
        search = self._search
        found = search.catalog.descriptors.places.nearest(
            "areas", self._probes, AREAS_AN_IMAGE * count, among
        )
        alike = search.catalog.image_vectors.nearest(search.probe.vector, count, among).ids
        _, first = np.unique(found.images, return_index=True)
        return interleaved(found.images[np.sort(first)], alike)

    def look(self, ids: Integers) -> Floats:
        """Return the distance of each image's best place."""
        distances = []
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH]
            places = self._locator.locate(self._patches(batch))
            distances.append(places.distances)
            self.vectors.update(zip(batch.tolist(), places.vectors.astype(np.float16), strict=True))
        vectors = np.array([self.vectors[image] for image in ids.tolist()], np.float32)
        found = np.concatenate(distances)
        if self._consensus is None:
            self._consensus = Consensus(found, vectors)
        return self._consensus.adjusted(found, vectors)

    def vectors_of(self, ids: Integers) -> Floats:
        return np.array([self.vectors[image] for image in ids.tolist()], np.float32)

    def drawn(
        self, ids: Integers, shapes: Sequence[tuple[int, int]]
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield each image's upright box, in fractions, and its heat map of the given shape."""
        for start in range(0, len(ids), BATCH):
            patches = self._patches(ids[start : start + BATCH])
            places = self._locator.locate(patches)
            for own, heat, blob, shape in zip(
                patches, places.heats, places.blobs, shapes[start:], strict=False
            ):
                inside = blob_mask(
                    over_image(blob, own.grid, fitted(*shape, BOX_SIDE)), self._locator.edge
                )
                yield (
                    np.divide(bounding_box(inside), inside.shape[::-1] * 2),
                    over_image(heat, own.grid, shape),
                )

    def _vectors_of(self, examples: Sequence[Probe]) -> Floats:
        probe = self._search.probe
        vectors = [best_place(probe, e) if e.mask is None else e.region_vector for e in examples]
        return np.reshape(vectors, (len(examples), len(probe.region_vector))).astype(np.float32)

    def _patches(self, ids: Integers) -> list[Patches]:
        codes = self._search.catalog.descriptors.patch_codes(ids)
        return [Patches.unpack(codes[image]) for image in ids.tolist()]


def best_place(query: Probe, example: Probe) -> Floats:
    """Return the vector of an example's place that is most like the query's region."""
    return np.asarray(
        Locator(query.patches, query.upright_mask).locate([example.patches]).vectors[0]
    )


def interleaved(*lists: Integers) -> Integers:
    """Take from each list in turn, and each id once."""
    ids = np.concatenate(lists)[
        np.argsort(np.concatenate([np.arange(len(each)) for each in lists]), kind="stable")
    ]
    return ids[np.sort(np.unique(ids, return_index=True)[1])]
