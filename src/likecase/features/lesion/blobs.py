"""Detect compact blobs, bright or dark, at every scale of a grey picture."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Bytes, Floats, Integers

FINEST_SIGMA = 1.1
"""In pixels. It answers best to a blob three or four pixels wide."""
SMALLEST_LEVEL = 16
FAINTEST = 0.1
"""The least response, in grey levels."""
NOISE = 0.5
"""Clutter, in grey levels, that even a flat picture is taken to have."""
CLUTTER_SIDE = 13
NEIGHBOURHOOD = np.ones((3, 3), np.uint8)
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
    stronger: Floats
    peaks: Floats
    """The greatest of `weaker` in each 3 x 3 pixels."""


class _Maxima(NamedTuple):
    """What is read off the levels. From `finer` on: the weaker curvature, at and around each."""

    x: NDArray[Any]
    y: NDArray[Any]
    step: NDArray[Any]
    sigma: Floats
    laplacian: Floats
    clutter: Floats
    finer: Floats
    coarser: Floats
    value: Floats
    left: Floats
    right: Floats
    up: Floats
    down: Floats


def detect_blobs(grey: Bytes, *, most: int | None = None) -> Blobs:
    """Return the maxima over place and scale of the Hessian's weaker curvature.

    An edge or a vessel along the picture curves in one direction only, and so scores nothing.
    With `most`, only so many of each scale are looked at: the strongest.
    """
    found = [_Maxima(*np.zeros((len(_Maxima._fields), 0)))]
    finer = own = None
    for coarser in chain(_levels(grey), [None]):
        if own is not None:
            found.append(_maxima(finer, own, coarser, most))
        finer, own = own, coarser
    at = _Maxima(*(np.concatenate(each, dtype=np.float32) for each in zip(*found, strict=True)))
    return Blobs(
        at.step * (at.x + _vertex(at.left, at.value, at.right)),
        at.step * (at.y + _vertex(at.up, at.value, at.down)),
        at.step * at.sigma * 2 ** (_vertex(at.finer, at.value, at.coarser) / 2),
        np.copysign(at.value, -at.laplacian),
        at.clutter + NOISE,
    )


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
    stronger, spread = np.abs(laplacian), cv2.magnitude(stretch, shear, stretch)
    weaker = np.subtract(stronger, spread, out=shear)
    stronger += spread
    peaks = np.asarray(cv2.dilate(weaker, NEIGHBOURHOOD, spread), np.float32)
    return _Level(step, sigma, laplacian, weaker, stronger, peaks)


def _maxima(finer: _Level | None, own: _Level, coarser: _Level | None, most: int | None) -> _Maxima:
    weaker, width = own.weaker, own.weaker.shape[1]
    highest = weaker >= own.peaks
    highest &= weaker > FAINTEST
    highest[0] = highest[-1] = highest[:, 0] = highest[:, -1] = False
    pixels = highest.ravel().nonzero()[0]
    if most is not None and len(pixels) > most:
        pixels = pixels[(-weaker.take(pixels)).argpartition(most)[:most]]
    y, x = np.divmod(pixels, width)
    value = weaker.take(pixels)

    def beside(other: _Level | None) -> Floats:
        if other is None:
            return 0.9 * value
        values = other.peaks if other.step <= own.step else other.weaker
        return np.asarray(values[y * own.step // other.step, x * own.step // other.step])

    below, above = beside(finer), beside(coarser)
    kept = ((value >= below) & (value > above)).nonzero()[0]
    pixels, y, x = pixels[kept], y[kept], x[kept]
    step, sigma = np.full(len(kept), own.step), np.full(len(kept), own.sigma)
    cross = weaker.take(np.add.outer((0, -1, 1, -width, width), pixels))
    curvatures = own.laplacian.take(pixels), _means_around(own.stronger, y, x)
    return _Maxima(x, y, step, sigma, *curvatures, below[kept], above[kept], *cross)


def _means_around(values: Floats, y: Integers, x: Integers) -> Floats:
    """Return the mean of a window around each point.

    A few windows are quicker to read than all are to blur.
    """
    if 4 * CLUTTER_SIDE**2 * len(y) > values.size:
        return np.asarray(cv2.blur(values, (CLUTTER_SIDE, CLUTTER_SIDE))[y, x])
    rows, columns = _windows(len(values))[y] * values.shape[1], _windows(values.shape[1])[x]
    windows = values.take(rows[:, :, None] + columns[:, None]).reshape(-1, CLUTTER_SIDE**2)
    return np.asarray(np.einsum("ij->i", windows) / CLUTTER_SIDE**2)


@lru_cache(64)
def _windows(length: int) -> Integers:
    """Return the places around each, mirrored at the ends. Shape: (length, CLUTTER_SIDE)."""
    places = np.pad(np.arange(length), CLUTTER_SIDE // 2, "reflect")
    return np.lib.stride_tricks.sliding_window_view(places, CLUTTER_SIDE)


def _vertex(before: Floats, peak: Floats, after: Floats) -> Floats:
    """Return where a parabola through three values peaks, in steps from the middle one."""
    return np.asarray((before - after) / np.minimum(2 * (before - 2 * peak + after), -1e-6))
