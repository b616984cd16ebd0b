"""Join outlines that overlap on neighbouring slices into lesions, and measure them."""

from collections import defaultdict
from itertools import pairwise, product

import numpy as np

from likecase.arrays import Floats
from likecase.geometry import overlap, position_affine
from likecase.records import Region
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.store.measurements import Geometry
from likecase.store.regions import Structure

LONGEST_STEP = 3.0
"""In slice thicknesses. Farther apart, slices are not neighbours, though none lies between."""
_HEIGHTS, _TURNS = (np.arange(200) + 0.5) / 200, np.arange(200) * 2.39996
_RADII = np.sqrt(1 - _HEIGHTS**2)
DIRECTIONS = np.c_[_RADII * np.cos(_TURNS), _RADII * np.sin(_TURNS), _HEIGHTS]
"""A Fibonacci lattice, which spreads them evenly over a half sphere."""


def link_lesions(catalog: Catalog, only: dict[int, list[Structure]] | None = None) -> None:
    """Join and measure the lesions that have changed, or those of some structures, by series."""
    lesions: dict[int, int] = {}
    measured: list[Geometry] = []
    with catalog.read():
        for series, structures in (only or catalog.regions.unlinked()).items():
            slices = catalog.images.in_series(series)
            steps, images = _neighbours(slices), {image.id: image for image in slices}
            for structure in structures:
                outlines = catalog.regions.of_structure(series, structure)
                lesions |= _joined(outlines, steps)
                parts = defaultdict(list)
                for outline in outlines:
                    parts[lesions[outline.id]].append(outline)
                for own in parts.values():
                    measured += _measured(own, [images[part.image] for part in own])
    if lesions:
        with catalog.write():
            catalog.regions.link(lesions)
            catalog.measurements.set_geometry(measured)


def lesion_size(catalog: Catalog, lesion: int) -> float | None:
    """Return the longest extent in mm, if the lesion's images have a pixel spacing."""
    parts = catalog.regions.in_lesion(lesion)
    return _measured(parts, catalog.images.fetch([part.image for part in parts]))[0].size_mm


def _measured(parts: list[Region], images: list[StoredImage]) -> list[Geometry]:
    """Measure one lesion, given its regions and the image of each."""
    pixels = [int(np.count_nonzero(part.crop)) for part in parts]
    edges = list(map(_edge_points, parts))
    size_px = _longest(np.hstack(edges)[:3])
    size_mm = volume = None
    if all(image.spacing for image in images):
        affines = [position_affine(image.affine) for image in images]
        if all(affine is not None for affine in affines):
            voxels = np.abs(np.linalg.det(np.array(affines)[:, :3, :3]))
            volume = float(f"{voxels @ pixels / 1000:.4g}")
        flat = np.diag([*reversed(images[0].spacing or ()), 1, 1])
        placed = [(flat if a is None else a)[:3] @ e for a, e in zip(affines, edges, strict=True)]
        size_mm = _longest(np.hstack(placed))
    areas = (
        i.spacing and float(f"{n * np.prod(i.spacing):.4g}")
        for n, i in zip(pixels, images, strict=True)
    )
    return [Geometry(p.id, size_mm, size_px, volume, a) for p, a in zip(parts, areas, strict=True)]


def _edge_points(part: Region) -> Floats:
    """Return both ends of each row of an outline, as (column, row, 0, 1). Shape: (4, points)."""
    rows = np.flatnonzero(part.crop.any(axis=1))
    first = part.crop[rows].argmax(axis=1)
    last = part.crop.shape[1] - part.crop[rows, ::-1].argmax(axis=1)
    points = np.zeros((4, 2 * len(rows)))
    points[0], points[1] = np.append(first, last) + part.box[0], np.tile(rows + part.box[1], 2)
    points[3] = 1
    return points


def _longest(points: Floats) -> float:
    """Return the greatest distance between points, to within 1%. Shape: (3, points)."""
    along = DIRECTIONS @ points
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
