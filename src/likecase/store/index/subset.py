"""A filter, in the terms of one snapshot."""

from functools import cached_property

import numpy as np

from likecase.arrays import Bytes, Integers
from likecase.store.index.snapshot import Snapshot


class Subset:
    """The rows that a filter passes, or all of them."""

    def __init__(self, snapshot: Snapshot, only: Integers | None) -> None:
        self._snapshot, self._only = snapshot, only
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
            return None if self._only is None else self._bits
        bits, ids = self._bits.copy(), without[without < len(self._snapshot.rows)]
        np.bitwise_and.at(bits, ids >> 3, ~(1 << (ids & 7)).astype(np.uint8))
        return bits

    @cached_property
    def _bits(self) -> Bytes:
        allowed = np.full(len(self._snapshot.rows), self._only is None)
        if self._only is not None:
            allowed[self._only[self._only < len(allowed)]] = True
        return np.packbits(allowed, bitorder="little")
