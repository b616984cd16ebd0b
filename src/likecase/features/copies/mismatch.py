"""Tell a copy of a picture from the next slice of the same scan, which is almost as alike."""

import cv2
import numpy as np

from likecase.arrays import Floats, unit
from likecase.features.copies.registration import Picture, register, warped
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
TOLERANCE = 0.018
"""The share of the detail that a copy may lose. MR slices 0.7 mm apart differ by thrice that."""
FOR_ANOTHER_WINDOW = 0.025
"""At most this is added, since windowing and then shrinking is not shrinking and then windowing."""
FOR_SMALL_IMAGES = 0.01
"""Added where a thumbnail is the whole image, so that nothing has averaged its artefacts away."""


def mismatch(first: Picture, second: Picture) -> float:
    """Return the fine detail that two thumbnails do not share, over the most that copies lose.

    So it is under 1 for copies, and may be a little under 0. It is infinite if one cannot be laid
    over the other.
    """
    coarser, finer = sorted((first, second), key=lambda picture: picture.levels.size)
    laid = _overlap(coarser, finer)
    if laid is None:
        return np.inf
    one, other = laid
    detail = _detail(one), _detail(other)
    energies = [_tiled(each * each) + 1e-3 for each in detail]
    # A window loses what it clips, so only one of the two may be a function of the other.
    toned = _detail(_toned(one, like=other)), _detail(_toned(other, like=one))
    unexplained = np.minimum(_residual(detail[0], toned[1]), _residual(detail[1], toned[0]))
    shares = unexplained - NOISE / energies[0] - NOISE / energies[1]
    texture = np.minimum(*energies)
    shares = np.sort(shares[texture >= min(TEXTURED, np.sort(texture)[-len(texture) // 4])])
    bent = max(map(_unlike, detail, toned))
    small = max(coarser.levels.shape) < THUMBNAIL_SIDE
    tolerance = TOLERANCE + min(bent / 5, FOR_ANOTHER_WINDOW) + small * FOR_SMALL_IMAGES
    return float(shares[int(AGREEING * len(shares))] / tolerance)


def _overlap(coarser: Picture, finer: Picture) -> tuple[Floats, Floats] | None:
    """Return the part that both show, on the coarser one's grid."""
    affine = register(coarser, finer)
    if affine is None:
        return None
    shape, moving = coarser.levels.shape, finer.levels.astype(np.float32)
    shrinking = abs(np.linalg.det(affine[:, :2]))
    if shrinking > 1.5:
        moving = np.asarray(cv2.GaussianBlur(moving, (0, 0), 0.35 * np.sqrt(shrinking - 1)))
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    inside = cv2.warpAffine(np.ones(moving.shape, np.uint8), affine, shape[::-1], None, flags)
    rows, columns = (np.flatnonzero(inside.mean(axis) > 0.5) for axis in (1, 0))
    narrowest = min(len(rows), len(columns))
    if narrowest < TILES or len(rows) * len(columns) < LEAST_OVERLAP * inside.size:
        return None
    both = np.s_[rows[0] + 1 : rows[-1], columns[0] + 1 : columns[-1]]
    return coarser.levels[both].astype(np.float32), warped(moving, affine, shape)[both]


def _toned(picture: Floats, *, like: Floats) -> Floats:
    """Give each grey level the mean that the other picture has where it occurs."""
    quarters = (4 * np.clip(picture, 0, 255)).astype(np.intp)
    bins = quarters.ravel() >> 5
    counts = np.bincount(bins)
    ours, theirs = (
        np.bincount(bins, each.ravel())[counts > 0] / counts[counts > 0] for each in (picture, like)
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
    return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA).ravel().astype(float)
