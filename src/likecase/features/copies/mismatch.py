"""Tell a copy of a picture from the next slice of the same scan, which is almost as alike."""

from typing import NamedTuple

import cv2
import numpy as np

from likecase.arrays import Booleans, Floats, unit
from likecase.features.copies.registration import Picture, register, tile_means, warped
from likecase.features.extract import THUMBNAIL_SIDE

SCALE = 1.2
"""Of the detail that is compared, in pixels: above JPEG's noise, and below the anatomy's shape."""
TILES = 12
NOISE = 0.4
"""The energy that compression leaves at that scale, in grey levels squared."""
TEXTURED = 5.0
"""The energy from which a tile has something to compare."""
AGREEING = 0.7
"""The share of the textured tiles that decides. The rest may be written over."""
LEAST_OVERLAP = 0.5
RIM = np.ones((7, 7), np.uint8)
TOLERANCE = 0.018
"""The share of the detail that a copy may lose. MR slices 0.7 mm apart differ by thrice that."""
FOR_ANOTHER_WINDOW = 0.025
"""At most this is added, since windowing and then shrinking is not shrinking and then windowing."""
FOR_SMALL_IMAGES = 0.01
"""Added where a thumbnail is the whole image, so that nothing has averaged its artefacts away."""
FOR_TURNING = 0.015
"""Added where one picture is at a slant to the other, and so has been resampled twice more."""
WORTH_POLISHING = 25
POLISHING = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 1e-3


class _Overlap(NamedTuple):
    """Two pictures on one grid."""

    one: Floats
    other: Floats
    shared: Booleans
    """Where both show something."""


def mismatch(first: Picture, second: Picture) -> float:
    """Return how far two thumbnails differ in fine detail: under 1 for copies.

    It is the detail that they do not share, divided by the most that copies lose, and may be a
    little under 0. It is infinite if one cannot be laid over the other.
    """
    coarser, finer = sorted((first, second), key=lambda picture: picture.levels.size)
    if (found := register(coarser, finer)) is None:
        return np.inf
    affine = found.affine
    if abs(np.linalg.det(affine[:, :2])) < 0.9:  # It has more pixels, but more around them too.
        coarser, finer, affine = finer, coarser, np.linalg.inv(np.vstack([affine, (0, 0, 1)]))[:2]
    if (laid := _overlap(coarser, finer, affine)) is None:
        return np.inf
    across = np.abs(affine[0, :2])
    small, slanted = max(coarser.levels.shape) < THUMBNAIL_SIDE, across.min() > 0.03 * across.max()
    tolerance = TOLERANCE + small * FOR_SMALL_IMAGES + slanted * FOR_TURNING
    lost = _lost(laid, tolerance)
    if found.is_firm or not 1 < lost < WORTH_POLISHING:
        return lost
    laid = _overlap(coarser, finer, affine @ _correction(laid))
    return lost if laid is None else min(lost, _lost(laid, tolerance))


def _lost(laid: _Overlap, tolerance: float) -> float:
    """Return the `mismatch` of two pictures that are laid over each other."""
    one, other, shared = laid
    inner = _inner(shared)
    detail = _detail(one) * inner, _detail(other) * inner
    energies = [_tiled(each * each) + 1e-3 for each in detail]
    # A window loses what it clips, so only one of the two may be a function of the other.
    toned = [_detail(_toned(*each, shared)) * inner for each in ((one, other), (other, one))]
    unexplained = np.minimum(_residual(detail[0], toned[1]), _residual(detail[1], toned[0]))
    whole = _tiled(inner) > 0.5
    shares = (unexplained - NOISE / energies[0] - NOISE / energies[1])[whole]
    if len(texture := np.minimum(*energies)[whole]) < 4:
        return np.inf
    shares = np.sort(shares[texture >= min(TEXTURED, np.sort(texture)[-len(texture) // 4])])
    bent = max(map(_unlike, detail, toned))
    tolerance += min(bent / 5, FOR_ANOTHER_WINDOW)
    return float(shares[int(AGREEING * len(shares))] / tolerance)


def _correction(laid: _Overlap) -> Floats:
    """Return the affine, 3 x 3, that aligns all of the detail. A lone limb has few points."""
    detail = _detail(laid.one), _detail(_toned(laid.other, laid.one, laid.shared))
    start, mask = np.eye(2, 3, dtype=np.float32), _inner(laid.shared).astype(np.uint8)
    try:
        _, found = cv2.findTransformECC(*detail, start, cv2.MOTION_AFFINE, POLISHING, mask, 1)
    except cv2.error:  # It did not converge.
        return np.eye(3)
    return np.vstack([found, (0, 0, 1)])


def _overlap(coarser: Picture, finer: Picture, affine: Floats) -> _Overlap | None:
    shape, moving = coarser.levels.shape, finer.levels.astype(np.float32)
    shrinking = abs(np.linalg.det(affine[:, :2]))
    if shrinking > 1.5:
        moving = np.asarray(cv2.GaussianBlur(moving, (0, 0), 0.35 * np.sqrt(shrinking - 1)))
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    inside = cv2.warpAffine(np.ones(moving.shape, np.uint8), affine, shape[::-1], None, flags)
    smaller = min(inside.size, moving.size / shrinking)
    if min(shape) < TILES or cv2.countNonZero(inside) <= LEAST_OVERLAP * smaller:
        return None
    return _Overlap(coarser.levels.astype(np.float32), warped(moving, affine, shape), inside > 0)


def _inner(shared: Booleans) -> Floats:
    """Return 1 away from both pictures' edges, where their detail is their own, and else 0."""
    return np.asarray(cv2.erode(shared.view(np.uint8), RIM, borderValue=(0,)), np.float32)


def _toned(picture: Floats, like: Floats, shared: Booleans) -> Floats:
    """Give each grey level the mean that the other picture has where it occurs."""
    quarters = (4 * np.clip(picture, 0, 255)).astype(np.intp)
    bins = quarters[shared] >> 5
    counts = np.bincount(bins)
    ours, theirs = (
        np.bincount(bins, each[shared])[counts > 0] / counts[counts > 0] for each in (picture, like)
    )
    return np.interp(np.arange(1024) / 4, ours, theirs).astype(np.float32)[quarters]


def _detail(picture: Floats) -> Floats:
    sharper, softer = (cv2.GaussianBlur(picture, (0, 0), scale) for scale in (SCALE, 2 * SCALE))
    return np.asarray(sharper - softer, np.float32)


def _residual(target: Floats, source: Floats) -> Floats:
    """Return the share of each tile's energy that no gain and no blur of `source` accounts for."""
    blur = np.asarray(cv2.Laplacian(source, -1), np.float32)
    tt, ss, bb = (_tiled(each * each) + 1e-3 for each in (target, source, blur))
    ts, tb, sb = _tiled(target * source), _tiled(target * blur), _tiled(source * blur)
    explained = (ts**2 * bb - 2 * ts * tb * sb + tb**2 * ss) / (ss * bb - sb**2)
    return np.asarray(1 - explained / tt)


def _unlike(first: Floats, second: Floats) -> float:
    return 1 - float(unit(first.ravel()) @ unit(second.ravel())) ** 2


def _tiled(values: Floats) -> Floats:
    rows, columns = (max(side // TILES, 4) for side in values.shape)
    return tile_means(values, (rows, columns))
