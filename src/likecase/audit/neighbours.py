"""Find each scan's nearest images in other series, which its label and its looks are judged by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, unit
from likecase.audit.knn import nearest_among

NEIGHBOURS = 48
PER_SERIES = 8
"""So many of a series' slices, evenly spaced, can be neighbours. More would crowd out the rest."""
WHITENING = 0.25
SAMPLE = 5000
BATCH = 256


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Each image's neighbours. The arrays have a row for each image.

    `rows` and those after it have a column for each neighbour.
    """

    ids: Integers
    series: Integers
    stands_for_series: Booleans
    spread: Floats
    """How quickly the farther neighbours recede: little, where look-alikes are plenty."""
    rows: Integers
    """Into `ids`, the nearest first."""
    counts: Booleans
    """False where there is none, and for the image's own series and its copies."""
    distances: Floats
    """Between the vectors as they are stored."""


def find_neighbours(
    ids: Integers, vectors: Floats, series: Integers, originals: Integers
) -> Neighbourhoods:
    """Return the neighbours that each image has among the whitened vectors.

    Images come series by series, in anatomical order. `originals` are equal for copies.
    """
    spaced = _evenly_spaced(series)
    _, firsts = np.unique(originals[spaced], return_index=True)
    offered = np.flatnonzero(spaced)[np.sort(firsts)]
    whitened = whiten(vectors, WHITENING)
    found, far = nearest_among(whitened[offered], whitened, NEIGHBOURS, per_list=64, lists=16)
    last = (found >= 0).sum(axis=1, keepdims=True) - 1
    outer, inner = (np.take_along_axis(far, at, 1)[:, 0] + 1e-4 for at in (last, last // 3))
    rows = offered[found].astype(np.int32)
    counts = (
        (found >= 0) & (series[rows] != series[:, None]) & (originals[rows] != originals[:, None])
    )
    distances = np.empty(rows.shape, np.float32)
    for batch in batches(len(ids)):
        distances[batch] = 1 - np.vecdot(vectors[rows[batch]], vectors[batch, np.newaxis])
    spread = np.log(outer / inner)
    return Neighbourhoods(ids, series, spaced, spread, rows, counts, distances)


def whiten(vectors: Floats, power: float) -> Floats:
    """Return unit vectors in which what all images share counts for less, and the rest for more."""
    mean, axes = whitening(vectors[:: 1 + len(vectors) // SAMPLE], power)
    return np.concatenate([unit((vectors[rows] - mean) @ axes) for rows in batches(len(vectors))])


def whitening(sample: Floats, power: float, *, floor: float = 1) -> tuple[Floats, Floats]:
    """Return a mean and axes. Those with less than `floor` times the mean variance gain no more."""
    mean = sample.mean(axis=0)
    variances, axes = np.linalg.eigh((sample - mean).T @ (sample - mean) / len(sample))
    return mean, axes / (variances.clip(0) + floor * variances.mean() + 1e-9) ** power


def batches(count: int, size: int = BATCH) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _evenly_spaced(series: Integers) -> Booleans:
    _, starts, lengths = np.unique(series, return_index=True, return_counts=True)
    spaced = np.zeros(len(series), bool)
    shares = (np.arange(PER_SERIES) + 0.5) / PER_SERIES
    spaced[starts[:, np.newaxis] + (lengths[:, np.newaxis] * shares).astype(int)] = True
    return spaced
