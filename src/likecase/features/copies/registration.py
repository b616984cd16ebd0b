"""Lay one picture over another that may be a cropped, resized or re-windowed copy of it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from likecase.arrays import Bytes, Floats, Pixels

COARSE, FINE = 64, 128
"""The sides of the squares in which points are tracked."""
POINTS = 40
FEWEST_POINTS = 8
AGREEING = 0.4
"""The share of the points that must move as one. The rest may be cut off or written over."""
LARGEST_ZOOM = 1.7
STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02


@dataclass(frozen=True, eq=False)
class Picture:
    """Grey levels, with what is worked out once however many others they are compared with."""

    levels: Bytes

    @cached_property
    def coarse(self) -> Bytes:
        return _contrast(self.levels, COARSE)

    @cached_property
    def fine(self) -> Bytes:
        return _contrast(self.levels, FINE)

    @cached_property
    def corners(self) -> Floats:
        """Points of `coarse` that can be tracked. Shape: (points, 2)."""
        inner = np.pad(np.ones((COARSE - 8, COARSE - 8), np.uint8), 4)
        found = cv2.goodFeaturesToTrack(self.coarse, POINTS, 0.03, 5, mask=inner, blockSize=5)
        return (
            np.zeros((0, 2), np.float32) if found is None else np.asarray(found[:, 0], np.float32)
        )


def register(fixed: Picture, moving: Picture) -> Floats | None:
    """Return the affine from `fixed`'s pixels to `moving`'s, 2 x 3, or None if none fits.

    Points are followed by pyramidal Lucas-Kanade, and RANSAC finds the motion that they share.
    Most pictures that are merely alike fail the coarse pass, which is cheap.
    """
    rough = _motion(fixed.coarse, moving.coarse, fixed.corners, levels=2, tolerance=0.8)
    if rough is None:
        return None
    enlarge = _resizing((COARSE, COARSE), (FINE, FINE))
    rough = enlarge @ rough @ np.linalg.inv(enlarge)
    points = cv2.transform(fixed.corners[np.newaxis], enlarge[:2])[0]
    laid = warped(moving.fine, rough[:2], (FINE, FINE))
    rest = _motion(fixed.fine, laid, points, levels=1, tolerance=0.5)
    if rest is None:
        return None
    into = _resizing(fixed.levels.shape, (FINE, FINE))
    out = _resizing((FINE, FINE), moving.levels.shape)
    return np.asarray(out @ rough @ rest @ into)[:2]


def warped(picture: Pixels, affine: Floats, shape: tuple[int, ...]) -> Pixels:
    """Return a picture on another grid, whose pixels `affine` maps to the picture's own."""
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, affine, shape[::-1], None, flags, cv2.BORDER_REPLICATE)


def _motion(
    fixed: Bytes, moving: Bytes, points: Floats, *, levels: int, tolerance: float
) -> Floats | None:
    needed = max(AGREEING * len(points), FEWEST_POINTS)
    if len(points) < needed:
        return None
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        fixed, moving, points, points.copy(), winSize=(12, 12), maxLevel=levels, criteria=STOP
    )
    if (kept := followed[:, 0] > 0).sum() < needed:
        return None
    affine, agree = cv2.estimateAffine2D(
        points[kept], moved[kept], ransacReprojThreshold=tolerance, maxIters=60
    )
    if affine is None or agree.sum() < needed:
        return None
    if np.abs(affine[:, :2] - np.eye(2)).max() > LARGEST_ZOOM - 1:
        return None
    return np.vstack([affine, (0, 0, 1)])


def _contrast(levels: Bytes, side: int) -> Bytes:
    """Return a square of local contrast, which changes little with the window."""
    method = cv2.INTER_AREA if side < min(levels.shape) else cv2.INTER_LINEAR
    square = cv2.resize(levels, (side, side), interpolation=method).astype(np.float32)
    around = (side // 4 + 1,) * 2
    detail = square - cv2.blur(square, around)
    spread = cv2.blur(np.abs(detail), around) + 2
    return np.asarray(np.clip(128 + 40 * detail / spread, 0, 255), np.uint8)


def _resizing(old: tuple[int, ...], new: tuple[int, ...]) -> Floats:
    """Map (x, y, 1) as `cv2.resize` does between shapes of (rows, columns)."""
    down, across = np.divide(new, old)
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
