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
from likecase.geometry import Turn, bounding_box
from likecase.search.methods.lesion.areas import proposed_by_areas
from likecase.search.probe import Probe
from likecase.search.ranking import Search, image_distances
from likecase.store.filters import Selection

BATCH = 64
USUAL_IMAGES, REMEMBERED = 800, 5000
MOST_TEACHERS = 24


class DetailFinder:
    shortlist = 160

    def __init__(self, search: Search, teachers: Integers) -> None:
        self._search, catalog, probe = search, search.catalog, search.probe
        self.images = catalog.descriptors.detailed_images()
        """Those that it can look into."""
        assert probe.lesion.detail is not None
        self._vector, mask = probe.lesion.detail, probe.upright_mask
        corners = np.reshape(bounding_box(mask), (2, 2)) / mask.shape[::-1]
        self._half = np.diff(corners, axis=0)[0] / 2
        liked = np.vstack([self._examples(search.like), self._outlined(teachers[:MOST_TEACHERS])])
        unliked = self._examples(search.unlike)
        self._locator = DetailLocator(self._vector, self._usual(), liked=liked, unliked=unliked)
        self._consensus = Consensus()
        self._found: dict[int, tuple[Detail, Grid]] = {}

    def propose(self, count: int, among: Selection) -> Integers:
        return proposed_by_areas(self._search, area_code(self._vector), count, among)

    def look(self, ids: Integers) -> Floats:
        for batch in np.split(ids, range(BATCH, len(ids), BATCH)):
            images = self._details(batch)
            found = zip(self._locator.locate(batch, images), (i.grid for i in images), strict=True)
            self._found.update(zip(batch.tolist(), found, strict=True))
        best = [self._found[image][0] for image in ids.tolist()]
        distances = self._consensus.adjusted(
            np.array([each.distance for each in best]), np.array([each.token for each in best])
        )
        return with_anatomy(distances, image_distances(self._search, ids))

    def vectors_of(self, ids: Integers) -> Floats:
        codes = self._search.catalog.descriptors.patch_codes(ids)
        boxes = np.array([[self._box(image)] for image in ids.tolist()])
        return describe_boxes([Patches.unpack(codes[image]) for image in ids.tolist()], boxes)[:, 0]

    def drawn(
        self, ids: Integers, shapes: Sequence[tuple[int, int]]
    ) -> Iterator[tuple[Floats, Floats]]:
        for image, shape in zip(ids.tolist(), shapes, strict=True):
            detail, grid = self._found[image]
            yield self._box(image), over_image(detail.heat, grid, shape)

    def _box(self, image: int) -> Floats:
        """It has the query's size, as far as the image leaves room around its centre."""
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
            for image, details in zip(batch.tolist(), self._details(batch), strict=True):
                found[image] = sample_of(details)
        samples = {image: sample for image, sample in found.items() if sample is not None}
        if len(held) > REMEMBERED:
            held.clear()
        held.update(samples)
        return samples

    def _details(self, ids: Integers) -> list[Patches]:
        codes = self._search.catalog.descriptors.patch_codes(ids, "details")
        return [Patches.unpack(codes[image]) for image in ids.tolist()]

    def _examples(self, examples: Sequence[Probe]) -> Floats:
        """Those without a region, or without finer patches, are left to ordinary feedback."""
        known = [each for each in examples if each.mask is not None and each.details]
        vectors = [detail_vector(e.details, e.upright_mask) for e in known if e.details]
        return np.reshape(vectors, (-1, len(self._vector))).astype(np.float32)

    def _outlined(self, teachers: Integers) -> Floats:
        catalog, vectors = self._search.catalog, []
        regions = catalog.regions.fetch(teachers)
        codes = catalog.descriptors.patch_codes([region.image for region in regions], "details")
        for region in (region for region in regions if region.image in codes):
            mask = Turn.upright(catalog.images.get(region.image).affine).apply(region.mask)
            vectors.append(detail_vector(Patches.unpack(codes[region.image]), mask))
        return np.reshape(vectors, (-1, len(self._vector))).astype(np.float32)
