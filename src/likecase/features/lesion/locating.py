"""Find, in the patches of images that nobody outlined, the place most like a region."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from likecase.arrays import Booleans, Floats, scratch, unit
from likecase.features.image.codes import Patches, decode
from likecase.features.image.grid import Grid
from likecase.features.lesion.pooling import (
    NEIGHBOURS,
    coverage,
    describe_region,
    joined,
    width_in_patches,
)

BACKGROUND_WEIGHT = 1.5
BACKGROUND_EXAMPLES = 64
ANCHORED = 0.115
"""As a share of the subject's width."""
SMOOTHING = 0.7
EVIDENCE_WEIGHT = 0.8
USUAL_EVIDENCE = 0.65
"""At this, a located place is as far as the same place outlined would be."""
EDGE = 0.55
"""The share of its peak at which a blob's box is drawn, for a region of a patch or more."""


@dataclass(frozen=True, eq=False)
class BestPlaces:
    """The best place in each of several images."""

    vectors: Floats
    """As `describe_region` gives them. Shape: (images, dimensions)."""
    distances: Floats
    heats: Floats
    """From 0 to 1 on each image's grid, padded to one size. Shape: (images, rows, columns)."""
    blobs: Floats
    """The heat of the best place alone."""


class Locator:
    """Finds the place in other images' patches that is most like one region."""

    def __init__(self, patches: Patches, mask: Booleans) -> None:
        """Describe the region to look for. `mask` is upright."""
        self.vector = describe_region(patches, mask)
        cover = coverage(patches.grid, mask)
        self._place, cover = _peak(cover, patches.grid), cover[patches.grid.kept]
        self._radius = float(np.sqrt(cover.sum() / np.pi))
        self.edge = float(np.interp(width_in_patches(patches.grid, mask), (0.3, 1), (0.9, EDGE)))
        inside = self.vector.reshape(3, -1)[:1]
        self._examples = _most_varied(unit(np.vstack([inside, patches.tokens[cover < 0.05]])))

    def locate(self, images: Sequence[Patches]) -> BestPlaces:
        """Return each image's best place, with a heat map."""
        rows, columns = np.max([image.grid.kept.shape for image in images], axis=0)
        # A spare row under each grid lets one filter run over all of them, stacked.
        kept = np.zeros((len(images), rows + 1, columns), bool)
        for own, image in zip(kept, images, strict=True):
            own[: len(image.grid.kept), : image.grid.kept.shape[1]] = image.grid.kept
        tokens = decode(np.concatenate([image.codes for image in images]), passing=True)

        def filtered(operation: object, maps: Floats, *options: object) -> Floats:
            return np.reshape(operation(maps.reshape(-1, columns), *options), maps.shape)  # type: ignore[operator]

        heats = np.zeros(kept.shape, np.float32)
        heats[kept] = self._likeness(tokens)
        heats -= heats.sum(axis=(1, 2), keepdims=True) / kept.sum(axis=(1, 2), keepdims=True)
        heats *= kept
        support = filtered(cv2.GaussianBlur, heats, (3, 3), 1) * SMOOTHING * min(self._radius, 1.5)
        peaks = np.where(kept, heats + support, -np.inf).reshape(len(images), -1).argmax(axis=1)
        row, column = np.divmod(peaks, columns)
        evidence = np.maximum(heats[np.arange(len(images)), row, column], 1e-3)
        heats = np.clip(heats / evidence[:, None, None], 0, 1)
        heats[np.arange(len(images)), row, column] = 1
        down, across = np.arange(rows + 1) - row[:, None], np.arange(columns) - column[:, None]
        away = (down[:, :, None] ** 2 + across[:, None] ** 2).astype(np.float32)
        blobs = heats * np.exp(-away / (2 * (1.5 + self._radius) ** 2))

        cover = np.clip(2 * (blobs - 0.35), 0, 1)
        ring = filtered(cv2.dilate, cover, NEIGHBOURS) - cover
        weights = np.stack([cover[kept] ** 2, ring[kept] + 1e-6, np.ones(len(tokens), np.float32)])
        weights *= np.concatenate([image.scales for image in images])
        ends = np.cumsum([len(image.codes) for image in images])
        starts = [0, *ends[:-1]]
        sums = [weights[:, a:b] @ tokens[a:b] for a, b in zip(starts, ends, strict=True)]
        vectors = joined(np.stack(sums))
        # Some place is always the best. One that hardly stands out is set farther off.
        doubt = np.exp(EVIDENCE_WEIGHT * (USUAL_EVIDENCE - evidence))
        distances = np.clip((1 - vectors @ self.vector) * doubt, 0, 2)
        return BestPlaces(vectors, distances, heats, blobs)

    def insides(self, vectors: Floats) -> Floats:
        """Return how far places are from the region, by what is inside them alone."""
        size = len(self.vector) // 3
        return np.asarray(np.maximum(1 - unit(vectors[:, :size]) @ unit(self.vector[:size]), 0))

    def is_anchored(self, images: Sequence[Patches]) -> bool:
        """Tell whether the region's like lies where it does itself, in most of some images.

        Then it belongs to one structure, as a tumour of the pituitary does.
        """
        blobs = self.locate(images).blobs
        places = [_peak(blob, image.grid) for blob, image in zip(blobs, images, strict=True)]
        return bool(np.median(np.linalg.norm(places - self._place, axis=1)) < ANCHORED)

    def _likeness(self, tokens: Floats) -> Floats:
        """Return how much more each patch is like the region than like the rest of its image."""
        similar = scratch("similar", len(self._examples), len(tokens))
        np.matmul(self._examples, tokens.T, out=similar)
        likeness = similar[0] - BACKGROUND_WEIGHT * similar[1:].max(axis=0, initial=0)
        return np.asarray(likeness / np.sqrt(np.einsum("ij,ij->i", tokens, tokens)))


def _peak(values: Floats, grid: Grid) -> Floats:
    """Return where a map on a grid is highest, as fractions of the grid."""
    return np.divide(np.add(np.unravel_index(values.argmax(), values.shape), 0.5), grid.kept.shape)


def _most_varied(tokens: Floats) -> Floats:
    """Keep the first token, and some of the rest that leave none of those far from all kept."""
    alike = tokens[1:] @ tokens[1:].T
    if len(alike) <= BACKGROUND_EXAMPLES:
        return tokens
    reached, kept = np.full(len(alike), -1, np.float32), [0]
    raised, ones = np.empty_like(alike), np.ones_like(reached)
    for _ in range(BACKGROUND_EXAMPLES):
        best = int((np.maximum(alike, reached, out=raised) @ ones).argmax())
        reached = raised[best].copy()
        kept.append(best + 1)
    return tokens[kept]


def over_image(values: Floats, grid: Grid, shape: tuple[int, int]) -> Floats:
    """Spread a map on a grid over the whole upright image, at the given (rows, columns)."""
    left, top, right, bottom = grid.window
    rows, columns = grid.kept.shape
    y = ((np.arange(shape[0]) + 0.5) / shape[0] - top) / (bottom - top)
    x = ((np.arange(shape[1]) + 0.5) / shape[1] - left) / (right - left)
    steps = columns / shape[1] / (right - left), rows / shape[0] / (bottom - top)
    matrix = np.array([[steps[0], 0, x[0] * columns - 0.5], [0, steps[1], y[0] * rows - 0.5]])
    own = np.ascontiguousarray(values[:rows, :columns], np.float32)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    spread = cv2.warpAffine(own, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    spread[abs(y - 0.5) > 0.5] = spread[:, abs(x - 0.5) > 0.5] = 0
    return np.asarray(spread.clip(0, 1), np.float32)


def blob_mask(blob: Floats, edge: float) -> Booleans:
    """Return the connected area around the peak of a blob from `over_image`."""
    _, pieces = cv2.connectedComponents((blob >= edge * blob.max()).view(np.uint8))
    return np.asarray(pieces == pieces.flat[blob.argmax()])
