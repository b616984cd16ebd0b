"""Find how widely and how deeply to search, by comparison with exact search on a sample."""

from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers
from likecase.store.index.ivf import Ivf
from likecase.store.index.probing import (
    TUNED_COUNT,
    centroid_distances,
    reach,
    reference_distance,
)
from likecase.store.index.snapshot import Training
from likecase.store.index.table import VectorTable

QUERIES = 400
KEPT = 0.996
"""The share of true neighbours that the margin must keep, and the depth again."""
SAFETY = 1.1
"""For queries that are unlike the sample."""
BANDS = 5
DEEPEST = 4096
STRAY_SHARE = 0.01


class Trial(NamedTuple):
    """One query under one filter."""

    vector: Floats
    distances: Floats
    """To each centroid."""
    reference: float
    neighbours: Integers
    """The true ones."""
    own: range
    """Ids that the query may not find."""
    passing: Booleans
    """By id."""


def tune(table: VectorTable, ivf: Ivf, queries: Integers) -> Training:
    """`queries` are stored vectors that the centroids were not fitted to."""
    ids, sizes = ivf.members(), ivf.sizes()
    list_of = np.full(ids.max() + 1, -1)
    list_of[ids] = np.repeat(np.arange(len(sizes)), sizes)
    trials = _trials(table, ivf, queries, list_of)
    references, margins = _margins(trials, list_of)
    ranks = [
        _ranks(ivf, trial, reach(trial.reference, references, margins), list_of)
        for trial in trials[::3]
    ]
    depth = int(SAFETY * np.quantile(np.concatenate(ranks), KEPT)) + 1
    radius = float(np.quantile([trial.distances.min() for trial in trials], 1 - STRAY_SHARE))
    return Training(len(ids), radius, 0, references, margins, depth if depth < DEEPEST else None)


def _trials(table: VectorTable, ivf: Ivf, queries: Integers, list_of: Integers) -> list[Trial]:
    """Try no filter, two that thin out every list, and one that rules out most lists whole."""
    random, held, lists = np.random.default_rng(0), list_of >= 0, len(ivf.centroids)
    lots = random.random(len(held))
    filters = [held, held & (lots < 0.1), held & (lots < 0.01)]
    filters.append(held & (random.random(lists) < 0.1)[list_of])
    vectors = table.fetch(queries)
    distances = centroid_distances(vectors @ ivf.centroids.T)
    # What was added beside a query is its own series or patient, and too easy to find.
    beside = min(1000, int(held.sum()) // 100)
    owns = [range(max(0, query - beside), query + beside + 1) for query in queries.tolist()]
    trials = []
    for passing in (each for each in filters if each.sum() >= 10 * TUNED_COUNT):
        allowed = np.bincount(list_of[passing], minlength=lists)
        truth = _exact(table, vectors, owns, np.flatnonzero(passing))
        for vector, to_lists, neighbours, own in zip(vectors, distances, truth, owns, strict=True):
            near = slice(own.start, own.stop)
            others = allowed - np.bincount(list_of[near][passing[near]], minlength=lists)
            reference = reference_distance(to_lists, others, TUNED_COUNT)
            if reference < np.inf:
                trials.append(Trial(vector, to_lists, reference, neighbours, own, passing))
    return trials


def _exact(table: VectorTable, vectors: Floats, owns: list[range], ids: Integers) -> Integers:
    found, similarities = [], []
    for block, stored in table.blocks(ids):
        scores = vectors @ stored.T
        for row, own in zip(scores, owns, strict=True):
            row[slice(*block.searchsorted((own.start, own.stop)))] = -np.inf
        best = scores.argpartition(-min(TUNED_COUNT, len(block)))[:, -TUNED_COUNT:]
        found.append(block[best])
        similarities.append(np.take_along_axis(scores, best, 1))
    best = np.hstack(similarities).argsort()[:, -TUNED_COUNT:]
    return np.take_along_axis(np.hstack(found), best, 1)


def _margins(trials: list[Trial], list_of: Integers) -> tuple[list[float], list[float]]:
    """Return the margin that suffices in each band of reference distances."""
    references = np.array([trial.reference for trial in trials])
    needed = np.array([t.distances[list_of[t.neighbours]] - t.reference for t in trials])
    bands = np.array_split(references.argsort(), BANDS)
    margins = [SAFETY * max(1e-4, float(np.quantile(needed[band], KEPT))) for band in bands]
    return [float(np.median(references[band])) for band in bands], margins


def _ranks(ivf: Ivf, trial: Trial, furthest: float, list_of: Integers) -> Integers:
    """Return where RaBitQ puts those of the true neighbours that the margin keeps."""
    allowed = trial.passing.copy()
    allowed[trial.own.start : trial.own.stop] = False
    lists = np.flatnonzero(trial.distances <= furthest)
    bits = np.packbits(allowed, bitorder="little")
    found = ivf.search(trial.vector, lists, trial.distances, DEEPEST, bits)
    ranks = np.flatnonzero(np.isin(found, trial.neighbours))
    kept = int(np.sum(trial.distances[list_of[trial.neighbours]] <= furthest))
    return np.pad(ranks, (0, kept - len(ranks)), constant_values=DEEPEST)
