"""Find how widely and how deeply to search, by comparison with exact search on a sample."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, unit
from likecase.store.index.ivf import Ivf
from likecase.store.index.probing import (
    SHARES,
    TUNED_COUNT,
    Effort,
    chords,
    reference_distance,
)
from likecase.store.index.table import VectorTable

QUERIES = 400
KEPT = 0.995
"""The share of true neighbours that the margin must keep, and the depth again."""
SAFETY = 1.15
"""For queries that are unlike the sample."""
BANDS = 4
DEEPEST = 16384
EVERYTHING = Effort(np.inf, np.inf, None, np.inf)


class _Trial(NamedTuple):
    """One query under one filter."""

    vector: Floats
    distances: Floats
    """To each centroid."""
    reference: float
    neighbours: Integers
    """The true ones, the furthest first."""
    own: slice
    """Ids that the query may not find."""
    passing: Booleans
    """By id."""


def tune(table: VectorTable, ivf: Ivf, queries: Integers) -> list[list[Effort]]:
    """Return efforts for each of SHARES. `queries` are ids that the centroids were not fitted to.

    Each share is tried with a filter that thins out every list, for those queries and for some
    that are unlike anything stored, and with a filter that rules out most lists whole.
    """
    tuner, random = _Tuner(table, ivf), np.random.default_rng(0)
    held, lots = tuner.list_of >= 0, random.random(len(tuner.list_of))
    few_lists = held & (random.permutation(tuner.lists) < tuner.lists / 10)[tuner.list_of]
    stored = table.fetch(queries)
    vectors = np.vstack([stored, unit(random.standard_normal(stored[::2].shape, np.float32))])
    # What was added beside a query is its own series or patient, and too easy to find.
    beside = min(1000, int(held.sum()) // 100)
    owns = [slice(max(0, query - beside), query + beside + 1) for query in queries.tolist()]
    owns += [slice(0, 0)] * (len(vectors) - len(owns))
    half = slice(len(stored) // 2)
    efforts: list[list[Effort]] = []
    for share in SHARES:
        trials = tuner.trials(vectors, owns, held & (lots < share))
        trials += tuner.trials(vectors[half], owns[half], few_lists & (lots < 10 * share))
        trials.sort(key=lambda trial: trial.reference)
        ends = [len(trials) * band // BANDS for band in range(BANDS + 1)]
        bands = [trials[start:end] for start, end in pairwise(ends) if start < end]
        # The random queries, which are the furthest, need less than real ones as far away.
        margins = accumulate(map(tuner.margin, bands), max)
        efforts.append(list(map(tuner.effort, bands, margins)) or [EVERYTHING])
    return efforts


class _Tuner:
    def __init__(self, table: VectorTable, ivf: Ivf) -> None:
        self._table, self._ivf = table, ivf
        ids, sizes = ivf.members(), ivf.sizes()
        self.lists = len(sizes)
        self.list_of = np.full(ids.max() + 1, -1)
        self.list_of[ids] = np.repeat(np.arange(self.lists), sizes)

    def trials(self, vectors: Floats, owns: list[slice], passing: Booleans) -> list[_Trial]:
        if passing.sum() < 2 * TUNED_COUNT:
            return []
        distances = chords(vectors @ self._ivf.centroids.T)
        truth = self._exact(vectors, owns, np.flatnonzero(passing))
        allowed, trials = self._sizes(passing, slice(None)), []
        for vector, to_lists, neighbours, own in zip(vectors, distances, truth, owns, strict=True):
            others = allowed - self._sizes(passing, own)
            if (reference := reference_distance(to_lists, others, TUNED_COUNT)) < np.inf:
                trials.append(_Trial(vector, to_lists, reference, neighbours, own, passing))
        return trials

    def margin(self, trials: list[_Trial]) -> float:
        return SAFETY * max(1e-3, float(np.quantile(self._needed(trials), KEPT)))

    def effort(self, trials: list[_Trial], margin: float) -> Effort:
        kept = (self._needed(trials) <= margin).sum(axis=1).tolist()
        ranks = [self._ranks(*each, margin) for each in zip(trials, kept, strict=True)]
        depth = int(SAFETY * np.quantile(np.concatenate(ranks), KEPT)) + 1
        tenths = self._table.fetch([trial.neighbours[0] for trial in trials])
        gaps = chords(np.vecdot(tenths, [t.vector for t in trials])) - [t.reference for t in trials]
        gap = float(np.quantile(gaps, KEPT))
        return Effort(trials[-1].reference, margin, depth if depth < DEEPEST else None, gap)

    def _needed(self, trials: list[_Trial]) -> Floats:
        return np.array([t.distances[self.list_of[t.neighbours]] - t.reference for t in trials])

    def _sizes(self, passing: Booleans, ids: slice) -> Integers:
        return np.bincount(self.list_of[ids][passing[ids]], minlength=self.lists)

    def _exact(self, vectors: Floats, owns: list[slice], ids: Integers) -> Integers:
        found, similarities = [], []
        for block, stored in self._table.blocks(ids):
            scores = vectors @ stored.T
            for row, own in zip(scores, owns, strict=True):
                row[slice(*block.searchsorted((own.start, own.stop)))] = -np.inf
            best = scores.argpartition(-min(TUNED_COUNT, len(block)))[:, -TUNED_COUNT:]
            found.append(block[best])
            similarities.append(np.take_along_axis(scores, best, 1))
        best = np.hstack(similarities).argsort()[:, -TUNED_COUNT:]
        return np.take_along_axis(np.hstack(found), best, 1)

    def _ranks(self, trial: _Trial, kept: int, margin: float) -> Integers:
        """Return where RaBitQ puts the `kept` true neighbours that lie within the margin."""
        allowed = trial.passing.copy()
        allowed[trial.own] = False
        lists = np.flatnonzero(trial.distances - trial.reference <= margin)
        bits = np.packbits(allowed, bitorder="little")
        for depth in (DEEPEST // 16, DEEPEST):
            found = self._ivf.search(trial.vector, lists, trial.distances, depth, bits)
            if len(ranks := np.flatnonzero(np.isin(found, trial.neighbours))) == kept:
                return ranks
        return np.pad(ranks, (0, kept - len(ranks)), constant_values=DEEPEST)
