"""Tell whether pictures are the consecutive slices of one scan, or merely of one kind.

Different people's pictures can be much alike, so likeness is not enough. In a scan, a slice is
nearer to its neighbour than to the slice beyond, and no step is a jump. Steps are 1 less the
correlation of detail: about 0.2 between slices 5 mm apart, and 0.7 to 1 between people.
"""

from collections import deque
from collections.abc import Iterable

import cv2
import numpy as np

from likecase.arrays import Bytes, Floats, unit
from likecase.features.display import grey_square
from likecase.features.image.grid import DARK

FEWEST = 8
"""Fewer pictures could be in such an order by chance."""
SHORT, LONGEST_IN_SHORT = 18, 0.4
"""A short run may be two people's scans that happen to meet, so it must have no long step."""
SIDE = 96
ORDERED = 0.9
"""The share of the slices that must be nearer to their neighbour than to the next."""
USUAL_STEP = 0.6
JUMPS = (0.25, 2.0), (0.7, 1.5)
"""A step of over the first length is a jump if it is so many times as long as one beside it."""
PARTLY_SEEN = 0.6
"""An end slice that shows under this share of its neighbour's subject may differ in any way."""


def are_consecutive(pictures: Iterable[Bytes]) -> bool:
    """Judge display pictures in order, passing over blank ones. It stops at the first jump."""
    recent: deque[Floats] = deque(maxlen=2)
    steps: list[float] = []
    strides: list[float] = []
    areas: list[float] = []
    for picture in pictures:
        small = grey_square(picture, SIDE)
        if not (area := float(np.mean(small > DARK))) or not np.ptp(small):
            continue
        detail = cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 4)
        vector = unit(np.ravel(detail))
        for apart, earlier in zip((steps, strides), reversed(recent), strict=False):
            apart.append(float(1 - earlier @ vector))
        recent.append(vector)
        areas.append(area)
        if len(steps) > 2 and _is_jump(steps[-2], min(steps[-3], steps[-1])):
            return False
        if len(steps) == 2 * FEWEST and np.min(steps) > USUAL_STEP:
            return False
    if len(areas) < FEWEST or np.median(steps) > USUAL_STEP:
        return False
    if len(areas) < SHORT and max(steps) > LONGEST_IN_SHORT:
        return False
    for end, next_to in ((0, 1), (-1, -2)):
        if _is_jump(steps[end], steps[next_to]) and areas[end] > PARTLY_SEEN * areas[next_to]:
            return False
    return bool(np.less([steps[1:], steps[:-1]], strides).mean() >= ORDERED)


def _is_jump(step: float, beside: float) -> bool:
    return any(step > max(least, times * beside) for least, times in JUMPS)
