"""Find altered copies: indexes propose a few pairs an image, and the pixels decide."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from likecase.audit.candidates import BATCH, Pair, candidates, grey_levels, pair_of
from likecase.audit.copies import Copies
from likecase.features.copies.mismatch import mismatch
from likecase.features.copies.registration import Picture
from likecase.features.display import fitted, resized
from likecase.store.catalog import Catalog
from likecase.workers.pool import usable_cores

STAND_INS = 3
"""A loose slice has no neighbours in a series, so its closest matches are tried instead."""
DISTINCTLY = 1.25
"""A copy of a slice differs from the next one at least so many times as much."""


def join_near_copies(catalog: Catalog, copies: Copies) -> None:
    """The closest pairs are joined first, so a copy goes to its own slice and not the next."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        found = _explore(catalog, copies, pool)
    for pair in sorted((pair for pair in found if found[pair] <= 1), key=found.__getitem__):
        rival = min(
            (found.get(each, np.inf) for each in _beside(pair, copies.neighbours)), default=np.inf
        )
        if rival >= max(found[pair], DISTINCTLY * found[pair]):
            copies.join(*pair)


def _explore(catalog: Catalog, copies: Copies, pool: Executor) -> dict[Pair, float]:
    """No index can tell thin slices apart, so walk along both series while the match improves."""
    found: dict[Pair, float] = {}
    least: dict[int, float] = defaultdict(lambda: np.inf)
    around = defaultdict(set, {image: set(each) for image, each in copies.neighbours.items()})
    wave = set(candidates(catalog, copies, pool))
    while pairs := sorted(pair for pair in wave if pair not in found):
        for start in range(0, len(pairs), BATCH):
            batch = pairs[start : start + BATCH]
            found.update(zip(batch, _mismatches(catalog, batch, pool), strict=True))
        registered = sorted((pair for pair in pairs if found[pair] < np.inf), key=found.__getitem__)
        for image, other in (each for pair in registered for each in (pair, pair[::-1])):
            if len(around[image]) < STAND_INS:
                around[image].add(other)
        wave = set()
        for pair in registered:
            if improved := [image for image in pair if found[pair] < least[image]]:
                least.update(dict.fromkeys(improved, found[pair]))
                wave.update(each for each in _beside(pair, around) if copies.may_join(*each))
    return found


def _mismatches(catalog: Catalog, pairs: list[Pair], pool: Executor) -> Iterator[float]:
    ids = list({image for pair in pairs for image in pair})
    jpegs = catalog.images.thumbnails(ids)
    sides = {image.id: max(image.shape or ()) for image in catalog.images.fetch(ids)}

    @lru_cache(maxsize=256)
    def picture(image: int) -> Picture:
        levels = grey_levels(jpegs[image])
        rows, columns = levels.shape
        # A small image's thumbnail is enlarged, and its finest detail is only that enlargement's.
        return Picture(
            resized(levels, *fitted(rows, columns, min(sides[image], max(rows, columns))))
        )

    return pool.map(lambda pair: mismatch(*map(picture, pair)), pairs)


def _beside(pair: Pair, neighbours: dict[int, set[int]]) -> list[Pair]:
    """Return the pairs that have one of the two moved by a slice."""
    return [
        pair_of(kept, other)
        for kept, moved in (pair, pair[::-1])
        for other in neighbours.get(moved, ())
        if other != kept
    ]
