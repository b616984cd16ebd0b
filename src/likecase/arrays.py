"""Names for the kinds of array that pass between layers."""

from collections.abc import Iterator
from typing import Any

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


def unit(vectors: Floats) -> Floats:
    """Scale each vector along the last axis to length 1. Zero stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., np.newaxis]
    return np.asarray(vectors / np.maximum(lengths, 1e-12))


def bands(pixels: Pixels) -> Iterator[slice]:
    """Cut the first axis into runs of about a million values, to keep temporaries small."""
    step = max(2**20 * len(pixels) // max(pixels.size, 1), 1)
    return (slice(start, start + step) for start in range(0, len(pixels), step))
