"""A filter, in the terms of one snapshot."""

from functools import cached_property

import numpy as np

from likecase.arrays import Bytes, Floats, Integers
from likecase.store.index.snapshot import Snapshot
from likecase.store.passing import Passing

NEAR_LISTS = 8


class Subset:
    """The rows that a filter passes, or all of them."""

    def __init__(self, snapshot: Snapshot, only: Integers | None) -> None:
        self._snapshot, self._only, self._is_all = snapshot, only, only is None
        self._rows = None if only is None else np.sort(snapshot.rows_of(only))
        starts = snapshot.starts
        self._starts = starts if self._rows is None else self._rows.searchsorted(starts)
        self.sizes = np.diff(self._starts)
        self.filled = self.sizes > 0

    def sizes_without(self, ids: Integers) -> Integers:
        """Return at least how many each list has left."""
        if not len(ids):
            return self.sizes
        lists = self._snapshot.lists_of(self._snapshot.rows_of(ids))
        return np.maximum(self.sizes - np.bincount(lists, minlength=len(self.sizes)), 0)

    def rows_in(self, lists: Integers) -> Integers:
        sizes = self.sizes[lists]
        ends = sizes.cumsum()
        places = np.arange(sizes.sum()) + (self._starts[lists] - ends + sizes).repeat(sizes)
        return np.asarray(places if self._rows is None else self._rows[places])

    def bits(self, without: Integers) -> Bytes | None:
        """Return one bit for each id, or None if all are allowed."""
        if not len(without):
            return None if self._is_all else self._bits
        bits, ids = self._bits.copy(), without[without < 8 * len(self._bits)]
        np.bitwise_and.at(bits, ids >> 3, ~(1 << (ids & 7)).astype(np.uint8))
        return bits

    @cached_property
    def _bits(self) -> Bytes:
        allowed = np.full(len(self._snapshot.rows), self._only is None)
        if self._only is not None:
            allowed[self._only[self._only < len(allowed)]] = True
        return np.packbits(allowed, bitorder="little")


class Glance(Subset):
    """A wide filter, counted in the lists `near` one query and estimated in the rest."""

    def __init__(
        self, snapshot: Snapshot, whole: Subset, passing: Passing, distances: Floats, count: int
    ) -> None:
        self._snapshot, self._whole, self._passing, self._is_all = snapshot, whole, passing, False
        self.filled = whole.filled
        self.sizes = whole.sizes * len(passing) // max(len(snapshot.ids), len(passing))
        nearest = distances.argpartition(min(NEAR_LISTS, len(distances) - 1))[:NEAR_LISTS]
        nearest = nearest[distances[nearest].argsort()]
        self.near = nearest[: 1 + self.sizes[nearest].cumsum().searchsorted(4 * count)]
        lists = snapshot.lists_of(self.rows_in(self.near))
        self.sizes[self.near] = np.bincount(lists, minlength=len(self.sizes))[self.near]

    def rows_in(self, lists: Integers) -> Integers:
        rows = self._whole.rows_in(lists)
        return rows[self._passing.holds(self._snapshot.ids[rows])]

    @cached_property
    def _bits(self) -> Bytes:
        return np.packbits(self._passing.marks, bitorder="little")
