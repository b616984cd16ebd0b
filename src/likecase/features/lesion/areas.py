"""The large places that stand out in an image, found in its patch codes, for a vector index."""

import numpy as np

from likecase.arrays import Floats, unit
from likecase.features.image.codes import Patches

SLICE_AREAS, LONE_AREAS = 24, 48
DIMENSIONS = 96
REACH = 1.5
"""In patches: how far an area spreads from its seed, as a Gaussian's sigma."""
FAR = 8
"""The squared distance in patches beyond which a patch is elsewhere."""


def find_areas(patches: Patches, *, count: int) -> Floats:
    """Return unit vectors for up to `count` areas of like patches, the most distinct first.

    Compare them with `area_vector` of a region. Shape: (areas, 96), or narrower if tokens are.
    """
    tokens = patches.tokens
    centred = unit(unit(tokens) - unit(tokens).mean(axis=0))
    row, column = np.argwhere(patches.grid.kept).astype(np.float32).T
    apart = np.square(row[:, None] - row) + np.square(column[:, None] - column)
    # Row i is the area that grows from patch i.
    members = np.clip(2 * centred @ centred.T - 0.5, 0, 1) * np.exp(-apart / (2 * REACH**2))
    np.fill_diagonal(members, 1)
    elsewhere = np.where(apart > FAR, unit(members**2 @ centred) @ centred.T, -1).max(axis=1)
    distinctness = np.maximum(1 - elsewhere, 1e-3) * np.sqrt(members.sum(axis=1))
    seeds: list[int] = []
    while len(seeds) < count and distinctness.any():
        seeds.append(int(distinctness.argmax()))
        distinctness *= np.maximum(1 - 1.5 * members[seeds[-1]], 0)
    return unit(members[seeds] ** 2 @ tokens[:, :DIMENSIONS])


def area_vector(region: Floats) -> Floats:
    """Return what to ask the index for a vector from `describe_region`. Shape: (96,) at most.

    It keeps only the region's inside, so that a place is found whatever surrounds it.
    """
    return unit(region[: min(len(region) // 3, DIMENSIONS)])


def pack_areas(vectors: Floats) -> bytes:
    """Return one byte a value. Each vector's peak is scaled to 127, as its length is known."""
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)
    return bytes(np.rint(vectors / peaks * 127).astype(np.int8).tobytes())


def unpack_areas(packed: bytes, *, dimensions: int = DIMENSIONS) -> Floats:
    """Read what `pack_areas` wrote. Shape: (areas, dimensions)."""
    return unit(np.frombuffer(packed, np.int8).reshape(-1, dimensions).astype(np.float32))
