"""Describe a region by the patch tokens under it and around it."""

import cv2
import numpy as np

from likecase.arrays import Booleans, Floats, unit
from likecase.features.image.codes import Patches, decode
from likecase.features.image.grid import Grid

CONTEXT_WEIGHT = 0.7


def describe_region(patches: Patches, mask: Booleans) -> Floats:
    """Return a unit vector in three equal parts: the region, a ring around it, the whole image.

    `mask` is upright, and covers the whole image at any resolution.
    """
    return _pooled(patches, coverage(patches.grid, mask))


def describe_box(patches: Patches, box: Floats) -> Floats:
    """Like `describe_region`, for (left, top, right, bottom) as fractions of the upright image."""
    grid, spans = patches.grid, []
    for axis, count in enumerate(grid.kept.shape[::-1]):
        start, end = grid.window[axis::2]
        edges = start + (end - start) / count * np.arange(count + 1)
        reached = edges.clip(box[axis], box[axis + 2])
        spans.append(reached[1:] - reached[:-1])
    cover = spans[1][:, None] * spans[0] * grid.kept
    return _pooled(patches, _scaled(cover, grid, (box[1::-1] + box[:1:-1]) / 2))


def _pooled(patches: Patches, cover: Floats) -> Floats:
    ring = cv2.dilate(cover, np.ones((3, 3), np.uint8)) - cover
    kept = patches.grid.kept
    # Squaring favours the patches that lie wholly inside.
    weights = np.array(
        [cover[kept] ** 2, ring[kept] + 1e-6, np.ones(len(patches.codes))], np.float32
    )
    return joined(weights * patches.scales @ decode(patches.codes))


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
    middle = [(np.flatnonzero(each).mean() + 0.5) / each.size for each in (used_rows, used_columns)]
    return _scaled(cover, grid, np.array(middle))


def _scaled(cover: Floats, grid: Grid, middle: Floats) -> Floats:
    """On the background, the patch nearest the region's `middle`, (y, x), stands in."""
    if not cover.any():
        left, top, right, bottom = grid.window
        places = np.argwhere(grid.kept)
        centres = (places + 0.5) / grid.kept.shape * (bottom - top, right - left) + (top, left)
        cover[*places[np.linalg.norm(centres - middle, axis=1).argmin()]] = 1
    return np.asarray(cover / cover.max(), np.float32)


def _overlaps(edges: Floats, pixels: int) -> Floats:
    """How much of each pixel lies in each span between `edges`. Shape: (spans, pixels)."""
    reached = np.clip(edges[:, None] * pixels - np.arange(pixels), 0, 1)
    return np.asarray(np.diff(reached, axis=0), np.float32)
