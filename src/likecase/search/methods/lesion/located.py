"""The `locate` method: find a region's like in images that nobody outlined."""

from collections.abc import Sequence
from math import ceil, floor
from typing import Any

import numpy as np

from likecase.arrays import Floats
from likecase.features.display import fitted
from likecase.features.image.codes import Patches
from likecase.features.image.grid import Grid
from likecase.features.lesion.locating import Locator, blob_mask, over_image
from likecase.geometry import Turn, bounding_box
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, Ranking, Search
from likecase.store.filters import Selection
from likecase.store.images import StoredImage
from likecase.store.vectors import closest

SHORTLIST = 600
"""How many images are looked into at the least: those most like the query as a whole."""
BATCH = 32
HEAT_SIDE = 48
BOX_SIDE = 128


class LocateRanker:
    name = "locate"
    demotes = True

    def __init__(self, search: Search) -> None:
        self._search = search
        self._locator = Locator(search.probe.patches, search.probe.upright_mask)
        self._distances: dict[int, float] = {}
        self._vectors: dict[int, Floats] = {}
        self._copies = {copy.id for copy in search.probe.copies}

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        probe = self._search.probe
        among = among or self._search.selection
        ids = probe.catalog.image_vectors.nearest(probe.vector, max(count, SHORTLIST), among).ids
        self._look_into([image for image in ids.tolist() if image not in self._distances])
        distances = np.array([self._distances[image] for image in ids.tolist()])
        return Ranking(*closest(ids, distances, count))

    def vectors(self, found: Ranking) -> Floats:
        return np.array([self._vectors[image] for image in found.images.tolist()], np.float32)

    def vector_of(self, example: Probe) -> Floats:
        """An example without a region stands for its place most like the query's."""
        if example.mask is not None:
            return example.region_vector
        return np.asarray(self._locator.locate([example.patches]).vectors[0])

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        explained = []
        for start in range(0, len(found), BATCH):
            stored = [image for image, _ in found[start : start + BATCH]]
            patches = self._patches([image.id for image in stored])
            places = self._locator.locate(patches)
            for image, own, heat, blob in zip(
                stored, patches, places.heats, places.blobs, strict=True
            ):
                explained.append(self._drawn(image, own.grid, heat, blob))
        return explained

    def _look_into(self, ids: list[int]) -> None:
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH]
            places = self._locator.locate(self._patches(batch))
            self._distances.update(zip(batch, places.distances.tolist(), strict=True))
            self._vectors.update(zip(batch, places.vectors.astype(np.float16), strict=True))
        for copy in self._copies.intersection(ids):  # In the same pixels, it is the same place.
            self._distances[copy], self._vectors[copy] = 0.0, self._locator.vector

    def _patches(self, ids: list[int]) -> list[Patches]:
        codes = self._search.catalog.descriptors.patch_codes(ids)
        return [Patches.unpack(codes[image]) for image in ids]

    def _drawn(self, image: StoredImage, grid: Grid, heat: Floats, blob: Floats) -> dict[str, Any]:
        """Return a box and a heat map in the image's stored orientation."""
        probe, turn = self._search.probe, Turn.upright(image.affine)
        rows, columns = image.placement.shape
        upright = (columns, rows) if turn.transpose else (rows, columns)
        if image.id in self._copies and probe.upright_mask.shape == upright:
            inside = probe.upright_mask
        else:
            inside = blob_mask(
                over_image(blob, grid, fitted(*upright, BOX_SIDE)), self._locator.edge
            )
        inside = turn.undo(inside)
        x0, y0, x1, y1 = np.multiply(bounding_box(inside), (columns, rows) * 2) / (
            inside.shape[::-1] * 2
        )
        spread = turn.undo(over_image(heat, grid, fitted(*upright, HEAT_SIDE)))
        return {
            "box": (floor(x0), floor(y0), ceil(x1), ceil(y1)),
            "heat": spread.astype(np.float32),
        }
