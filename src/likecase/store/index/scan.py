"""Search a snapshot for the ids that may be nearest a query.

Three sieves, each finer and slower than the last: centroids, RaBitQ's one bit a value, and
residuals of eight bits. The second is passed over where the first leaves little.
"""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from cachetools import LRUCache

from likecase.arrays import Floats, Integers, contains
from likecase.store.filters import Selection
from likecase.store.index.probing import (
    TUNED_COUNT,
    Effort,
    chords,
    effort_for,
    reference_distance,
    utmost,
)
from likecase.store.index.snapshot import Snapshot
from likecase.store.index.subset import EstimatedSubset, ExactSubset, Subset

if TYPE_CHECKING:
    from likecase.store.index.ivf import Ivf

FEW = 2000
"""So few rows are quickly scored, and a filter that passes no more has them all scored."""
WORTH_SIEVING = 3
"""RaBitQ saves time once it would rule out all but one in this many."""
UNAIDED_SEARCHES = 8
UNAIDED_ROWS = 100_000
"""Loading FAISS takes as long as hundreds of searches, so a process's first few do without."""
CACHED_FILTERS = 32
BLOCK = 128
"""Rows that fit a core's own cache as float32."""


class _Query(NamedTuple):
    vector: Floats
    similarities: Floats
    """To each centroid."""
    wanted: int


class SnapshotSearcher:
    """Finds candidates in one snapshot. Threads may share it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._lock = threading.Lock()
        self._subsets: LRUCache[int, Subset] = LRUCache(CACHED_FILTERS)
        self._ivf: Ivf | None = None
        self._searches = 0

    def candidates(self, vector: Floats, count: int, among: Selection) -> Integers:
        """Return allowed ids among which are the `count` nearest: at least so many, or all."""
        query = _Query(vector, np.vecdot(self.snapshot.centroids, vector), count)
        return self._candidates(query, among)

    def candidates_many(
        self, vectors: Floats, count: int, only: Integers | None, without: Sequence[Integers]
    ) -> Integers:
        """Return `candidates` for each vector, which has its own `without`. Rows end in -1."""
        similarities = vectors @ self.snapshot.centroids.T
        found = [
            self._candidates(_Query(vector, own, count), Selection(only, out))
            for vector, own, out in zip(vectors, similarities, without, strict=True)
        ]
        ids = np.full((len(found), max(map(len, found))), -1)
        for row, own in zip(ids, found, strict=True):
            row[: len(own)] = own
        return ids

    def _candidates(self, query: _Query, among: Selection) -> Integers:
        snapshot, count = self.snapshot, query.wanted
        if among.passing is not None and len(among.passing) <= FEW:
            only = among.passing.ids
            rows = snapshot.rows_of(only[~contains(among.without, only)])
            return self._best(query, np.sort(rows))[0]
        distances = chords(query.similarities)
        subset = self._estimated(among, distances, count) or self._subset(among.only)
        allowed, efforts = subset.sizes_without(among.without), snapshot.training.efforts
        reference = reference_distance(distances, allowed, count)
        usual = effort_for(efforts, int(allowed.sum()) / len(snapshot.ids), count, reference)

        def probed(effort: Effort, beyond: float) -> tuple[Integers, Floats]:
            lists = ((distances <= beyond + effort.margin) & subset.filled).nonzero()[0]
            rows = self._sieved(query, lists, distances, effort.depth, subset, among.without)
            return self._best(query, rows)

        ids, scores = probed(usual, reference)
        if reference < np.inf:
            tenth = float(chords(np.sort(scores)[-TUNED_COUNT:])[0])
            # Where hardly any of the sample fared so badly, its settings do not hold.
            if tenth > reference + usual.gap:
                ids, _ = probed(utmost(efforts), max(reference, tenth))
        return ids

    def _sieved(
        self,
        query: _Query,
        lists: Integers,
        distances: Floats,
        depth: int | None,
        subset: Subset,
        without: Integers,
    ) -> Integers:
        """Return the allowed rows of some lists, less those that RaBitQ rules out."""
        if depth is not None:
            depth, held = depth + 3 * (query.wanted - 1), int(subset.sizes[lists].sum())
            if held > WORTH_SIEVING * depth and (ivf := self._loaded(held)):
                found = ivf.search(query.vector, lists, distances, depth, subset.bits(without))
                if len(found) >= query.wanted:
                    return self.snapshot.rows[found]
        rows = subset.rows_in(lists)
        return rows[~contains(without, self.snapshot.ids[rows])] if len(without) else rows

    def _best(self, query: _Query, rows: Integers) -> tuple[Integers, Floats]:
        """Return the best ids with their cosines, and any that rounding may have put behind."""
        snapshot, scores = self.snapshot, np.empty(len(rows), np.float32)
        for start in range(0, len(rows), BLOCK):
            block = snapshot.residuals.take(rows[start : start + BLOCK], axis=0)
            np.matmul(block.astype(np.float32), query.vector, out=scores[start : start + BLOCK])
        steps = snapshot.steps[rows]
        scores *= steps
        scores += query.similarities[snapshot.lists_of(rows)]
        if len(rows) <= (count := query.wanted):
            return snapshot.ids[rows], scores
        # Rounding adds noise of step / sqrt(12) to each score.
        close = (scores + steps >= np.partition(scores, -count)[-count]).nonzero()[0]
        if len(close) > (most := 2 * count + 8):
            close = close[scores[close].argpartition(-most)[-most:]]
        return snapshot.ids[rows[close]], scores[close]

    def _estimated(self, among: Selection, distances: Floats, count: int) -> Subset | None:
        """Return a quick view of a wide filter, if enough pass it near the query."""
        if among.passing is None or not among.passing.is_wide:
            return None
        count = max(count, TUNED_COUNT)
        subset = EstimatedSubset(self.snapshot, self._subset(None), among.passing, distances, count)
        return subset if subset.sizes_without(among.without)[subset.near].sum() >= count else None

    def _subset(self, only: Integers | None) -> Subset:
        """Return the cached subset of an array of ids, by the array's identity.

        The subset holds on to the array, so no other can take that array's `id` meanwhile.
        """
        with self._lock:
            if id(only) not in self._subsets:
                self._subsets[id(only)] = ExactSubset(self.snapshot, only)
            return self._subsets[id(only)]

    def _loaded(self, rows: int) -> "Ivf | None":
        """Return the FAISS index, once enough searches or rows make loading it worth while."""
        with self._lock:
            self._searches += 1
            if self._ivf is None and (self._searches > UNAIDED_SEARCHES or rows > UNAIDED_ROWS):
                from likecase.store.index.ivf import Ivf

                self._ivf = Ivf.of(self.snapshot)
            return self._ivf
