"""Fill contours to the pixel.

OpenCV would fill every pixel that an edge touches, which makes a small lesion markedly larger.
"""

import numpy as np

from likecase.arrays import Booleans, Floats, Integers

ON_CENTRE = 0.02
"""In pixels: what rounding to decimal millimetres moves a point by."""


def fill(polygons: list[Floats], shape: tuple[int, int]) -> Booleans:
    """Return the pixels whose centres lie on a polygon, or inside an odd number of them.

    So a contour inside another is a hole (PS3.3 C.8.8.6.3). Each polygon is (x, y), of shape
    (2, points).
    """
    toggles = np.zeros((shape[0], shape[1] + 1), np.uint8)
    on_path = np.zeros(shape, bool)
    for given in polygons:
        polygon = np.where(np.abs(given - given.round()) < ON_CENTRE, given.round(), given)
        x, rows = _crossings(polygon, shape[0])
        np.bitwise_xor.at(toggles, (rows, np.ceil(x).clip(0, shape[1]).astype(int)), 1)
        y, columns = _crossings(polygon[::-1], shape[1])
        path = np.hstack([polygon, [x, rows], [columns, y]])
        within = (path >= 0) & (path <= np.array(shape)[::-1, np.newaxis] - 1)
        centres = path[:, (within & (np.abs(path - path.round()) < 1e-9)).all(axis=0)]
        on_path[tuple(centres[::-1].round().astype(int))] = True
    inside: Booleans = np.bitwise_xor.accumulate(toggles, axis=1)[:, :-1] == 1
    return inside | on_path


def _crossings(polygon: Floats, rows: int) -> tuple[Floats, Integers]:
    """Return the x and the row of each point where an edge crosses a row of pixel centres."""
    (x0, y0), (x1, y1) = polygon, np.roll(polygon, -1, axis=1)
    first, end = np.ceil(np.sort([y0, y1], axis=0)).clip(0, rows).astype(int)
    counts = end - first
    edge = np.repeat(np.arange(len(counts)), counts)
    row = np.arange(len(edge)) - (counts.cumsum() - end)[edge]
    return x0[edge] + (row - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge], row
