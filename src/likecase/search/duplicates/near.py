"""Find altered copies: the index proposes a few pairs an image, and the pixels decide."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import cv2
import numpy as np

from likecase.features.mismatch import mismatch
from likecase.features.registration import Picture
from likecase.search.duplicates.copies import Copies
from likecase.store import images
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection

NEIGHBOURS = 32
CANDIDATES = 6
"""How many of an image's neighbours are checked: the nearest, two a series at most."""
COPY = 0.04
"""The largest mismatch between copies."""
NEARLY = 0.4
"""Up to this mismatch, the slice before or after may be the copy."""
DISTINCTLY = 1.25
"""A copy of a slice differs from the next one at least so many times as much."""
BATCH = 1024

Pair = tuple[int, int]


def join_near_copies(catalog: Catalog, copies: Copies) -> None:
    found: dict[Pair, float] = {}
    least: dict[int, float] = defaultdict(lambda: NEARLY)
    wave = set(_candidates(catalog, copies))
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        while pairs := sorted(pair for pair in wave if pair not in found):
            for start in range(0, len(pairs), BATCH):
                batch = pairs[start : start + BATCH]
                found.update(zip(batch, _mismatches(catalog, batch, pool), strict=True))
            # Vectors cannot tell thin slices apart, so walk along both series while it improves.
            wave = set()
            for pair in sorted(pairs, key=found.__getitem__):
                if improved := [image for image in pair if found[pair] < least[image]]:
                    least.update(dict.fromkeys(improved, found[pair]))
                    wave.update(each for each in _beside(pair, copies) if copies.may_join(*each))
    for pair in sorted((pair for pair in found if found[pair] <= COPY), key=found.__getitem__):
        rivals = [found.get(each, np.inf) for each in _beside(pair, copies)]
        if min(rivals, default=np.inf) > max(found[pair], DISTINCTLY * found[pair]):
            copies.join(*pair)


def _candidates(catalog: Catalog, copies: Copies) -> Iterator[Pair]:
    ids = np.array(sorted(copies.comparable), np.int64)
    vectors, among = catalog.image_vectors, Selection(ids)
    for start in range(0, len(ids), BATCH):
        batch = ids[start : start + BATCH]
        nearest = vectors.nearest_many(vectors.fetch(batch), NEIGHBOURS, among).ids
        for image, others in zip(batch.tolist(), nearest.tolist(), strict=True):
            taken: Counter[int] = Counter()
            for other in others:
                if other < 0 or taken.total() == CANDIDATES:
                    break
                series = copies.series[other]
                if other != image and taken[series] < 2 and copies.may_join(image, other):
                    taken[series] += 1
                    yield _pair(image, other)


def _mismatches(catalog: Catalog, pairs: list[Pair], pool: ThreadPoolExecutor) -> Iterator[float]:
    jpegs = images.thumbnails(catalog.db, list({image for pair in pairs for image in pair}))

    @lru_cache(maxsize=256)
    def picture(image: int) -> Picture:
        levels = cv2.imdecode(np.frombuffer(jpegs[image], np.uint8), cv2.IMREAD_GRAYSCALE)
        return Picture(np.asarray(levels, np.uint8))

    return pool.map(lambda pair: mismatch(*map(picture, pair)), pairs)


def _beside(pair: Pair, copies: Copies) -> list[Pair]:
    """Return the pairs that have one of the two moved by a slice."""
    return [
        _pair(kept, other)
        for kept, moved in (pair, pair[::-1])
        for other in copies.neighbours.get(moved, ())
        if other != kept
    ]


def _pair(first: int, second: int) -> Pair:
    return min(first, second), max(first, second)
