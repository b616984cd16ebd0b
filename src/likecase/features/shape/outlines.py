"""Find and describe the components of shape matching, in an image's own pixels."""

import cv2
import numpy as np

from likecase.arrays import Affine, Booleans, Floats
from likecase.features.display import show
from likecase.features.shape.segmentation import resized_mask, segment
from likecase.features.shape.signature import describe_shape
from likecase.geometry import Turn
from likecase.records import Image

MOST_PIECES = 32
GAP = np.ones((5, 5), np.uint8)
"""Pieces of a structure that this joins are one region."""


def pieces(mask: Booleans) -> list[Booleans]:
    """Split a structure into its separate lesions, the largest first."""
    count, numbers = cv2.connectedComponents(cv2.dilate(mask.astype(np.uint8), GAP))
    if count <= 2:
        return [mask] * (count - 1)
    numbers = numbers * mask
    largest = 1 + np.argsort(-np.bincount(numbers[mask], minlength=count)[1:])[: MOST_PIECES - 1]
    rest = mask & ~np.isin(numbers, largest)
    return [*(numbers == number for number in largest), *([rest] if rest.any() else [])]


def find_outlines(image: Image) -> list[Booleans]:
    """Return an image's automatic regions, largest first, in its own pixels."""
    turn = Turn.upright(image.affine)
    rows, columns = turn.apply(image.pixels).shape[:2]
    upright = (resized_mask(mask, rows, columns) for mask in segment(show(image)))
    return [turn.undo(mask) for mask in upright if mask.any()]


def describe_outline(
    mask: Booleans, affine: Affine | None, spacing: tuple[float, float] | None
) -> Floats:
    """Return a mask's shape as it is in the patient, whichever way its image is stored."""
    turn = Turn.upright(affine)
    return describe_shape(turn.apply(mask), spacing=turn.sides(*spacing or (1.0, 1.0)))
