"""Names for the kinds of array that pass between layers, and small operations on them."""

import math
import threading
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
"""Modality values, (rows, columns), or colour, (rows, columns, 3)."""

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Bytes = NDArray[np.uint8]
Booleans = NDArray[np.bool_]

Affine = NDArray[np.float64]
"""4 x 4, from (column, row, slice, 1) to millimetres toward right, anterior and superior."""

Sliceable = TypeVar("Sliceable", bound=Sequence[Any] | NDArray[Any])


def unit(vectors: Floats) -> Floats:
    """Scale each vector along the last axis to length 1. Zero stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., np.newaxis]
    return np.asarray(vectors / np.maximum(lengths, 1e-12))


_held = threading.local()


def scratch(purpose: str, *shape: int) -> Floats:
    """Return this thread's float32 array for a purpose. It is valid until that is asked for again.

    Fresh arrays of megabytes would cost a loop as much in page faults as in arithmetic.
    """
    size, held = math.prod(shape), getattr(_held, purpose, None)
    if held is None or held.size < size:
        setattr(_held, purpose, held := np.empty(size, np.float32))
    return held[:size].reshape(shape)


def batches(items: Sliceable, size: int) -> Iterator[Sliceable]:
    """Cut a list or an array into runs of at most `size` items."""
    for start in range(0, len(items), size):
        yield cast("Sliceable", items[start : start + size])


def bands(pixels: Pixels) -> Iterator[slice]:
    """Cut the first axis into runs of about a million values, to keep temporaries small."""
    step = max(2**20 * len(pixels) // max(pixels.size, 1), 1)
    return (slice(start, start + step) for start in range(0, len(pixels), step))


def rescale(stored: Pixels, slope: float, intercept: float) -> Pixels:
    """Return modality values, by the same arithmetic for every format."""
    if slope == 1 and intercept == 0:
        return stored
    values = np.empty(stored.shape, np.float32 if stored.itemsize <= 2 else np.float64)
    for band in bands(stored):
        values[band] = stored[band] * np.float64(slope) + intercept
    return values


def is_measured(values: Pixels, padding: tuple[float, float] | None) -> Booleans:
    """Mark the values that are finite, and outside the closed range of a header's padding."""
    measured = np.isfinite(values)
    if padding:
        measured &= (values < padding[0]) | (values > padding[1])
    return np.asarray(measured)


def channel_maximum(pixels: Pixels) -> Pixels:
    """Return each pixel's highest channel. It is far quicker than `max(axis=2)`."""
    return pixels if pixels.ndim == 2 else np.asarray(reduce(np.maximum, np.moveaxis(pixels, 2, 0)))


def contains(ascending: Integers, ids: Integers) -> Booleans:
    """Tell which of `ids` are in a sorted array."""
    if not len(ascending):
        return np.zeros(len(ids), bool)
    return np.asarray(ascending.take(ascending.searchsorted(ids), mode="clip") == ids)


def intersect(first: Integers, second: Integers) -> Integers:
    """Return what two sorted arrays share."""
    shorter, longer = sorted((first, second), key=len)
    return shorter[contains(longer, shorter)]


def ranks_within(groups: Integers) -> Integers:
    """Return how many earlier items each has in its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
