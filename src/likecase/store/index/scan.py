"""Search a snapshot for the ids that may be nearest a query.

Three sieves, each finer and slower than the last: centroids, RaBitQ's one bit a value, and
residuals of eight bits. The second is passed over where the first leaves little.
"""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache

from likecase.arrays import Bytes, Floats, Integers
from likecase.store.filters import Selection, contains
from likecase.store.index.probing import centroid_distances, reach, reference_distance
from likecase.store.index.snapshot import Snapshot

if TYPE_CHECKING:
    from likecase.store.index.ivf import Ivf

FEW = 2000
"""So few rows are quickly scored, and a filter that passes no more has them all scored."""
WORTH_SIEVING = 4
"""RaBitQ saves time once it would rule out all but one in this many."""
UNAIDED_ROWS = 50_000
"""Loading FAISS takes as long as a hundred searches, so it waits until this much was spent."""
CACHED_FILTERS = 32
BLOCK = 512
"""Rows that fit a core's own cache as float32."""


class _Subset:
    """The rows that a filter passes, or all of them."""

    def __init__(self, snapshot: Snapshot, only: Integers | None) -> None:
        self._snapshot, self._only = snapshot, only
        self._rows = None if only is None else np.sort(snapshot.rows_of(only))
        starts = snapshot.starts
        self._starts = starts if self._rows is None else self._rows.searchsorted(starts)
        self.sizes = np.diff(self._starts)
        self.filled = self.sizes > 0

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


class Scanner:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._lock = threading.Lock()
        self._subsets: LRUCache[int, _Subset] = LRUCache(CACHED_FILTERS)
        self._ivf: Ivf | None = None
        self._unaided = 0

    def candidates(self, vector: Floats, count: int, among: Selection) -> Integers:
        """Return allowed ids among which are the `count` nearest: at least so many, or all."""
        snapshot = self.snapshot
        similarities = np.vecdot(snapshot.centroids, vector)
        if among.only is not None and len(among.only) <= FEW:
            rows = np.sort(snapshot.rows_of(among.only[~contains(among.without, among.only)]))
        else:
            rows = self._probed(vector, centroid_distances(similarities), count, among)
        if len(rows) > count:
            rows = self._best(rows, vector, similarities, count)
        return snapshot.ids[rows]

    def _probed(self, vector: Floats, distances: Floats, count: int, among: Selection) -> Integers:
        snapshot, training, subset = self.snapshot, self.snapshot.training, self._subset(among.only)
        allowed, barred = subset.sizes, among.without
        if len(barred):
            barred = np.sort(snapshot.rows_of(barred))
            barred_sizes = np.bincount(snapshot.lists_of(barred), minlength=len(allowed))
            allowed = np.maximum(allowed - barred_sizes, 0)
        reference = reference_distance(distances, allowed, count)
        furthest = reach(reference, training.references, training.margins)
        lists = ((distances <= furthest) & subset.filled).nonzero()[0]
        if training.depth is not None:
            depth, held = training.depth + 3 * count, int(subset.sizes[lists].sum())
            if held > WORTH_SIEVING * depth and (ivf := self._loaded(held)):
                found = ivf.search(vector, lists, distances, depth, subset.bits(among.without))
                if len(found) >= count:
                    return np.sort(snapshot.rows[found])
        rows = subset.rows_in(lists)
        return rows[~contains(barred, rows)] if len(barred) else rows

    def _best(self, rows: Integers, vector: Floats, similarities: Floats, count: int) -> Integers:
        """Return the best `count` rows, and those that rounding may have put behind them."""
        snapshot, scores = self.snapshot, np.empty(len(rows), np.float32)
        for start in range(0, len(rows), BLOCK):
            block = snapshot.residuals.take(rows[start : start + BLOCK], axis=0)
            np.matmul(block.astype(np.float32), vector, out=scores[start : start + BLOCK])
        steps = snapshot.steps[rows]
        scores *= steps
        scores += similarities[snapshot.lists_of(rows)]
        most = min(len(rows), 2 * count + 8)
        best = scores.argpartition(-most)[-most:]
        best = best[scores[best].argsort()[::-1]]
        # Rounding adds noise of step / sqrt(12) to each score.
        doubtful = best[count:][scores[best[count:]] + steps[best].max() >= scores[best[count - 1]]]
        return np.asarray(rows[best[: count + len(doubtful)]])

    def _subset(self, only: Integers | None) -> _Subset:
        """A subset holds on to its array, so no other can take that array's `id` meanwhile."""
        with self._lock:
            if id(only) not in self._subsets:
                self._subsets[id(only)] = _Subset(self.snapshot, only)
            return self._subsets[id(only)]

    def _loaded(self, rows: int) -> "Ivf | None":
        with self._lock:
            self._unaided += max(0, rows - FEW)
            if self._ivf is None and self._unaided > UNAIDED_ROWS:
                from likecase.store.index.ivf import Ivf

                self._ivf = Ivf.of(self.snapshot)
            return self._ivf
