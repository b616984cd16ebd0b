"""Lay one picture over another that may be a turned, cropped or re-windowed copy of it."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from likecase.arrays import Bytes, Floats, Pixels
from likecase.features.copies.landmarks import Landmarks, find_landmarks
from likecase.features.copies.pose import find_pose

COARSE, FINE = 64, 128
"""The sides of the squares in which points are tracked."""
POINTS = 40
FEWEST_POINTS, FIRM = 8, 30
AGREEING = 0.4
"""The share of the points that must move as one. The rest may be cut off or written over."""
LARGEST_ZOOM = 1.7
LEAST_SUPPORT, SURE_SUPPORT = 1.5, 4.0
"""Of a pose: to be tried at all, and to be taken though no point can be followed."""
LEAST_LIKENESS = 0.7
STRETCHED = 0.04
"""The difference in aspect from which landmarks may fail to recognise each other."""
STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02


@dataclass(frozen=True, eq=False)
class Picture:
    """Grey levels, with what is worked out once however many others they are compared with."""

    levels: Bytes
    landmarks: Landmarks

    @classmethod
    def of(cls, levels: Bytes) -> "Picture":
        return cls(levels, find_landmarks([levels])[0])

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


class Registration(NamedTuple):
    affine: Floats
    """From the fixed picture's (x, y, 1) to the moving one's. Shape: (2, 3)."""
    is_firm: bool
    """Whether so many points agree on it that it is right to a fraction of a pixel."""


def register(fixed: Picture, moving: Picture) -> Registration | None:
    """Return how one picture lies in another, or None if no affine fits.

    The landmarks give a first guess, or else the one picture is stretched over the other. Points
    are then followed by pyramidal Lucas-Kanade, and RANSAC finds the motion that they share.
    """
    into = _resizing(fixed.levels.shape, (FINE, FINE))
    out = _resizing((FINE, FINE), moving.levels.shape)
    enlarge = _resizing((COARSE, COARSE), (FINE, FINE))

    def refined(rough: Floats, picture: Bytes, points: Floats, share: float) -> Registration | None:
        laid = warped(picture, rough[:2], (FINE, FINE))
        rest, agreeing = _motion(fixed.fine, laid, points, share, levels=1, tolerance=0.5)
        if agreeing and _likeness(fixed.fine, picture, rough @ rest) > LEAST_LIKENESS:
            return Registration((out @ rough @ rest @ into)[:2], agreeing >= FIRM)
        return None

    pose = find_pose(fixed.landmarks, moving.landmarks)
    if pose is not None and pose.support >= LEAST_SUPPORT:
        rough = np.linalg.inv(out) @ np.vstack([pose.affine, (0, 0, 1)]) @ np.linalg.inv(into)
        blobs = fixed.landmarks["place"][fixed.landmarks["radius"] > 0]
        points = _moved(np.column_stack([blobs.real, blobs.imag]), into)
        points = np.vstack([_moved(fixed.corners, enlarge), points])
        picture = 255 - moving.fine if pose.inverted else moving.fine
        if found := refined(rough, picture, points, AGREEING * 0.75):
            return found
        if pose.support >= SURE_SUPPORT or _likeness(fixed.fine, picture, rough) > LEAST_LIKENESS:
            return Registration(pose.affine, is_firm=False)
    if abs(np.log(np.divide(*fixed.levels.shape) / np.divide(*moving.levels.shape))) < STRETCHED:
        return None
    stretch, agreeing = _motion(
        fixed.coarse, moving.coarse, fixed.corners, AGREEING, levels=2, tolerance=0.8
    )
    rough = enlarge @ stretch @ np.linalg.inv(enlarge)
    corners = _moved(fixed.corners, enlarge)
    return refined(rough, moving.fine, corners, AGREEING) if agreeing else None


def warped(picture: Pixels, affine: Floats, shape: tuple[int, ...]) -> Pixels:
    """Return a picture on another grid, whose pixels `affine` maps to the picture's own."""
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, affine, shape[::-1], None, flags, cv2.BORDER_REPLICATE)


def _motion(
    fixed: Bytes, moving: Bytes, points: Floats, share: float, *, levels: int, tolerance: float
) -> tuple[Floats, int]:
    """Return the affine, 3 x 3, that a share of the points follow, and how many do; or 0."""
    none, needed = (np.eye(3), 0), max(share * len(points), FEWEST_POINTS)
    if len(points) < needed:
        return none
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        fixed, moving, points, points.copy(), winSize=(12, 12), maxLevel=levels, criteria=STOP
    )
    if (kept := followed[:, 0] > 0).sum() < needed:
        return none
    affine, agree = cv2.estimateAffine2D(
        points[kept], moved[kept], ransacReprojThreshold=tolerance, maxIters=60
    )
    if affine is None or agree.sum() < needed:
        return none
    if np.abs(affine[:, :2] - np.eye(2)).max() > LARGEST_ZOOM - 1:
        return none
    return np.vstack([affine, (0, 0, 1)]), int(agree.sum())


def _likeness(fixed: Bytes, moving: Bytes, affine: Floats) -> float:
    """Return how well the detail correlates in the best tiles. It stops most look-alikes early."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(moving, affine[:2], fixed.shape, None, flags, cv2.BORDER_REPLICATE)
    one, other = (each - cv2.blur(each, (5, 5)) for each in np.array([fixed, laid], np.float32))
    both, ours, theirs = tile_means(np.array([one * other, one * one, other * other]), (8, 8))
    return float(np.sort(both / np.sqrt((ours + 2) * (theirs + 2)))[-4:].mean())


def tile_means(pictures: Floats, tiles: tuple[int, int]) -> Floats:
    """Average pictures of (..., rows, columns) over tiles. Shape: (..., tiles)."""
    down, across = map(_averaging, tiles, pictures.shape[-2:])
    return np.asarray(down @ pictures @ across.T, float).reshape(*pictures.shape[:-2], -1)


@cache
def _averaging(tiles: int, side: int) -> Floats:
    eye = np.eye(side, dtype=np.float32)
    return np.asarray(cv2.resize(eye, (side, tiles), interpolation=cv2.INTER_AREA), np.float32)


def _moved(points: Floats, affine: Floats) -> Floats:
    return np.asarray(points @ affine[:2, :2].T + affine[:2, 2], np.float32)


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
