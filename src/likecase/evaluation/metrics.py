"""Scores of one ranking, and their means over queries. `hits` says which ranks are relevant."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers
from likecase.records import Hit, Region
from likecase.search.learning.precision import precision_by_rank

RESAMPLES = 1000
LEAST_TOLERANCE, TOLERANCE = 3, 0.007
"""How far a box's centre may be from a lesion: in pixels, or as a share of the longer side."""
RECALLS = np.linspace(0, 1, 21)


class Estimate(NamedTuple):
    """A mean, and its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.1%} ({self.low:.1%} to {self.high:.1%})"


def precision_by_recall(hits: Booleans, relevant: int) -> Floats:
    """Return the best precision at or beyond each of RECALLS."""
    at_hits = np.append(precision_by_rank(hits, len(hits))[hits], 0)
    best = np.maximum.accumulate(at_hits[::-1])[::-1]
    needed = np.ceil(RECALLS * relevant - 1e-9).astype(int)
    return np.asarray(best.take(needed - 1, mode="clip"))


def is_placed(hit: Hit, regions: Sequence[Region], label: str | None) -> bool:
    """Tell whether a hit's box is centred on one of its image's outlines that has this label."""
    assert hit.box is not None
    x0, y0, x1, y1 = hit.box
    for region in regions:
        if (
            region.image == hit.id
            and region.origin != "automatic"
            and label in (None, region.label)
        ):
            pixels = np.argwhere(region.crop)[:, ::-1] + region.box[:2] + 0.5
            away = np.linalg.norm(pixels - ((x0 + x1) / 2, (y0 + y1) / 2), axis=1).min()
            if away <= max(LEAST_TOLERANCE, TOLERANCE * max(region.image_shape)):
                return True
    return False


def bootstrap(values: Floats, weights: Floats, patients: Integers) -> Estimate:
    """Return a weighted mean over queries, with an interval from resampling whole patients.

    One patient's slices succeed or fail together, so resampling slices would claim too much.
    """
    _, patient = np.unique(patients, return_inverse=True)
    sums, totals = np.bincount(patient, values * weights), np.bincount(patient, weights)
    drawn = np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))
    low, high = np.percentile(sums[drawn].sum(axis=1) / totals[drawn].sum(axis=1), (2.5, 97.5))
    return Estimate(float(sums.sum() / totals.sum()), float(low), float(high))
