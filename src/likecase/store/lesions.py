"""Join outlines that overlap on neighbouring slices into lesions, and measure them."""

from collections import defaultdict
from itertools import pairwise, product

import numpy as np

from likecase.records import Region
from likecase.store import images, regions
from likecase.store.database import Database

LONGEST_STEP = 3.0
"""In slice thicknesses. Farther apart, slices are not neighbours, though none lies between."""
DIRECTIONS = 200


def link_lesions(db: Database) -> None:
    """Give each new outline its lesion."""
    pending = db.execute(
        "SELECT DISTINCT series, key, label FROM regions JOIN images ON images.id = image"
        f" WHERE lesion IS NULL AND {regions.OUTLINED}"
    )
    structures = defaultdict(list)
    for series, key, label in pending.fetchall():
        structures[series].append((key, label))
    in_series = "image IN (SELECT id FROM images WHERE series = ?)"
    alike = f"{in_series} AND key = ? AND label IS ? AND {regions.OUTLINED}"
    for series, kinds in structures.items():
        steps = _neighbours(images.in_series(db, series))
        for key, label in kinds:
            lesions = _joined(regions.select(db, alike, series, key, label), steps)
            db.execute_many("UPDATE regions SET lesion = ?2 WHERE id = ?1", lesions.items())


def lesion_size(db: Database, lesion: int) -> float:
    """Return the longest extent in mm, to within 1%. Its images must have a pixel spacing."""
    parts = regions.select(db, "lesion = ?1 OR id = ?1", lesion)
    corners = []
    for part, where in zip(parts, images.fetch(db, [part.image for part in parts]), strict=True):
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


def _neighbours(slices: list[images.StoredImage]) -> list[tuple[int, int]]:
    def near(first: images.StoredImage, second: images.StoredImage) -> bool:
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
            x0, y0, x1, y1 = second.box
            if (first.mask[y0:y1, x0:x1] & second.crop).any():
                lower, higher = sorted((root(first.id), root(second.id)))
                parents[higher] = lower
    return {region: root(region) for region in parents}
