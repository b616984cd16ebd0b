"""Find the images and series that look like none of the others."""

from typing import NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.audit.neighbours import Neighbourhoods

FEWEST = 10
"""Series, among which one can be said to stand out."""
RARE = 0.1
"""Of the archive. Look-alikes that are fewer than this, and than DEEPEST, are outliers together."""
DEEPEST = 32
RATIO = 2.2
"""An outlier is so many times as far from its neighbours as the usual image is, and as they are."""


class Outlier(NamedTuple):
    row: int
    """For a whole series, a slice that is typical of it."""
    ratio: float
    images: int


def find_outliers(near: Neighbourhoods) -> list[Outlier] | None:
    """Return the strangest first, or None if there is too little to tell by."""
    starts = np.flatnonzero(np.diff(near.series, prepend=-1))
    if len(starts) < FEWEST or not near.counts.any(axis=1).all():
        return None
    depth = int(np.clip(RARE * near.stands_for_series.sum(), 2, DEEPEST))
    order = np.argsort(np.where(near.counts, near.distances, np.inf), axis=1)
    last = np.minimum(depth, near.counts.sum(axis=1, keepdims=True)) - 1
    reach = np.take_along_axis(near.distances, np.take_along_axis(order, last, 1), 1)[:, 0]
    # In a mixed archive, one modality may be far more varied than another.
    theirs = np.where(near.counts, reach[near.rows], np.inf)
    theirs = np.take_along_axis(np.sort(theirs), last // 4, 1)[:, 0]
    ratios = reach / np.maximum(theirs, max(float(np.median(reach)), 1e-3))
    found = [
        each
        for rows in np.split(np.arange(len(ratios)), starts[1:])
        if ratios[rows].max() > RATIO
        for each in _of_series(rows, ratios[rows])
    ]
    return sorted(found, key=lambda each: -each.ratio)


def _of_series(rows: Integers, ratios: Floats) -> list[Outlier]:
    """Return the series if it is odd as a whole, or else the slices that are odd within it."""
    middle = np.argsort(ratios)[len(rows) // 2]
    if ratios[middle] > RATIO:
        return [Outlier(int(rows[middle]), float(ratios[middle]), len(rows))]
    # Anatomy changes by degrees. At a scan's two ends it is often odd, and rightly so.
    beside = np.maximum(np.r_[np.inf, ratios[:-1]], np.r_[ratios[1:], np.inf])
    odd = np.flatnonzero((ratios > RATIO) & (ratios > 1.5 * beside))
    return [Outlier(int(rows[each]), float(ratios[each]), 1) for each in odd]
