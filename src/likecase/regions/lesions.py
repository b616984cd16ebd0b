"""Join outlines that overlap on neighbouring slices into lesions, and measure them."""

from collections import defaultdict
from itertools import pairwise, product

import numpy as np

from likecase.geometry import overlap
from likecase.records import Region
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.store.regions import Structure

LONGEST_STEP = 3.0
"""In slice thicknesses. Farther apart, slices are not neighbours, though none lies between."""
DIRECTIONS = 200


def link_lesions(catalog: Catalog, only: dict[int, list[Structure]] | None = None) -> None:
    """Give each new outline its lesion, or those of some structures, by series."""
    lesions: dict[int, int] = {}
    with catalog.read():
        for series, structures in (only or catalog.regions.unlinked()).items():
            steps = _neighbours(catalog.images.in_series(series))
            for structure in structures:
                lesions |= _joined(catalog.regions.of_structure(series, structure), steps)
    if lesions:
        with catalog.write():
            catalog.regions.link(lesions)


def lesion_size(catalog: Catalog, lesion: int) -> float:
    """Return the longest extent in mm, to within 1%. Its images must have a pixel spacing."""
    parts = catalog.regions.in_lesion(lesion)
    corners = []
    for part, where in zip(
        parts, catalog.images.fetch([part.image for part in parts]), strict=True
    ):
        affine = where.affine
        if affine is None:
            affine = np.diag([*reversed(where.spacing or (1, 1)), 1, 1])
        rows = np.flatnonzero(part.crop.any(axis=1))
        first = part.crop[rows].argmax(axis=1)
        last = part.crop.shape[1] - part.crop[rows, ::-1].argmax(axis=1)
        x, y = np.r_[first, last] + part.box[0], np.r_[rows, rows] + part.box[1]
        corners.append(affine[:3] @ [x, y, np.zeros(len(x)), np.ones(len(x))])
    points = np.hstack(corners)
    # A Fibonacci lattice spreads directions evenly over a half sphere.
    height, turn = (np.arange(DIRECTIONS) + 0.5) / DIRECTIONS, np.arange(DIRECTIONS) * 2.39996
    radius = np.sqrt(1 - height**2)
    along = np.c_[radius * np.cos(turn), radius * np.sin(turn), height] @ points
    spans = points[:, along.argmax(axis=1)] - points[:, along.argmin(axis=1)]
    return round(float(np.linalg.norm(spans, axis=0).max()), 1)


def _neighbours(slices: list[StoredImage]) -> list[tuple[int, int]]:
    def near(first: StoredImage, second: StoredImage) -> bool:
        if (a := first.affine) is None or (b := second.affine) is None:
            return True
        return bool(np.linalg.norm(a[:, 3] - b[:, 3]) <= LONGEST_STEP * np.linalg.norm(a[:, 2]))

    return [(first.id, second.id) for first, second in pairwise(slices) if near(first, second)]


def _joined(outlines: list[Region], steps: list[tuple[int, int]]) -> dict[int, int]:
    """Return, for each outline, the lowest id among those that it is connected to."""
    on_image = defaultdict(list)
    for outline in outlines:
        on_image[outline.image].append(outline)
    parents = {outline.id: outline.id for outline in outlines}

    def root(region: int) -> int:
        while parents[region] != region:
            region = parents[region]
        return region

    for below, above in steps:
        for first, second in product(on_image[below], on_image[above]):
            if overlap(first.box, first.crop, second.box, second.crop):
                lower, higher = sorted((root(first.id), root(second.id)))
                parents[higher] = lower
    return {region: root(region) for region in parents}
