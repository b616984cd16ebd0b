"""Look for a large lesion in the patch codes of the images that have an area like it."""

from collections.abc import Iterator, Sequence

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.features.display import fitted
from likecase.features.image.grid import Grid
from likecase.features.lesion.areas import LENGTH, area_code
from likecase.features.lesion.locating import blob_mask, over_image
from likecase.features.lesion.teaching import Consensus, TaughtLocator
from likecase.geometry import relative_box
from likecase.search.methods.lesion.shortlist import stored_patches
from likecase.search.probe import Probe
from likecase.search.ranking import Search, image_distances
from likecase.store.filters import Selection

BATCH = 32
BOX_SIDE = 96
AREAS_AN_IMAGE = 8
"""How many areas the index is asked for, for each image that is wanted."""
IMAGE_WEIGHT = 3
BY_AREA_EVERY = 2
"""How many images that are alike as a whole are looked into, for each that has a near area."""
WHOLE_WEIGHT, USUAL_IMAGE_DISTANCE = 1.5, 0.12
INSIDE_SCALE = 1.35
USUAL_IMAGES = 12


class AreaFinder:
    """The `Finder` for lesions of a patch or more."""

    shortlist = 128

    def __init__(self, search: Search, selection: Selection, teachers: Integers) -> None:
        self._search, self._selection, probe = search, selection, search.probe
        self._locator = probe.lesion.locator
        self._probes = area_code(np.split(self._locator.vector, 3)[0])
        self._consensus = Consensus()
        self._found: dict[int, tuple[Floats, Grid, Floats, Floats]] = {}
        """Each image's best place: its vector, the grid, and two heat maps on that."""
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
                usual=stored_patches(search.catalog, usual) or [probe.patches],
            )

    def is_anchored(self) -> bool:
        """Tell whether the images most like the query's have its like in the same place."""
        search = self._search
        ids = search.catalog.image_vectors.nearest(
            search.probe.vector, 2 * USUAL_IMAGES, self._selection
        ).ids
        enough = len(ids) >= USUAL_IMAGES
        return enough and self._locator.is_anchored(stored_patches(search.catalog, ids))

    def propose(self, count: int, among: Selection) -> Integers:
        return proposed_by_areas(self._search, self._probes, count, among)

    def look(self, ids: Integers) -> Floats:
        distances = []
        for batch in np.split(ids, range(BATCH, len(ids), BATCH)):
            patches = stored_patches(self._search.catalog, batch)
            places = self._locator.locate(patches)
            distances.append(places.distances)
            grids = (each.grid for each in patches)
            each_one = zip(places.vectors, grids, places.heats, places.blobs, strict=True)
            self._found.update(zip(batch.tolist(), each_one, strict=True))
        vectors = self.vectors_of(ids)
        insides = self._locator.insides(vectors)
        # The whole images have a say, but the less, the more alike the places are inside.
        wholes = image_distances(self._search, ids) - USUAL_IMAGE_DISTANCE
        found = np.maximum(np.concatenate(distances) + WHOLE_WEIGHT * insides * wholes, 0)
        found = self._consensus.adjusted(found, vectors)
        # What is nearly the same inside is a match, whatever surrounds it.
        return np.asarray(np.minimum(found, INSIDE_SCALE * insides))

    def vectors_of(self, ids: Integers) -> Floats:
        return np.array([self._found[image][0] for image in ids.tolist()])

    def boxes_and_heats(
        self, ids: Integers, shapes: Sequence[tuple[int, int]]
    ) -> Iterator[tuple[Floats, Floats]]:
        for image, shape in zip(ids.tolist(), shapes, strict=True):
            _, grid, heat, blob = self._found[image]
            inside = blob_mask(over_image(blob, grid, fitted(*shape, BOX_SIDE)), self._locator.edge)
            yield relative_box(inside).ravel(), over_image(heat, grid, shape)

    def _vectors_of(self, examples: Sequence[Probe]) -> Floats:
        probe = self._search.probe
        vectors = [
            probe.lesion.best_place(e) if e.mask is None else e.region_vector for e in examples
        ]
        return np.reshape(vectors, (len(examples), len(probe.region_vector))).astype(np.float32)


def proposed_by_areas(search: Search, code: Floats, count: int, among: Selection) -> Integers:
    """Return in turn the images with the nearest areas, and those that are alike as a whole too."""
    catalog = search.catalog
    found = catalog.descriptors.places.nearest("areas", code, AREAS_AN_IMAGE * count, among)
    first = np.sort(np.unique(found.images, return_index=True)[1])
    by_area, likeness = found.images[first], found.codes[first] @ code[0] / LENGTH**2
    alike = catalog.image_vectors.nearest(search.probe.vector, 2 * count, among)
    # An image whose areas were not among the nearest has none nearer than the last of those.
    least = likeness.min(initial=1)
    known = dict(zip(by_area.tolist(), likeness.tolist(), strict=True))
    own = np.array([known.get(image, least) for image in alike.ids.tolist()])
    both = alike.ids[np.argsort(IMAGE_WEIGHT * alike.distances - own, kind="stable")]
    turns = np.r_[BY_AREA_EVERY * np.arange(len(by_area)), np.arange(len(both))]
    ids = np.append(by_area, both)[np.argsort(turns, kind="stable")]
    return ids[np.sort(np.unique(ids, return_index=True)[1])]
