"""Tell from two thumbnails whether one picture is the other, saved again."""

import cv2
import numpy as np

from likecase.arrays import Floats, unit
from likecase.features.display import resized
from likecase.features.extract import thumbnail_picture

SIDE = 96
SAME_PICTURE, SAME_PICTURE_RESIZED = 0.99, 0.96
"""The least correlation of detail. Recompressing leaves 0.995, and the next thin slice has 0.96."""


def detail_of(thumbnail: bytes) -> Floats:
    """Return a unit vector of a thumbnail's fine detail, which coarse anatomy does not share.

    Shape: (SIDE * SIDE,).
    """
    picture = resized(thumbnail_picture(thumbnail), SIDE, SIDE).astype(np.float32)
    levels = picture if picture.ndim == 2 else picture.mean(axis=2)
    detail = cv2.GaussianBlur(levels, (0, 0), 0.7) - cv2.GaussianBlur(levels, (0, 0), 2)
    return unit(np.ravel(detail))
