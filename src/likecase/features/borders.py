"""Find what surrounds a scan: even borders, and what its header puts outside the picture."""

from functools import reduce

import cv2
import numpy as np

from likecase.arrays import Booleans, Bytes, Floats, Integers
from likecase.records import Image

TOLERANCE, RIPPLE = 6, 30
"""In grey levels: the noise of a collimated strip, and the ringing of a JPEG."""
EVEN_SHARE, EDGE_SHARE = 0.94, 0.5
"""How much of a border's line has its level, and how much of the line past its edge has not."""
SAMPLES = 64
EDGE_WIDTH = 3
SLANT = 0.06
"""How far a bright border's edge may stray from straight, as a share of its length."""
LEAST_LEFT = 0.15
"""The share of each side's length that is taken to be scan, whatever it shows."""


def outside_apertures(image: Image) -> Booleans | None:
    """Mark the stored pixels that a collimator, a shutter or an ultrasound's regions leave out."""
    if not image.header.apertures:
        return None
    outside = np.zeros(image.pixels.shape[:2], bool)
    for polygon in image.header.apertures:
        corners = polygon.clip(-(2**15), 2**15).round().astype(np.int32)
        outside |= cv2.fillPoly(np.zeros(outside.shape, np.uint8), [corners], (1,)) == 0
    # Headers outlast cropping and resizing, and then describe another grid.
    return outside if 0 < outside.mean() < 1 - LEAST_LEFT**2 else None


def even_borders(picture: Bytes) -> Booleans | None:
    """Mark the bars and frames, of any level or colour, that end at a straight edge."""
    channels = np.atleast_3d(picture)
    ends = np.array([[0, picture.shape[0]], [0, picture.shape[1]]])
    whole, before = ends.copy(), None
    while before is None or (ends != before).any():  # A frame may lie around bars.
        before = ends.copy()
        for axis in (0, 1):
            for side, step in ((0, 1), (1, -1)):
                inner = channels[slice(*ends[0]), slice(*ends[1])].swapaxes(0, axis)
                room = len(inner) - int(LEAST_LEFT * picture.shape[axis])
                ends[axis, side] += step * _border_width(inner[::step][:room])
    scan = channels[slice(*ends[0]), slice(*ends[1])]
    # Where nothing is left, the even area was the subject, as with a phantom.
    if (ends == whole).all() or np.ptp(scan[::3, ::3]) <= TOLERANCE:
        return None
    border = np.ones(picture.shape[:2], bool)
    border[slice(*ends[0]), slice(*ends[1])] = False
    return border


def _border_width(lines: Bytes) -> int:
    """Return how many of (lines, length, channels) are a border, counted from the first."""
    if len(lines) <= EDGE_WIDTH or lines.shape[1] < SAMPLES // 4:
        return 0
    sampled = lines[:, :: max(lines.shape[1] // SAMPLES, 1)]
    level = np.sort(sampled[0], axis=0)[sampled.shape[1] // 2].astype(np.int16)
    bright = bool(level.max() > 4 * TOLERANCE)
    if not _evenness(_offsets(sampled[:1], level), ripples=bright)[1][0]:
        return 0
    offsets = _offsets(sampled, level)
    shares, even = _evenness(offsets, ripples=bright)
    width = even.argmin()
    slanting = shares[width : width + int(SLANT * lines.shape[1])]
    # A collimator is seldom quite square to the plate. On black, that is how a body begins.
    if bright and width and len(slanting) and slanting[0] > EDGE_SHARE and slanting.min() < 0.02:
        width += int((slanting < 0.02).argmax())
    # A gradient drifts out of the tolerance too, but has no step.
    steps = _shares(offsets[width + 1 :][:EDGE_WIDTH] > 2 * TOLERANCE) > EDGE_SHARE
    if not width or not steps.any():
        return 0
    # A bright border bleeds into the next lines when a picture is resized or compressed.
    return int(width + (steps.argmax() + 1 if bright else 0))


def _offsets(lines: Bytes, level: Integers) -> Integers:
    """Return how far each pixel is from a level or colour. Shape: (lines, length)."""
    return np.asarray(reduce(np.maximum, (abs(lines[..., i] - v) for i, v in enumerate(level))))


def _evenness(offsets: Integers, *, ripples: bool) -> tuple[Floats, Booleans]:
    """Return the share of each line that has the level, and whether that makes it even.

    With `ripples`, allow for a JPEG's ringing near a sharp edge.
    """
    even = (shares := _shares(offsets <= TOLERANCE)) >= EVEN_SHARE
    if ripples:
        even |= (shares > EDGE_SHARE) & (_shares(offsets <= RIPPLE) >= EVEN_SHARE)
    return shares, even


def _shares(marked: Booleans) -> Floats:
    return np.asarray(np.add.reduce(marked, axis=1, dtype=np.int32) / marked.shape[1])
