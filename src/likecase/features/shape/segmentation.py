"""Automatic regions: the closed contours that run along a picture's edges (Pilevar 2011)."""

from collections.abc import Iterator

import cv2
import numpy as np

from likecase.arrays import Booleans, Bytes, Floats, Integers
from likecase.features.display import fitted, luminance, resized
from likecase.features.shape.rings import rings

SIDE = 400
"""Pictures are scaled to fit a square of this side, in which all lengths below are pixels."""
MOST_REGIONS = 16

_BACKGROUND = 30
_MARGIN = 0.03
_BLUR = 4.5
_EDGE_THRESHOLDS = 5, 10
_EDGE_WIDTH = 5
_LEVELS = range(10, 255, 10)
_LEAST_AREA = 400
_LEAST_ROUNDNESS = 0.15
_LEAST_ON_EDGE = 0.7
_CLAIM_WIDTH = 7
_MOST_CLAIMED = 0.8
_MOST_RINGS = 4
_SAME_AREA = 0.75


def segment(picture: Bytes) -> list[Booleans]:
    """Return the insides of a display picture's closed contours, largest first, in its own grid.

    Regions may nest, as a nodule does in a lung. A picture without edges has none.
    """
    grey = luminance(picture)
    rows, columns = _content(grey)
    content = grey[rows, columns]
    # The padding that would make this square holds no edges, so it is never filled in.
    normalised = resized(content, *fitted(content.shape[0], content.shape[1], SIDE))
    masks = []
    for contour in _closed_contours(normalised):
        mask = np.zeros(grey.shape, bool)
        inside = cv2.fillPoly(np.zeros_like(normalised), [contour], (1,)) > 0
        mask[rows, columns] = resized_mask(inside, content.shape[0], content.shape[1])
        masks.append(mask)
    return [mask for mask in masks if mask.any()]


def resized_mask(mask: Booleans, rows: int, columns: int) -> Booleans:
    return np.asarray(cv2.resize(mask.view(np.uint8) * np.uint8(255), (columns, rows)) > 127)


def _content(grey: Bytes) -> tuple[slice, slice]:
    """Leave out the dark surround, so that a moved or scaled body is segmented alike."""
    lit = cv2.blur(grey, (5, 5)) > _BACKGROUND
    left, top, width, height = cv2.boundingRect(lit.view(np.uint8))
    if width == 0:
        height, width = grey.shape
    margin = round(_MARGIN * max(width, height))
    return (
        slice(max(top - margin, 0), top + height + margin),
        slice(max(left - margin, 0), left + width + margin),
    )


def _closed_contours(normalised: Bytes) -> list[Integers]:
    """Return contours, (points, 2) as (column, row), one for each edge that closes."""
    smooth = np.asarray(cv2.GaussianBlur(normalised, (0, 0), _BLUR), np.uint8)
    across, down = cv2.spatialGradient(smooth)
    slope = np.asarray(cv2.magnitude(across.astype("f"), down.astype("f")), np.float32)
    edges = cv2.Canny(across, down, *_EDGE_THRESHOLDS, L2gradient=True)
    near_edge = cv2.dilate(edges, np.ones((_EDGE_WIDTH, _EDGE_WIDTH), np.uint8)) > 0

    # Several grey levels follow one edge. The steepest claims it, and the others are dropped.
    claimed = np.zeros_like(smooth)
    kept = []
    for _, contour in sorted(_candidates(smooth, near_edge, slope), key=lambda pair: -pair[0]):
        if np.count_nonzero(claimed[contour[:, 1], contour[:, 0]]) < _MOST_CLAIMED * len(contour):
            cv2.polylines(claimed, [contour[::4].copy()], True, (1,), _CLAIM_WIDTH)
            kept.append(contour)
    kept.sort(key=cv2.contourArea, reverse=True)
    further: list[Integers] = []
    for ring in rings(normalised):
        if len(further) < _MOST_RINGS and not any(_alike(ring, other) for other in further + kept):
            further.append(ring)
    return sorted((further + kept)[:MOST_REGIONS], key=cv2.contourArea, reverse=True)


def _alike(first: Integers, second: Integers) -> bool:
    """Tell whether two contours enclose much the same area."""
    areas = cv2.contourArea(first), cv2.contourArea(second)
    if min(areas) < _SAME_AREA * max(areas):
        return False
    left, top, width, height = cv2.boundingRect(first)
    one, other = (
        cv2.fillPoly(np.zeros((height, width), np.uint8), [each], (1,), offset=(-left, -top))
        for each in (first, second)
    )
    shared = int(np.count_nonzero(np.logical_and(one, other)))
    return shared >= _SAME_AREA * (sum(areas) - shared)


def _candidates(
    smooth: Bytes, near_edge: Booleans, slope: Floats
) -> Iterator[tuple[float, Integers]]:
    """Yield lines of equal grey that mostly lie on edges, each after its merit.

    An edge map has gaps, through which any fill would leak. Lines of equal grey always close.
    """
    for level in _LEVELS:
        brighter = (smooth > level).view(np.uint8)
        for found in cv2.findContours(brighter, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
            if (area := cv2.contourArea(found)) < _LEAST_AREA:
                continue
            contour = np.asarray(found[:, 0], np.int32)
            along = contour[:, 1], contour[:, 0]
            roundness = 4 * np.pi * area / cv2.arcLength(contour, True) ** 2
            on_edge = np.count_nonzero(near_edge[along]) / len(contour)
            if roundness >= _LEAST_ROUNDNESS and on_edge >= _LEAST_ON_EDGE:
                # A geometric mean is low if any stretch is weak.
                yield roundness * np.exp(np.log1p(slope[along]).mean()), contour
