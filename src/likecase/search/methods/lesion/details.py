"""Look for a subtle lesion in the finer patches of the radiographs and photographs."""

from collections.abc import Iterator, Sequence

import numpy as np

from likecase.arrays import Bytes, Floats, Integers
from likecase.features.image.codes import Patches
from likecase.features.image.grid import Grid
from likecase.features.lesion.areas import area_code
from likecase.features.lesion.details import Detail, DetailLocator, detail_vector, sample_of
from likecase.features.lesion.locating import over_image
from likecase.features.lesion.novelty import with_anatomy
from likecase.features.lesion.pooling import describe_boxes
from likecase.features.lesion.teaching import Consensus
from likecase.geometry import Turn, relative_box
from likecase.search.methods.lesion.areas import proposed_by_areas
from likecase.search.methods.lesion.shortlist import stored_patches
from likecase.search.probe import Probe
from likecase.search.ranking import Search, image_distances
from likecase.store.filters import Selection

BATCH = 64
USUAL_IMAGES, REMEMBERED = 800, 5000
MOST_TEACHERS = 24


class DetailFinder:
    """The `Finder` for small lesions in images that have finer patches."""

    shortlist = 160

    def __init__(self, search: Search, teachers: Integers) -> None:
        self._search, catalog, probe = search, search.catalog, search.probe
        self.images = catalog.descriptors.detailed_images()
        """Those that it can look into."""
        assert probe.lesion.detail is not None
        self._vector = probe.lesion.detail
        self._half = np.diff(relative_box(probe.upright_mask), axis=0)[0] / 2
        liked = np.vstack([self._examples(search.like), self._outlined(teachers[:MOST_TEACHERS])])
        unliked = self._examples(search.unlike)
        self._locator = DetailLocator(self._vector, self._usual(), liked=liked, unliked=unliked)
        self._consensus = Consensus()
        self._found: dict[int, tuple[Detail, Grid]] = {}

    def propose(self, count: int, among: Selection) -> Integers:
        return proposed_by_areas(self._search, area_code(self._vector), count, among)

    def look(self, ids: Integers) -> Floats:
        for batch in np.split(ids, range(BATCH, len(ids), BATCH)):
            images = stored_patches(self._search.catalog, batch, "details")
            found = zip(self._locator.locate(batch, images), (i.grid for i in images), strict=True)
            self._found.update(zip(batch.tolist(), found, strict=True))
        best = [self._found[image][0] for image in ids.tolist()]
        distances = self._consensus.adjusted(
            np.array([each.distance for each in best]), np.array([each.token for each in best])
        )
        return with_anatomy(distances, image_distances(self._search, ids))

    def vectors_of(self, ids: Integers) -> Floats:
        boxes = np.array([[self._box(image)] for image in ids.tolist()])
        return describe_boxes(stored_patches(self._search.catalog, ids), boxes)[:, 0]

    def boxes_and_heats(
        self, ids: Integers, shapes: Sequence[tuple[int, int]]
    ) -> Iterator[tuple[Floats, Floats]]:
        for image, shape in zip(ids.tolist(), shapes, strict=True):
            detail, grid = self._found[image]
            yield self._box(image), over_image(detail.heat, grid, shape)

    def _box(self, image: int) -> Floats:
        """Return a box of the query's size around the best place, kept inside the image."""
        centre = self._found[image][0].centre
        half = np.minimum(self._half, np.minimum(centre, 1 - centre))
        return np.append(centre - half, centre + half)

    def _usual(self) -> dict[int, Bytes]:
        """Return a sample of the patches of each of the images most like the query's."""
        catalog, vector = self._search.catalog, self._search.probe.vector
        ids = catalog.image_vectors.nearest(vector, USUAL_IMAGES, Selection(self.images)).ids
        key = "samples", catalog.descriptors.id
        held: dict[int, Bytes] = catalog.cached(key, dict, until="image_removals")
        found = {image: held.get(image) for image in ids.tolist()}
        new = np.array([image for image, sample in found.items() if sample is None], np.int64)
        for batch in np.split(new, range(BATCH, len(new), BATCH)):
            details = stored_patches(catalog, batch, "details")
            found.update(zip(batch.tolist(), map(sample_of, details), strict=True))
        samples = {image: sample for image, sample in found.items() if sample is not None}
        if len(held) > REMEMBERED:
            held.clear()
        held.update(samples)
        return samples

    def _examples(self, examples: Sequence[Probe]) -> Floats:
        """Return the `detail_vector` of each example that has a region and finer patches.

        The others are left to ordinary feedback.
        """
        outlined = (each for each in examples if each.mask is not None)
        vectors = [detail_vector(e.details, e.upright_mask) for e in outlined if e.details]
        return np.reshape(vectors, (-1, len(self._vector))).astype(np.float32)

    def _outlined(self, teachers: Integers) -> Floats:
        catalog, vectors = self._search.catalog, []
        regions = catalog.regions.fetch(teachers)
        codes = catalog.descriptors.patch_codes([region.image for region in regions], "details")
        for region in (region for region in regions if region.image in codes):
            mask = Turn.upright(catalog.images.get(region.image).affine).apply(region.mask)
            vectors.append(detail_vector(Patches.unpack(codes[region.image]), mask))
        return np.reshape(vectors, (-1, len(self._vector))).astype(np.float32)
