"""Describe a region by the patch tokens under it and around it."""

import cv2
import numpy as np

from likecase.arrays import Booleans, Floats, unit
from likecase.features.image.codes import Patches
from likecase.features.image.grid import Grid

CONTEXT_WEIGHT = 0.7


def describe_region(patches: Patches, mask: Booleans) -> Floats:
    """Return a unit vector in three equal parts: the region, a ring around it, the whole image.

    `mask` is upright, and covers the whole image at any resolution.
    """
    cover = coverage(patches.grid, mask)
    ring = cv2.dilate(cover, np.ones((3, 3), np.uint8)) - cover
    kept = patches.grid.kept
    # Squaring favours the patches that lie wholly inside.
    weights = np.stack([cover[kept] ** 2, ring[kept] + 1e-6, np.ones(len(patches.codes))])
    return joined(weights.astype(np.float32) @ patches.tokens)


def joined(parts: Floats) -> Floats:
    """Turn sums of tokens, (..., 3, dimensions), into region vectors."""
    weighted = unit(parts) * np.array([[1], [CONTEXT_WEIGHT], [CONTEXT_WEIGHT]], np.float32)
    return unit(weighted.reshape(*parts.shape[:-2], 3 * parts.shape[-1]))


def coverage(grid: Grid, mask: Booleans) -> Floats:
    """Return how much of each patch a mask covers, scaled so that the most is 1."""
    left, top, right, bottom = grid.window
    rows, columns = grid.kept.shape
    down = _overlaps(np.linspace(top, bottom, rows + 1), mask.shape[0])
    across = _overlaps(np.linspace(left, right, columns + 1), mask.shape[1])
    used_rows, used_columns = mask.any(axis=1), mask.any(axis=0)
    used = mask[used_rows][:, used_columns].astype(np.float32)
    cover = (down[:, used_rows] @ used @ across[:, used_columns].T) * grid.kept
    if not cover.any():  # Drawn on the background: the nearest patch stands in.
        middle = (np.argwhere(mask).mean(axis=0) + 0.5) / mask.shape
        places = np.argwhere(grid.kept)
        centres = (places + 0.5) / (rows, columns) * (bottom - top, right - left) + (top, left)
        cover[*places[np.linalg.norm(centres - middle, axis=1).argmin()]] = 1
    return np.asarray(cover / cover.max(), np.float32)


def _overlaps(edges: Floats, pixels: int) -> Floats:
    """How much of each pixel lies in each span between `edges`. Shape: (spans, pixels)."""
    reached = np.clip(edges[:, None] * pixels - np.arange(pixels), 0, 1)
    return np.asarray(np.diff(reached, axis=0), np.float32)
