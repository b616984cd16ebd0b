"""A set of vectors as it was at one time, sorted into lists, in an index file."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Floats, Integers
from likecase.store.index.array_file import ArrayFile, read_arrays
from likecase.store.index.probing import Effort
from likecase.store.index.table import Version


class Training(NamedTuple):
    """What was fitted to the collection, and how far the collection has moved since."""

    size: int
    radius: float
    """99% of the vectors lay this near their centroid."""
    strays: float
    """How many more than expected have come to lie outside it."""
    efforts: list[list[Effort]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An index file's arrays. Each vector has a row, and the rows of one list are adjacent."""

    file: ArrayFile
    """It also holds `ivf`, the serialised FAISS index of the same lists."""
    version: Version
    training: Training
    centroids: Floats
    """Of length 1. Shape: (lists, dimensions)."""
    starts: Integers
    """Each list's first row. Shape: (lists + 1,)."""
    ids: Integers
    """By row."""
    rows: Integers
    """By id; -1 where there is none."""
    residuals: NDArray[np.int8]
    """By row: the vector less its centroid, in steps of `steps`."""
    steps: Floats

    def rows_of(self, ids: Integers) -> Integers:
        """Return the rows of those among ascending ids that have one."""
        rows = self.rows.take(ids[: ids.searchsorted(len(self.rows))])
        return np.asarray(rows[rows >= 0])

    def lists_of(self, rows: Integers) -> Integers:
        return self.starts.searchsorted(rows, "right") - 1


def read_snapshot(path: Path) -> Snapshot | None:
    """Map an index file; None if there is none. Raises DamagedError."""
    if (file := read_arrays(path)) is None:
        return None
    version, (size, radius, strays, efforts) = file.about
    training = Training(size, radius, strays, [[Effort(*e) for e in each] for each in efforts])
    arrays = {name: array for name, array in file.arrays.items() if name != "ivf"}
    return Snapshot(file, Version(*version), training, **arrays)
