"""Describe an outlined structure in 3-D: its volume, thickness, radial signature and place.

These are the measurements of Pilevar's components (2011), with a third dimension. Lengths are in
mm along the patient's axes: right, anterior and superior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from likecase.arrays import Affine, Booleans, Floats, unit
from likecase.records import Box

RAYS = unit(np.array([ray for ray in product((-1.0, 0.0, 1.0), repeat=3) if any(ray)]))
"""Toward the faces, edges and corners of a cube."""
MOST_SLICES, LONGEST_SIDE = 32, 96
"""A larger structure is measured on every second voxel, or third. Its volume counts them all."""
DEEPEST = 0.98
"""The quantile that stands for the greatest depth, which one voxel must not decide."""


class CrossSection(NamedTuple):
    """What a structure covers of one slice."""

    place: int
    box: Box
    crop: Booleans


class Space(NamedTuple):
    """Where the slices of a series lie."""

    affines: Sequence[Affine]
    """One for each place, in order."""
    depths: Floats
    """How much of the body each place stands for, in mm."""
    calibrated: bool
    """Without a spacing, a pixel and a slice count as 1 mm each."""


@dataclass(frozen=True, eq=False)
class Structure:
    """The measurements of one outlined organ or lesion."""

    label: str | None
    key: str
    """Its value in a label map, or its number in a SEG or RTSTRUCT."""
    volume: float
    """In cubic mm."""
    thickness: Floats
    """The mean and the greatest. Both are exact for a wall."""
    axes: Floats
    """Of the ellipsoid with its moments, the longest first."""
    signature: Floats
    """How far it reaches from its centroid along each of RAYS, divided by the mean."""
    centroid: Floats
    cut: bool
    """Whether it touches the first or last slice, and so may go on beyond the scan."""
    calibrated: bool

    @property
    def name(self) -> str:
        return self.label or self.key or "outline"


def describe_structure(
    sections: Sequence[CrossSection], space: Space, *, label: str | None = None, key: str = ""
) -> Structure:
    """Measure a structure from its sections, of which a slice may have several."""
    places = np.array([section.place for section in sections])
    boxes = np.array([section.box for section in sections])
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    axes = space.affines[places[0]][:3, :2]
    pixel = np.linalg.norm(axes, axis=0)
    areas = np.array([np.count_nonzero(section.crop) for section in sections])
    volume = float(areas @ space.depths[places] * pixel.prod())

    # The grid passes through a marked voxel, so that even scattered specks leave one in it.
    largest = sections[int(areas.argmax())]
    row, column = np.argwhere(largest.crop)[areas.max() // 2] + largest.box[1::-1]
    skip = ceil((np.ptp(places) + 1) / MOST_SLICES)
    stride = ceil(max(right - left, bottom - top) / LONGEST_SIDE)
    first = places.min() + (largest.place - places.min()) % skip
    left, top = left + (column - left) % stride, top + (row - top) % stride
    kept = np.arange(first, places.max() + 1, skip)
    shape = len(kept), ceil((bottom - top) / stride), ceil((right - left) / stride)
    grid = np.zeros(shape, bool)
    for place, (x0, y0, _, _), crop in sections:
        if (place - first) % skip == 0:
            y, x = -((top - y0) // stride), -((left - x0) // stride)
            part = crop[top + y * stride - y0 :: stride, left + x * stride - x0 :: stride]
            grid[(place - first) // skip, y : y + part.shape[0], x : x + part.shape[1]] |= part

    plane, down, across = np.nonzero(grid)
    origins = np.array([space.affines[place][:3, 3] for place in kept])
    points = origins[plane] + (np.c_[across, down] * stride + (left, top)) @ axes.T
    centroid = points.mean(axis=0)
    points -= centroid
    voxel = np.append(pixel * stride, skip * np.median(space.depths[places]))
    edges = np.c_[axes * stride, unit(np.cross(*axes.T)) * voxel[2]]
    moments = points.T @ points / len(points) + edges @ edges.T / 12
    return Structure(
        label,
        key,
        volume,
        _thickness(grid, voxel),
        np.sqrt(20 * np.linalg.eigvalsh(moments))[::-1],
        _signature(points, edges),
        centroid,
        cut=bool(places.min() == 0 or places.max() == len(space.depths) - 1),
        calibrated=space.calibrated,
    )


def _signature(points: Floats, edges: Floats) -> Floats:
    """Return the farthest reach along each ray, so that hollows and pieces need no rule."""
    reach = (points.astype(np.float32) @ RAYS.T.astype(np.float32)).max(axis=0)
    reach = reach + np.linalg.norm(RAYS @ edges, axis=1) / 2
    return np.asarray(reach / reach.mean())


def _thickness(grid: Booleans, voxel: Floats) -> Floats:
    """Return four times the voxels' mean depth below the surface, and twice the greatest."""
    side = voxel[:2].min()
    size = np.rint(grid.shape[:0:-1] * voxel[:2] / side).astype(int).tolist()
    planes = [
        cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST) for plane in grid.view(np.uint8)
    ]
    framed = np.pad(planes, 1)
    # With a frame round each slice, one call serves them all.
    tall = framed.reshape(-1, framed.shape[2])
    within = cv2.distanceTransform(tall, cv2.DIST_L2, cv2.DIST_MASK_PRECISE).reshape(framed.shape)
    squares = (side * np.maximum(within - 0.5, 0)) ** 2
    nearest = squares.copy()
    for apart in range(1, len(squares)):
        if (across := ((apart - 0.5) * voxel[2]) ** 2) >= nearest.max():
            break
        np.minimum(nearest[apart:], squares[:-apart] + across, out=nearest[apart:])
        np.minimum(nearest[:-apart], squares[apart:] + across, out=nearest[:-apart])
    depths = np.sqrt(nearest[framed > 0])
    return np.array([4 * depths.mean(), 2 * np.quantile(depths, DEEPEST)])
