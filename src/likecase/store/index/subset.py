"""Which rows of an index snapshot a filter allows."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from likecase.arrays import Booleans, Bytes, Floats, Integers
from likecase.store.index.snapshot import Snapshot
from likecase.store.passing import Passing

NEAR_LISTS = 8


class Subset(ABC):
    """The rows of a snapshot that a search may return."""

    def __init__(self, snapshot: Snapshot, sizes: Integers, filled: Booleans) -> None:
        self._snapshot = snapshot
        self.sizes = sizes
        """How many of them each list has."""
        self.filled = filled
        """Whether each list may have any."""

    @abstractmethod
    def rows_in(self, lists: Integers) -> Integers:
        """Return those that lie in some lists."""

    @abstractmethod
    def _allowed(self) -> Booleans:
        """Return, by id, whether each passes."""

    def sizes_without(self, ids: Integers) -> Integers:
        """Return at least how many each list has left."""
        if not len(ids):
            return self.sizes
        lists = self._snapshot.lists_of(self._snapshot.rows_of(ids))
        left: Integers = self.sizes - np.bincount(lists, minlength=len(self.sizes))
        return left.clip(0)

    def bits(self, without: Integers) -> Bytes | None:
        """Return one bit for each id, or None if all are allowed."""
        if not len(without):
            return self._bits
        bits, ids = self._bits.copy(), without[without < 8 * len(self._bits)]
        np.bitwise_and.at(bits, ids >> 3, ~(1 << (ids & 7)).astype(np.uint8))
        return bits

    @cached_property
    def _bits(self) -> Bytes:
        return np.packbits(self._allowed(), bitorder="little")


class ExactSubset(Subset):
    """The rows of some ids, or of all, counted in every list."""

    def __init__(self, snapshot: Snapshot, only: Integers | None) -> None:
        self._only = only
        self._rows = None if only is None else np.sort(snapshot.rows_of(only))
        starts = snapshot.starts
        self._starts = starts if self._rows is None else self._rows.searchsorted(starts)
        super().__init__(snapshot, sizes := np.diff(self._starts), sizes > 0)

    def rows_in(self, lists: Integers) -> Integers:
        sizes = self.sizes[lists]
        ends = sizes.cumsum()
        places = np.arange(sizes.sum()) + (self._starts[lists] - ends + sizes).repeat(sizes)
        return np.asarray(places if self._rows is None else self._rows[places])

    def bits(self, without: Integers) -> Bytes | None:
        return None if self._only is None and not len(without) else super().bits(without)

    def _allowed(self) -> Booleans:
        allowed = np.full(len(self._snapshot.rows), self._only is None)
        if self._only is not None:
            allowed[self._only[self._only < len(allowed)]] = True
        return allowed


class EstimatedSubset(Subset):
    """The rows of a wide filter, counted in the lists `near` one query and estimated elsewhere."""

    def __init__(
        self, snapshot: Snapshot, whole: Subset, passing: Passing, distances: Floats, count: int
    ) -> None:
        sizes = whole.sizes * len(passing) // max(len(snapshot.ids), len(passing))
        super().__init__(snapshot, sizes, whole.filled)
        self._whole, self._passing = whole, passing
        nearest = distances.argpartition(min(NEAR_LISTS, len(distances) - 1))[:NEAR_LISTS]
        nearest = nearest[distances[nearest].argsort()]
        self.near = nearest[: 1 + sizes[nearest].cumsum().searchsorted(4 * count)]
        lists = snapshot.lists_of(self.rows_in(self.near))
        sizes[self.near] = np.bincount(lists, minlength=len(sizes))[self.near]

    def rows_in(self, lists: Integers) -> Integers:
        rows = self._whole.rows_in(lists)
        return rows[self._passing.holds(self._snapshot.ids[rows])]

    def _allowed(self) -> Booleans:
        return self._passing.marks
