"""Outline the structure under a click."""

from collections.abc import Iterator
from functools import partial
from math import dist, sqrt

import cv2
import numpy as np
from cv2.typing import MatLike

from likecase.arrays import Booleans, Bytes, Floats
from likecase.features.display import fitted, luminance, resized

SIDE = 256
"""Pictures are scaled to fit a square of this side, in which all lengths below are pixels."""

_BLUR = 1.2
_TOLERANCES = np.geomspace(4, 140, 16)
_NECK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
"""Bridges to other structures that are thinner than this are cut."""
_LEAST_AREA = 16
_AREA_WEIGHT = 0.2
_OFFSET_WEIGHT = 2.0
_NOISE = 8.0
"""In grey levels: an inside counts as no more even than this."""


def structure_at(picture: Bytes, x: float, y: float) -> Booleans | None:
    """Return the inside of the clearest closed edge around a point, or None if there is none.

    `x` and `y` are fractions of a display picture's width and height. The mask covers the whole
    picture, on a grid that is SIDE long.
    """
    grey = luminance(picture)
    rows, columns = fitted(grey.shape[0], grey.shape[1], SIDE)
    small = resized(grey, rows, columns).astype(np.float32)
    smooth = np.asarray(cv2.GaussianBlur(small, (0, 0), _BLUR), np.float32)
    slope = np.hypot(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
    seed = min(int(x * columns), columns - 1), min(int(y * rows), rows - 1)
    merit = partial(_merit, smooth=smooth, slope=slope, seed=seed)
    best = max(_contours(smooth, seed), key=merit, default=None)
    return None if best is None else _filled(best, smooth.shape)


def _contours(smooth: Floats, seed: tuple[int, int]) -> Iterator[MatLike]:
    """Yield the outlines, around the seed, of what is as bright as it, as dark, or both."""
    difference = smooth - smooth[seed[::-1]]
    for departure in (-difference, difference, np.abs(difference)):
        for tolerance in _TOLERANCES:
            alike = cv2.morphologyEx((departure < tolerance).view(np.uint8), cv2.MORPH_OPEN, _NECK)
            if not alike[seed[::-1]]:
                continue
            cv2.floodFill(alike, None, seed, (2,))
            piece = (alike == 2).view(np.uint8)
            [contour], _ = cv2.findContours(piece, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
            if _LEAST_AREA <= cv2.contourArea(contour) < 0.8 * smooth.size:
                yield contour


def _merit(contour: MatLike, *, smooth: Floats, slope: Floats, seed: tuple[int, int]) -> float:
    """Favour a steep edge around an even inside, with the click near its middle.

    The edge's slope is a geometric mean, which is low if any stretch is weak. Without the rest,
    the body's outline would always win.
    """
    columns, rows = np.asarray(contour[:, 0], np.intp).T
    steepness = np.log1p(slope[rows, columns]).mean()
    unevenness = np.log(smooth[_filled(contour, smooth.shape)].std() + _NOISE)
    moments = cv2.moments(contour)
    area = moments["m00"]
    offset = dist((moments["m10"] / area, moments["m01"] / area), seed) / sqrt(area)
    return float(steepness - unevenness - _OFFSET_WEIGHT * offset - _AREA_WEIGHT * np.log(area))


def _filled(contour: MatLike, shape: tuple[int, ...]) -> Booleans:
    return np.asarray(cv2.fillPoly(np.zeros(shape, np.uint8), [contour], (1,))).view(bool)
