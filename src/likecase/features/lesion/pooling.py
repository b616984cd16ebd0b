"""Describe a region by the patch tokens under it and around it."""

from collections.abc import Sequence

import cv2
import numpy as np

from likecase.arrays import Booleans, Floats, unit
from likecase.features.image.codes import Patches, decode
from likecase.features.image.grid import Grid

PART_WEIGHTS = unit(np.array([1, 0.7, 0.7], np.float32))
NEIGHBOURS = np.ones((3, 3), np.uint8)


def describe_region(patches: Patches, mask: Booleans) -> Floats:
    """Return a unit vector in three equal parts: the region, a ring around it, the whole image.

    `mask` is upright, and covers the whole image at any resolution.
    """
    cover = coverage(patches.grid, mask)
    weights = _weights(cover, np.asarray(cv2.dilate(cover, NEIGHBOURS), np.float32))
    return joined(weights[:, patches.grid.kept] @ patches.tokens)


def describe_boxes(images: Sequence[Patches], boxes: Floats) -> Floats:
    """Like `describe_region`, for the same number of boxes in each of several images.

    A box is (left, top, right, bottom), in fractions of its upright image.
    Shape: (images, boxes, 4) gives (images, boxes, 3 n).
    """
    windows = np.array([image.grid.window for image in images], np.float32)
    counts = np.array([image.grid.kept.shape[::-1] for image in images])
    spans = []
    for axis in (0, 1):
        start, end = windows[:, axis, None, None], windows[:, axis + 2, None, None]
        steps = np.minimum(np.arange(counts[:, axis].max() + 1) / counts[:, axis, None, None], 1)
        edges = (start + (end - start) * steps).astype(np.float32)
        span = np.diff(edges.clip(boxes[..., axis, None], boxes[..., axis + 2, None])) + 1e-6
        spans.append((span / span.max(axis=-1, keepdims=True)).astype(np.float32))
    wider = [cv2.dilate(s.reshape(-1, s.shape[-1]), NEIGHBOURS[:1]).reshape(s.shape) for s in spans]
    weights = _weights(*(down[..., None] * across[..., None, :] for across, down in (spans, wider)))
    sums = []
    for image, own in zip(images, weights, strict=True):
        kept = image.grid.kept
        own = own[..., : len(kept), : kept.shape[1]][..., kept].reshape(-1, len(image.codes))
        sums.append(own * image.scales @ decode(image.codes, passing=True))
    return joined(np.reshape(sums, (*boxes.shape[:2], 3, -1)))


def _weights(cover: Floats, wider: Floats) -> Floats:
    """Weigh patches for the inside, the ring and the whole. (..., r, c) gives (..., 3, r, c)."""
    # Squaring favours the patches that lie wholly inside.
    return np.stack([cover**2, wider - cover + 1e-6, np.ones_like(cover)], axis=-3)


def joined(parts: Floats) -> Floats:
    """Turn sums of tokens, (..., 3, dimensions), into region vectors."""
    lengths = np.maximum(np.sqrt(np.vecdot(parts, parts)), 1e-12)
    weighted = parts * (PART_WEIGHTS / lengths)[..., np.newaxis]
    return np.asarray(weighted.reshape(*parts.shape[:-2], 3 * parts.shape[-1]))


def width_in_patches(grid: Grid, mask: Booleans) -> float:
    """Return the side of a square with an upright mask's area, in patches of its image."""
    left, top, right, bottom = grid.window
    share = np.count_nonzero(mask) / mask.size / ((right - left) * (bottom - top))
    return float(np.sqrt(share * grid.kept.size))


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
    """Return how much of each pixel lies in each span between `edges`. Shape: (spans, pixels)."""
    reached = np.clip(edges[:, None] * pixels - np.arange(pixels), 0, 1)
    return np.asarray(np.diff(reached, axis=0), np.float32)
