"""Compare stored spots with the spot that a query outlines."""

from collections.abc import Sequence

import numpy as np

from likecase.arrays import Floats
from likecase.features.image.codes import Patches
from likecase.features.lesion.pooling import describe_region
from likecase.features.lesion.spots import Spots, index_vectors, squared_distances

WIDEST_SPOT = 0.78
"""In patches, at a salience of 0."""
WIDTH_PER_SALIENCE = 0.125
SALIENCE_WEIGHT = 0.75
PROBED_SALIENCE = 0.6
SCALE = 0.4
"""It gives a good match among spots the distance of a good match among outlines."""
SAME_ANATOMY = 0.2
"""The distance between whole images up to which they count as pictures of the same thing."""
CONTEXT_SHARE = 0.3
MASK_SIDE = 128
DRIFT = 0.5
"""How far a vessel may move sideways for each mm through the slices."""
PERSISTENCE_WEIGHT = 0.4


def is_spot(spot: Spots, *, patches: float) -> bool:
    """Tell whether to seek a lesion among spots rather than among patches.

    `spot` is the one under its outline, or none, and `patches` its width in those. The wider it
    is, the better patches see it, and the more it must stand out as a spot.
    """
    return bool(len(spot) and patches < WIDEST_SPOT + WIDTH_PER_SALIENCE * spot.salience[0])


def spot_probes(query: Spots, liked: Spots | None = None) -> Floats:
    """Return what to ask the index for. Shape: (2 or 3, 45).

    They are the query's spot, a clearer one like it, and the mean of any liked examples.
    """
    probes = [query.descriptors[0], query.descriptors[0]]
    if liked is not None and len(liked):
        probes.append(liked.descriptors.mean(axis=0))
    descriptors = np.array(probes)
    descriptors[1:, -1] = np.maximum(descriptors[1:, -1], PROBED_SALIENCE)
    return index_vectors(descriptors)


def spot_distances(query: Spots, spots: Spots) -> Floats:
    """Return how far each spot is from the query's, on the scale of outlines. Shape: (spots,).

    Some spot is always the best, so one that hardly stands out is set farther off.
    """
    squared = np.square(spots.descriptors[:, :-1] - query.descriptors[0, :-1]).sum(axis=1)
    return np.asarray(SCALE * (squared * np.exp(-SALIENCE_WEIGHT * spots.salience)) ** 0.25)


def with_anatomy(distances: Floats, image_distances: Floats) -> Floats:
    """Set farther off the spots in another kind of image. Among images of a kind, none gains."""
    return np.asarray(distances + np.maximum(image_distances - SAME_ANATOMY, 0))


def spot_region(patches: Patches, spot: Spots) -> Floats:
    """Return `describe_region` for one spot's box, from its image's patch codes."""
    left, top, right, bottom = (spot.boxes[0] * MASK_SIDE).astype(int).clip(0, MASK_SIDE - 1)
    mask = np.zeros((MASK_SIDE, MASK_SIDE), bool)
    mask[top : bottom + 1, left : right + 1] = True
    return describe_region(patches, mask)


def with_context(distances: Floats, regions: Floats, query: Floats) -> Floats:
    """Blend in where spots lie. `regions`, (spots, 3 n), and `query`, (3 n,), describe that."""
    return np.asarray((1 - CONTEXT_SHARE) * distances + CONTEXT_SHARE * (1 - regions @ query))


def persistence(
    spots: Spots, others: Sequence[tuple[float, Spots]], *, sides_mm: tuple[float, float]
) -> Floats:
    """Return the share of other slices into which each spot continues. Shape: (spots,).

    A nodule ends within its own width, and a vessel that crosses the slice goes on. `others`
    holds slices of the same grid with their distances in mm; only those beyond a spot's width
    count for it. `sides_mm` is the upright slices' (width, height).
    """
    widths = (spots.sizes * sides_mm).mean(axis=1)[:, None]
    seen, continued = np.zeros((2, len(spots)))
    for offset, other in others:
        apart = np.sqrt(squared_distances(spots.centres * sides_mm, other.centres * sides_mm))
        ratio = (other.sizes * sides_mm).mean(axis=1) / widths
        same = (apart < widths / 2 + DRIFT * abs(offset)) & (ratio > 0.6) & (ratio < 2)
        same &= spots.bright[:, None] == other.bright
        beyond = abs(offset) >= widths[:, 0]
        seen += beyond
        continued += beyond & same.any(axis=1)
    return np.asarray(continued / np.maximum(seen, 1))


def with_persistence(distances: Floats, found: Floats, query: float = 0) -> Floats:
    """Set farther off the spots whose `persistence` is not the query's, or not a nodule's."""
    return np.asarray(distances * (1 + PERSISTENCE_WEIGHT * np.abs(found - query)))
