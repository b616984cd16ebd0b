"""Compare stored spots with the spot that a query outlines, and with its examples."""

from collections.abc import Callable, Sequence

import numpy as np

from likecase.arrays import Floats
from likecase.features.lesion.spots import STEP, Spots, squared_distances
from likecase.features.lesion.teaching import SpotTeacher

WIDEST_SPOT = 0.78
"""In patches, at a salience of 0."""
WIDTH_PER_SALIENCE, MOST_SALIENT = 0.125, 2
SALIENCE_WEIGHT = 0.75
PROBED_SALIENCE = 0.6
SCALE = 0.4
"""It gives a good match among spots the distance of a good match among outlines."""
CONTEXT_SHARE = 0.3
DRIFT = 0.5
"""How far a vessel may move sideways for each mm through the slices."""
PERSISTENCE_WEIGHT = 0.4


REJECTION, REJECTION_REACH = 0.5, 0.5
"""What a rejected spot's distance gains, and the squared distance over which that fades."""


def is_spot(spot: Callable[[], Spots], *, patches: float) -> bool:
    """Tell whether to seek a lesion among spots rather than among patches.

    `spot` gives the one under its outline, or none, and `patches` is its width in those. The wider
    it is, the better patches see it, and the more it must stand out as a spot.
    """
    if patches > WIDEST_SPOT + WIDTH_PER_SALIENCE * MOST_SALIENT:
        return False
    found = spot()
    return bool(len(found) and patches < WIDEST_SPOT + WIDTH_PER_SALIENCE * found.salience[0])


def spot_distances(query: Spots, descriptors: Floats) -> Floats:
    """Return how far spots are from the nearest of the query's, on the scale of outlines.

    Some spot is always the best, so one that hardly stands out is set farther off.
    """
    squared = squared_distances(descriptors[:, :-1], query.descriptors[:, :-1]).min(axis=1)
    return np.asarray(SCALE * (squared * np.exp(-SALIENCE_WEIGHT * descriptors[:, -1])) ** 0.25)


class SpotJudge:
    """Scores spots against the query's, a person's feedback, and outlines like the query."""

    def __init__(
        self, query: Spots, *, liked: Spots, unliked: Spots, outlined: Spots, usual: Spots
    ) -> None:
        """Fit to the examples. `usual` are any spots of images like the query's."""
        outlined = outlined.take(np.flatnonzero(outlined.bright == query.bright[0]))
        self._wanted, self._unliked = Spots.joined([query, liked]), unliked
        examples = Spots.joined([self._wanted, outlined])
        self._teacher = SpotTeacher(examples, unliked, usual) if len(usual) else None
        probes = query.descriptors[[0, 0]]
        if len(examples) > 1:
            probes = np.vstack([probes, examples.descriptors[1:].mean(axis=0)])
        probes[1:, -1] = np.maximum(probes[1:, -1], PROBED_SALIENCE)
        self.probes: Floats = probes / STEP
        """Codes to ask the index for: the query's, a clearer one, and the examples' mean."""

    def distances(self, descriptors: Floats) -> Floats:
        """Return each spot's distance. Shape: (spots, 44) gives (spots,)."""
        distances = spot_distances(self._wanted, descriptors)
        if self._teacher is not None:
            distances *= self._teacher.factors(descriptors)
        return distances + self.rejection(descriptors)

    def rejection(self, descriptors: Floats) -> Floats:
        """Return what to add for being a rejected spot, or nearly the same as one."""
        squared = squared_distances(descriptors, self._unliked.descriptors)
        return np.asarray(
            REJECTION * np.exp(-squared.min(axis=1, initial=np.inf) / REJECTION_REACH)
        )


def heat_of(spots: Spots, distances: Floats, shape: tuple[int, int]) -> Floats:
    """Return a map from 0 to 1 of how well spots match, given with the best first."""
    sides = np.array(shape[::-1])
    cells = np.minimum(spots.centres * sides, sides - 1).astype(int)
    widths = np.maximum((spots.sizes * sides).mean(axis=1) / 2, 0.7)[:, None]
    across, down = (
        np.exp(-np.square(np.arange(side) - cell[:, None]) / (2 * widths**2))
        for side, cell in zip(sides, cells.T, strict=True)
    )
    heights = ((distances[0] + 1e-3) / (distances + 1e-3))[:, None] ** 4
    return np.asarray(((heights * down)[:, :, None] * across[:, None]).max(axis=0))


def with_context(distances: Floats, regions: Floats, query: Floats) -> Floats:
    """Blend in where spots lie. `regions`, (..., 3 n), and `query`, (3 n,), describe that."""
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
    """Raise the distances of spots whose `persistence` differs from the query's."""
    return np.asarray(distances * (1 + PERSISTENCE_WEIGHT * np.abs(found - query)))
