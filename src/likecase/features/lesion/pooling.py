"""Describe a region by the patch tokens under it and around it."""

import cv2
import numpy as np

from likecase.arrays import Booleans, Floats, unit
from likecase.features.image.codes import Patches, decode
from likecase.features.image.grid import Grid

CONTEXT_WEIGHT = 0.7
NEIGHBOURS = np.ones((3, 3), np.uint8)


def describe_region(patches: Patches, mask: Booleans) -> Floats:
    """Return a unit vector in three equal parts: the region, a ring around it, the whole image.

    `mask` is upright, and covers the whole image at any resolution.
    """
    cover = coverage(patches.grid, mask)
    wider = np.asarray(cv2.dilate(cover, NEIGHBOURS), np.float32)
    return np.asarray(_pooled(patches, cover[None], wider[None])[0])


def describe_boxes(patches: Patches, boxes: Floats) -> Floats:
    """Like `describe_region`, for rows of (left, top, right, bottom) in fractions of the image."""
    grid, spans = patches.grid, []
    for axis, count in enumerate(grid.kept.shape[::-1]):
        start, end = grid.window[axis::2]
        edges = start + (end - start) / count * np.arange(count + 1, dtype=np.float32)
        reached = np.minimum(np.maximum(edges, boxes[:, axis, None]), boxes[:, axis + 2, None])
        span = reached[:, 1:] - reached[:, :-1] + 1e-6
        spans.append(span / span.max(axis=1, keepdims=True))
    wider = [cv2.dilate(span, NEIGHBOURS[:1]) for span in spans]
    return _pooled(
        patches, *(down[:, :, None] * across[:, None] for across, down in (spans, wider))
    )


def _pooled(patches: Patches, covers: Floats, wider: Floats) -> Floats:
    """`wider` is each cover with its ring. Both have the shape (regions, rows, columns)."""
    inside = covers[:, patches.grid.kept]
    weights = np.ones((len(covers), 3, inside.shape[1]), np.float32)
    # Squaring favours the patches that lie wholly inside.
    weights[:, 0], weights[:, 1] = inside**2, wider[:, patches.grid.kept] - inside + 1e-6
    sums = (weights * patches.scales).reshape(-1, inside.shape[1]) @ decode(patches.codes)
    return joined(sums.reshape(len(covers), 3, -1))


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
