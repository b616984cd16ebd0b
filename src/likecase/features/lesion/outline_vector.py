"""One vector for an outlined lesion: its context, its close-up and its size."""

import numpy as np

from likecase.arrays import Booleans, Floats, unit
from likecase.features.image.grid import Grid

SMALL, LARGE = 0.5, 1.0
"""Widths in patches. The whole-image grid hardly sees a lesion below the first."""
SMALL_SHARES, LARGE_SHARES = (0.25, 0.55, 0.2), (0.62, 0.38, 0.0)
"""Of the similarity: for the context, the close-up and the size."""
SIZE_STEP = 0.35
LOG_SIZES = np.arange(20) * SIZE_STEP
"""From 1 mm to 770 mm."""


def width_in_patches(grid: Grid, mask: Booleans) -> float:
    """Return the side of a square with an upright mask's area, in patches of its image."""
    left, top, right, bottom = grid.window
    return float(np.sqrt(mask.mean() * grid.kept.size / ((right - left) * (bottom - top))))


def width_in_mm(mask: Booleans, *, extent: float) -> float:
    """Return the side of a square with a mask's area. `extent` is its longer side in mm."""
    return float(np.sqrt(np.count_nonzero(mask)) * extent / max(mask.shape))


def outline_vector(context: Floats, close: Floats, *, patches: float, mm: float) -> Floats:
    """Return a unit vector that leans on the close-up and the size more, the smaller the lesion.

    `context` and `close` are from `describe_region`, on the whole image and on its close-up,
    each of shape (3 n,). `patches` and `mm` are the lesion's width. Shape: (5 n + 20,).
    """
    large = np.interp(np.log(patches), np.log([SMALL, LARGE]), (0, 1))
    shares = (1 - large) * np.array(SMALL_SHARES) + large * np.array(LARGE_SHARES)
    away = np.clip(np.log(mm), 0, LOG_SIZES[-1]) - LOG_SIZES
    parts = context, close[: 2 * len(close) // 3], np.exp(-np.square(away / SIZE_STEP) / 2)
    weighted = [np.sqrt(share) * unit(part) for share, part in zip(shares, parts, strict=True)]
    return np.concatenate(weighted, dtype=np.float32)


def across_slices(vectors: Floats, areas: Floats) -> Floats:
    """Pool a lesion's vectors on neighbouring slices by their areas. (slices, n) becomes (n,)."""
    return unit(areas.astype(np.float32) @ vectors)
