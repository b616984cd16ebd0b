"""A picture's layout in 144 numbers, which writing on it and trimming its margins leave alone.

The encoder sees burned-in text, and describes an annotated copy as quite another picture.
"""

import cv2
import numpy as np

from likecase.arrays import Bytes, Floats, unit

SIDE = 12
BACKGROUND = 20
PEN = np.ones((3, 3), np.uint8)
LINE_OF_TEXT = np.ones((17, 17), np.uint8)
"""What cannot hold this square, in a thumbnail's pixels, is not the subject."""


def sketch(thumbnail: Bytes) -> Floats:
    """Return a unit vector of the ranks of the subject's grey levels. Shape: (144,)."""
    unmarked = cv2.morphologyEx(thumbnail, cv2.MORPH_OPEN, PEN)
    x, y, width, height = _subject(thumbnail)
    subject = unmarked[y : y + height, x : x + width] if width else unmarked
    ranks = cv2.equalizeHist(cv2.resize(subject, (4 * SIDE,) * 2, interpolation=cv2.INTER_AREA))
    cells = cv2.resize(ranks, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    return unit(cells.ravel() - cells.mean())


def _subject(thumbnail: Bytes) -> cv2.typing.Rect:
    bright = (cv2.blur(thumbnail, PEN.shape) > BACKGROUND).view(np.uint8)
    solid = cv2.morphologyEx(bright, cv2.MORPH_CLOSE, PEN)
    # Filled, since a narrow window may leave nothing of a head but its rim.
    rims, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(solid, rims, -1, (1,), cv2.FILLED)
    return cv2.boundingRect(cv2.morphologyEx(solid, cv2.MORPH_OPEN, LINE_OF_TEXT, borderValue=(0,)))
