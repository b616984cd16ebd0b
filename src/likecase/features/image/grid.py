"""Which part of an image the encoder sees, and how its patches lie there."""

from dataclasses import dataclass

import cv2
import numpy as np

from likecase.arrays import Booleans, Bytes, channel_maximum

DARK = 24
"""The grey level below which a smoothed picture counts as background."""
MAP_SIDE = 64


@dataclass(frozen=True, eq=False)
class Grid:
    """Where an image's patches lie."""

    window: tuple[float, float, float, float]
    """(left, top, right, bottom), as fractions of the upright image."""
    kept: Booleans
    """Which patches are not background. Shape: (rows, columns)."""


def foreground(picture: Bytes) -> Booleans:
    """Return where the subject is, dark parts inside it included. Shape: (64, 64)."""
    small = cv2.resize(picture, (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_AREA)
    bright = channel_maximum(small) > DARK
    if not bright.any():
        return ~bright
    # The hull, not the filled outline: in ultrasound a shadow joins a dark lesion to the border.
    hull = cv2.convexHull(cv2.findNonZero(bright.view(np.uint8)))
    return np.asarray(cv2.fillConvexPoly(np.zeros(bright.shape, np.uint8), hull, (1,)) > 0)


def lay_grid(picture: Bytes, *, patches: int) -> tuple[Grid, Bytes]:
    """Cover the subject with about so many square patches. Return them, and the picture under."""
    subject = foreground(picture).astype(np.uint8)
    x, y, across, down = cv2.boundingRect(subject)
    height, width = picture.shape[:2]
    left, right = x * width // MAP_SIDE, -(-(x + across) * width // MAP_SIDE)
    top, bottom = y * height // MAP_SIDE, -(-(y + down) * height // MAP_SIDE)
    aspect = np.clip((bottom - top) / (right - left), 1 / 4, 4)
    rows = round(np.sqrt(patches * aspect))
    columns = round(patches / rows)
    inside = subject[y : y + down, x : x + across].astype(np.float32)
    cover = cv2.resize(inside, (columns, rows), interpolation=cv2.INTER_AREA)
    window = left / width, top / height, right / width, bottom / height
    return Grid(window, cover >= min(0.1, cover.max())), picture[top:bottom, left:right]
