"""Find altered copies: indexes propose a few pairs an image, and the pixels decide."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from itertools import chain

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from likecase.arrays import batches
from likecase.audit.copies import CopySets
from likecase.audit.copy_candidates import candidates
from likecase.audit.progress import OnProgress
from likecase.audit.thumbnails import BATCH, TASK, PackedThumbnail, Thumbnails
from likecase.features.copies.mismatch import mismatch
from likecase.store.catalog import Catalog
from likecase.workers.pool import PATIENCE, WorkerPool, usable_cores

STAND_INS = 3
"""A loose slice has no neighbours in a series, so its closest matches are tried instead."""
DISTINCTLY = 1.25
"""A copy of a slice differs from the next one at least so many times as much."""
CLOSE = 8
"""The mismatch up to which two pictures may be slices of one scan, a few apart."""
WORTH_PROCESSES = 256

Pair = tuple[int, int]
"""Two image ids, ascending."""


def join_near_copies(
    catalog: Catalog, copies: CopySets, on_progress: OnProgress
) -> dict[Pair, float]:
    """Join the closest pairs first, so that a copy goes to its own slice and not the next.

    Return the mismatch of the pairs that are close, copies or not.
    """
    if len(copies.comparable) < 2:
        return {}
    with ThreadPoolExecutor(usable_cores()) as pool, closing(WorkerPool()) as workers:
        ids = np.array(sorted(copies.comparable), np.int64)
        thumbnails = Thumbnails(catalog, ids, pool, on_progress)
        compare = partial(_mismatches, thumbnails, pool=pool, workers=workers)
        found = _explore(thumbnails, copies, compare, on_progress)
    for pair in sorted((pair for pair in found if found[pair] <= 1), key=found.__getitem__):
        rival = min(
            (found.get(each, np.inf) for each in _beside(pair, copies.neighbours)), default=np.inf
        )
        if rival >= max(found[pair], DISTINCTLY * found[pair]):
            copies.join(*pair)
    return {pair: found[pair] for pair in found if found[pair] <= CLOSE}


def _explore(
    thumbnails: Thumbnails,
    copies: CopySets,
    compare: Callable[[list[Pair]], Iterable[float]],
    on_progress: OnProgress,
) -> dict[Pair, float]:
    """Try each image's best candidates, and its next ones for as long as they prove close.

    No index can tell thin slices apart, so also walk along both series while the match improves.
    """
    found: dict[Pair, float] = {}
    least: dict[int, float] = defaultdict(lambda: np.inf)
    around = defaultdict(set, {image: set(each) for image, each in copies.neighbours.items()})
    proposed, alike = candidates(thumbnails), DisjointSet(copies.comparable)

    def next_candidates(image: int) -> Iterator[Pair]:
        for waiting in (each.get(image, []) for each in proposed):
            while waiting:
                pair = _pair_of(image, waiting.pop(0))
                if pair not in found and not alike.connected(*pair) and copies.may_join(*pair):
                    yield pair
                    break

    wave = {pair for image in copies.comparable for pair in next_candidates(image)}
    while pairs := sorted(pair for pair in wave if pair not in found):
        for start in range(0, len(pairs), BATCH):
            on_progress("Comparing likely copies", len(found), len(found) + len(pairs) - start)
            batch = pairs[start : start + BATCH]
            found.update(zip(batch, compare(batch), strict=True))
        close = sorted((pair for pair in pairs if found[pair] <= CLOSE), key=found.__getitem__)
        for image, other in (each for pair in close for each in (pair, pair[::-1])):
            if len(around[image]) < STAND_INS:
                around[image].add(other)
        wave, hopeful = set(), set[int]()
        for pair in close:
            if found[pair] <= 1:
                alike.merge(*pair)
                hopeful.update(pair)
            if improved := [image for image in pair if found[pair] < least[image]]:
                least.update(dict.fromkeys(improved, found[pair]))
                hopeful.update(improved)
                wave.update(each for each in _beside(pair, around) if copies.may_join(*each))
        wave.update(pair for image in sorted(hopeful) for pair in next_candidates(image))
    return found


def _mismatches(
    thumbnails: Thumbnails, pairs: list[Pair], pool: Executor, workers: WorkerPool
) -> Iterable[float]:
    """Compare pairs of thumbnails: many in processes, since it holds the GIL half the time."""
    packed = thumbnails.packed({image for pair in pairs for image in pair})
    if len(pairs) < WORTH_PROCESSES:
        return _compared(pairs, packed)

    def elsewhere(own: list[Pair]) -> list[float]:
        needed = {image: packed[image] for pair in own for image in pair}
        return workers.call(_compared, own, needed, about="a thumbnail", patience=PATIENCE)

    return chain.from_iterable(pool.map(elsewhere, batches(pairs, TASK)))


def _compared(pairs: list[Pair], packed: dict[int, PackedThumbnail]) -> list[float]:
    picture = cache(lambda image: packed[image].picture())
    return [mismatch(*map(picture, pair)) for pair in pairs]


def _pair_of(first: int, second: int) -> Pair:
    return min(first, second), max(first, second)


def _beside(pair: Pair, neighbours: dict[int, set[int]]) -> list[Pair]:
    """Return the pairs that have one of the two moved by a slice."""
    return [
        _pair_of(kept, other)
        for kept, moved in (pair, pair[::-1])
        for other in neighbours.get(moved, ())
        if other != kept
    ]
