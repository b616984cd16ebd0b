"""Propose a few pairs for each image, at a cost that does not grow with the archive."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import chain

import cv2
import faiss
import numpy as np

from likecase.arrays import Bytes, Integers
from likecase.audit.copies import Copies, Series
from likecase.features.copies.sketch import SIDE, sketch
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection

NEIGHBOURS = 24
CANDIDATES = 4
"""How many of an image's neighbours are checked, by vector and by sketch."""
PER_SERIES = 2
PER_LIST = 256
PROBED_LISTS = 8
BATCH = 1024

Pair = tuple[int, int]
"""Two image ids, ascending."""
Neighbours = Iterator[tuple[int, list[int]]]


def candidates(catalog: Catalog, copies: Copies, pool: Executor) -> Iterator[Pair]:
    """Vectors find what was cropped or re-windowed, and sketches what was written on."""
    ids = np.array(sorted(copies.comparable), np.int64)
    if len(ids) < 2:
        return
    for image, others in chain(_by_vector(catalog, ids), _by_sketch(catalog, ids, pool)):
        taken: Counter[Series] = Counter()
        for other in others:
            if other < 0 or taken.total() == CANDIDATES:
                break
            series = copies.series[other]
            if other != image and taken[series] < PER_SERIES and copies.may_join(image, other):
                taken[series] += 1
                yield pair_of(image, other)


def pair_of(first: int, second: int) -> Pair:
    return min(first, second), max(first, second)


def grey_levels(jpeg: bytes) -> Bytes:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


def _by_vector(catalog: Catalog, ids: Integers) -> Neighbours:
    vectors, among = catalog.image_vectors, Selection(ids)
    for start in range(0, len(ids), BATCH):
        batch = ids[start : start + BATCH]
        nearest = vectors.nearest_many(vectors.fetch(batch), NEIGHBOURS, among).ids
        yield from zip(batch.tolist(), nearest.tolist(), strict=True)


def _by_sketch(catalog: Catalog, ids: Integers, pool: Executor) -> Neighbours:
    """Lists keep one length as the archive grows, so each image meets as many others."""
    sketches = np.empty((len(ids), SIDE**2), np.float32)
    for start in range(0, len(ids), BATCH):
        batch = ids[start : start + BATCH].tolist()
        jpegs = catalog.images.thumbnails(batch)
        made = pool.map(lambda jpeg: sketch(grey_levels(jpeg)), [jpegs[image] for image in batch])
        sketches[start : start + BATCH] = list(made)
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(SIDE**2), SIDE**2, len(ids) // PER_LIST + 1)
    index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 64
    index.nprobe = PROBED_LISTS
    index.train(sketches)
    index.add_with_ids(sketches, ids)
    for start in range(0, len(ids), BATCH):
        _, nearest = index.search(sketches[start : start + BATCH], NEIGHBOURS)
        yield from zip(ids[start : start + BATCH].tolist(), nearest.tolist(), strict=True)
