"""Detect compact blobs, bright or dark, at every scale of a grey picture."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from likecase.arrays import Bytes, Floats, Integers

FINEST_SIGMA = 1.1
"""In pixels. It answers best to a blob three or four pixels wide."""
SMALLEST_LEVEL = 16
FAINTEST = 0.1
"""The least response, in grey levels."""
NOISE = 0.5
"""Clutter, in grey levels, that even a flat picture is taken to have."""
CLUTTER_WINDOW = 13, 13
LAPLACIAN = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]], np.float32)
STRETCH = np.array([[0, -1, 0], [1, 0, 1], [0, -1, 0]], np.float32)
SHEAR = np.array([[1, 0, -1], [0, 0, 0], [-1, 0, 1]], np.float32) / 2


class Blobs(NamedTuple):
    """Each array has the shape (blobs,). Pixel centres lie at whole numbers."""

    x: Floats
    y: Floats
    sigma: Floats
    strength: Floats
    """The weaker principal curvature, normalised for scale: negative for a dark blob."""
    clutter: Floats
    """The mean of the stronger curvature around the blob, on the same scale."""

    def take(self, indexes: Integers) -> "Blobs":
        return Blobs(*(column[indexes] for column in self))


class _Level(NamedTuple):
    step: int
    """How many of the picture's pixels one of this level's spans."""
    sigma: float
    laplacian: Floats
    weaker: Floats
    peaks: Floats
    """The greatest of `weaker` in each 3 x 3 pixels."""


def detect_blobs(grey: Bytes, *, most: int | None = None) -> Blobs:
    """Return the maxima over place and scale of the Hessian's weaker curvature.

    An edge or a vessel along the picture curves in one direction only, and so scores nothing.
    With `most`, only so many of each scale are looked at: the strongest.
    """
    found = [Blobs(*np.zeros((5, 0), np.float32))]
    finer = own = None
    for coarser in chain(_levels(grey), [None]):
        if own is not None:
            found.append(_maxima(finer, own, coarser, most))
        finer, own = own, coarser
    return Blobs(*(np.concatenate(each, dtype=np.float32) for each in zip(*found, strict=True)))


def _levels(grey: Bytes) -> Iterator[_Level]:
    """Yield a Gaussian scale space with two levels an octave."""
    fine, coarse = FINEST_SIGMA, FINEST_SIGMA * 2**0.5
    # The picture's own blur, of about half a pixel, makes up the rest of the finest scale.
    smooth, step = _blurred(grey.astype(np.float32), 0.95), 1
    while min(smooth.shape) >= SMALLEST_LEVEL:
        yield _level(smooth, step, fine)
        smooth = _blurred(smooth, fine)
        yield _level(smooth, step, coarse)
        smooth, step = np.ascontiguousarray(_blurred(smooth, coarse)[::2, ::2]), 2 * step


def _blurred(values: Floats, sigma: float) -> Floats:
    side = 2 * round(2.5 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(values, (side, side), sigma))


def _level(smooth: Floats, step: int, sigma: float) -> _Level:
    laplacian, stretch, shear = (
        np.asarray(cv2.filter2D(smooth, -1, kernel * (sigma**2 / 2)), np.float32)
        for kernel in (LAPLACIAN, STRETCH, SHEAR)
    )
    weaker = np.abs(laplacian)
    weaker -= cv2.magnitude(stretch, shear, stretch)
    peaks = np.asarray(cv2.dilate(weaker, np.ones((3, 3), np.uint8), shear), np.float32)
    return _Level(step, sigma, laplacian, weaker, peaks)


def _maxima(finer: _Level | None, own: _Level, coarser: _Level | None, most: int | None) -> Blobs:
    weaker = own.weaker
    highest = (weaker >= own.peaks) & (weaker > FAINTEST)
    highest[[0, -1]] = highest[:, [0, -1]] = False
    pixels = np.flatnonzero(highest)
    if most is not None and len(pixels) > most:
        pixels = pixels[np.argpartition(-weaker.take(pixels), most)[:most]]
    y, x = np.divmod(pixels, weaker.shape[1])
    value = weaker[y, x]

    def beside(other: _Level | None) -> Floats:
        if other is None:
            return 0.9 * value
        values = other.peaks if other.step <= own.step else other.weaker
        return np.asarray(values[y * own.step // other.step, x * own.step // other.step])

    below, above = beside(finer), beside(coarser)
    kept = (value >= below) & (value > above)
    y, x, value, below, above = y[kept], x[kept], value[kept], below[kept], above[kept]
    stronger = np.abs(own.laplacian)
    stronger *= 2
    stronger -= weaker
    return Blobs(
        own.step * (x + _vertex(weaker[y, x - 1], value, weaker[y, x + 1])),
        own.step * (y + _vertex(weaker[y - 1, x], value, weaker[y + 1, x])),
        own.step * own.sigma * 2 ** (_vertex(below, value, above) / 2),
        np.copysign(value, -own.laplacian[y, x]),
        cv2.blur(stronger, CLUTTER_WINDOW)[y, x] + NOISE,
    )


def _vertex(before: Floats, peak: Floats, after: Floats) -> Floats:
    """Return where a parabola through three values peaks, in steps from the middle one."""
    return np.asarray((before - after) / np.minimum(2 * (before - 2 * peak + after), -1e-6))
