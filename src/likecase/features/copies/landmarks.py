"""A picture's strongest blobs, described so that turning, mirroring and inverting change nothing.

Each is sampled on rings around it, and each ring is kept as its first Fourier harmonics. Turning
multiplies those by a phase, mirroring conjugates them, and inverting negates them.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Bytes, Floats, Integers, ranks_within, unit

Landmarks = NDArray[np.void]
"""Records of LANDMARK. A picture has COUNT, and those that it lacks have a radius of 0."""
Harmonics = NDArray[np.complexfloating[Any, Any]]

COUNT = 16
RINGS, HARMONICS, RAYS = 6, 5, 16
LANDMARK = np.dtype([("place", "c8"), ("radius", "f4"), ("rings", "i1", (RINGS, HARMONICS, 2))])
"""`place` is x + iy, in the picture's pixels."""
SIDE = 64
SCALES = 1.15 * np.sqrt(2) ** np.arange(-1, 5)
"""Of the Gaussians, in pixels of a picture of SIDE. Blobs lie between the first and the last."""
REACH = 5
"""The outer ring's radius, in scales."""
FAINTEST = 0.3
MARGIN = 3
BATCH = 16
"""Pictures whose scales fit a core's cache together."""

_RADII = np.linspace(0.2, 1, RINGS)
_PATTERN = np.outer(_RADII, np.exp(2j * np.pi * np.arange(RAYS) / RAYS)).astype("c8").ravel()
_WEIGHTS = np.outer(np.sqrt(_RADII), [0.4] + [1] * (HARMONICS - 1)).astype(np.float32)
_INNER, _OUTER = np.triu_indices(RINGS)
_TWICE = np.array([1, -2, 1], np.float32)
_TWIST = np.outer([-0.5, 0, 0.5], [-0.5, 0, 0.5]).astype(np.float32)


def find_landmarks(pictures: Sequence[Bytes]) -> Landmarks:
    """Return the landmarks of grey thumbnails. Shape: (pictures, COUNT)."""
    found = np.zeros((len(pictures), COUNT), LANDMARK)
    for start in range(0, len(pictures), BATCH):
        _fill(found[start : start + BATCH], pictures[start : start + BATCH])
    return found


def harmonics(landmarks: Landmarks) -> Harmonics:
    """Return the rings' harmonics, at length 1 together. Shape: (..., RINGS, HARMONICS)."""
    values = landmarks["rings"].astype(np.float32)
    flat = unit(values.reshape(*landmarks.shape, 2 * RINGS * HARMONICS))
    return flat.view(np.complex64).reshape(values.shape[:-1])


def invariants(landmarks: Landmarks) -> Floats:
    """Return unit vectors of how the rings' harmonics lie to each other. Shape: (n, 105)."""
    own = harmonics(landmarks)
    own /= np.sqrt(np.linalg.norm(own, axis=1, keepdims=True) + 1e-6)
    products = (own[:, _INNER] * own[:, _OUTER].conj()).real
    products[:, _INNER != _OUTER] *= np.sqrt(2)
    return unit(products.reshape(len(own), len(_INNER) * HARMONICS))


def _fill(found: Landmarks, pictures: Sequence[Bytes]) -> None:
    shrunk = np.array([max(picture.shape) / SIDE for picture in pictures])
    sizes = np.maximum(np.round([p.shape for p in pictures] / shrunk[:, None]).astype(int), 1)
    squares = np.array([_square(*each) for each in zip(pictures, sizes.tolist(), strict=True)])
    gaussians = _gaussians()[:, np.newaxis]
    blurred = gaussians @ squares @ gaussians.swapaxes(2, 3)  # (scale, picture, y, x)
    strength = _blob_strength(blurred)
    peaks, ranks = _strongest(strength, sizes)
    if not len(ranks):
        return
    level, picture, y, x = (peaks + _offsets(strength, peaks)).T
    places, radii = x + 1j * y, REACH * SCALES[0] * np.sqrt(2) ** level
    rings = _rings(blurred, peaks, places, radii, sizes[peaks[:, 1]])
    own, zoom = (peaks[:, 1], ranks), shrunk[picture.astype(int)]
    found["place"][own] = (places + 0.5 + 0.5j) * zoom - 0.5 - 0.5j
    found["radius"][own] = radii * zoom
    found["rings"][own] = rings


def _square(picture: Bytes, size: Sequence[int]) -> Floats:
    """Shrink a picture, and replace its levels by their ranks, which no window changes."""
    rows, columns = size
    small = cv2.resize(cv2.medianBlur(picture, 3), (columns, rows), interpolation=cv2.INTER_AREA)
    # A background of one level would else take up most of the range.
    counts = np.minimum(np.bincount(small.ravel(), minlength=256), small.size / 192)
    ranks = (counts.cumsum() - counts / 2) * (255 / counts.sum())
    padded = cv2.copyMakeBorder(small, 0, SIDE - rows, 0, SIDE - columns, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.LUT(padded, ranks.astype(np.float32)), np.float32)


@cache
def _gaussians() -> Floats:
    """Return blurs as matrices, which at this size are quicker than filters."""
    eye = np.eye(SIDE, dtype=np.float32)
    return np.array([cv2.GaussianBlur(eye, (1, 0), 0, sigmaY=scale) for scale in SCALES])


def _blob_strength(blurred: Floats) -> Floats:
    """Return the Hessian's determinant, which is as high for a dark blob as for a bright one."""
    strength = np.empty_like(blurred)
    for scale, level, own in zip(SCALES, blurred, strength, strict=True):
        rows = level.reshape(-1, SIDE)
        xx, yy, xy = (cv2.filter2D(rows, -1, k) for k in (_TWICE[None], _TWICE[:, None], _TWIST))
        own[:] = (cv2.multiply(xx, yy) - cv2.multiply(xy, xy)).reshape(own.shape)
        own *= np.float32(scale**4)
    return np.sqrt(np.maximum(strength, 0, out=strength), out=strength)


def _strongest(strength: Floats, sizes: Integers) -> tuple[Integers, Integers]:
    """Return maxima as rows of (scale, picture, y, x), and each one's rank in its picture."""
    around = cv2.dilate(strength.reshape(-1, SIDE), np.ones((3, 3))).reshape(strength.shape)
    highest = np.maximum(np.maximum(around[:-2], around[2:]), np.maximum(around[1:-1], FAINTEST))
    places = np.flatnonzero(strength[1:-1] >= highest) + strength[0].size
    peaks = np.column_stack(np.unravel_index(places, strength.shape))
    room = np.minimum(peaks[:, 2:], sizes[peaks[:, 1]] - 1 - peaks[:, 2:]).min(axis=1)
    # What reaches past the picture's edge looks otherwise in a cropped copy.
    worth = strength.ravel()[places] * np.minimum(room / (REACH * SCALES[peaks[:, 0]]), 1)
    order = np.argsort(-worth, kind="stable")
    peaks = peaks[order[room[order] >= MARGIN]]
    ranks = ranks_within(peaks[:, 1])
    return peaks[ranks < COUNT], ranks[ranks < COUNT]


def _offsets(strength: Floats, peaks: Integers) -> Floats:
    """Return where parabolas put the maxima, between the scales and the pixels."""
    offsets, top = np.zeros(peaks.shape), strength[*peaks.T]
    for axis in (0, 2, 3):
        step = np.eye(4, dtype=int)[axis]
        before, after = strength[*(peaks - step).T], strength[*(peaks + step).T]
        offsets[:, axis] = (before - after) / np.minimum(2 * (before + after - 2 * top), -1e-6)
    return offsets


def _rings(
    blurred: Floats, peaks: Integers, places: Harmonics, radii: Floats, sizes: Integers
) -> Integers:
    """Sample the detail that is a little finer than each blob. Shape: (n, RINGS, HARMONICS, 2)."""
    points = (places[:, None] + radii[:, None] * _PATTERN).astype(np.complex64)
    x = np.clip(points.real, 0, sizes[:, 1:] - 1).astype(np.float32)
    y = np.clip(points.imag, 0, sizes[:, :1] - 1) + SIDE * peaks[:, 1:2]
    rows, height = blurred.reshape(-1, SIDE), blurred[0].size // SIDE
    sharper, softer = (
        cv2.remap(rows, x, (y + height * level).astype(np.float32), cv2.INTER_LINEAR)
        for level in (peaks[:, :1] - 1, peaks[:, :1] + 1)
    )
    spectra = np.fft.rfft((sharper - softer).reshape(-1, RINGS, RAYS))[..., :HARMONICS] * _WEIGHTS
    values = np.stack([spectra.real, spectra.imag], axis=3)
    peak = np.abs(values).max(axis=(1, 2, 3), keepdims=True)
    return np.asarray(np.round(127 * values / np.maximum(peak, 1e-6)), np.int8)
