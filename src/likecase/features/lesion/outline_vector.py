"""One vector for an outlined lesion: its context, its close-up and its size."""

import numpy as np

from likecase.arrays import Booleans, Floats, unit
from likecase.features.image.codes import Patches
from likecase.features.image.encoder import Encoder
from likecase.features.lesion.close_up import CloseUp
from likecase.features.lesion.pooling import describe_region, width_in_patches

SMALL, LARGE = 0.5, 1.0
"""Widths in patches. The whole-image grid hardly sees a lesion below the first."""
SMALL_SHARES, LARGE_SHARES = (0.25, 0.55, 0.2), (0.62, 0.38, 0.0)
"""Of the similarity: for the context, the close-up and the size."""
SIZE_STEP = 0.35
LOG_SIZES = np.arange(20) * SIZE_STEP
"""From 1 mm to 770 mm."""


def outline_vector(patches: Patches, mask: Booleans, close_up: CloseUp, encoder: Encoder) -> Floats:
    """Return a unit vector that leans on the close-up and the size more, the smaller the lesion.

    `patches` are the whole image's, and `mask` is upright. With tokens of n values, the first
    3 n are the `describe_region` vector, scaled. Shape: (5 n + 20,).
    """
    [encoding] = encoder.encode([close_up.picture])
    assert encoding.codes is not None
    close = describe_region(Patches.unpack(encoding.codes), close_up.mask)
    width = width_in_patches(patches.grid, mask)
    return joined_vector(describe_region(patches, mask), close, patches=width, mm=close_up.width_mm)


def joined_vector(context: Floats, close: Floats, *, patches: float, mm: float) -> Floats:
    """Join two vectors from `describe_region` with the lesion's width in patches and in mm."""
    large = np.interp(np.log(patches), np.log([SMALL, LARGE]), (0, 1))
    shares = (1 - large) * np.array(SMALL_SHARES) + large * np.array(LARGE_SHARES)
    away = np.clip(np.log(mm), 0, LOG_SIZES[-1]) - LOG_SIZES
    parts = context, close[: 2 * len(close) // 3], np.exp(-np.square(away / SIZE_STEP) / 2)
    weighted = [np.sqrt(share) * unit(part) for share, part in zip(shares, parts, strict=True)]
    return np.concatenate(weighted, dtype=np.float32)


def split_vectors(vectors: Floats) -> tuple[Floats, Floats]:
    """Return the context of each `outline_vector`, and its close-up with its size, at length 1."""
    context, close = np.split(vectors, [(vectors.shape[1] - len(LOG_SIZES)) // 5 * 3], axis=1)
    return unit(context), unit(close)
