"""Find the nearest neighbours of many vectors at once, at a cost in step with their number."""

import faiss
import numpy as np

from likecase.arrays import Floats
from likecase.store.vectors import Neighbours

BATCH = 2**15
BLAS_ADVANTAGE = 6
"""How many times as quickly an exact search compares two vectors, by matrix products."""


def nearest_among(
    vectors: Floats, queries: Floats, count: int, *, per_list: int, lists: int
) -> Neighbours:
    """Return the rows of `vectors` nearest each query, with cosine distances; -1 where too few.

    A query meets `lists` lists of about `per_list` vectors, however many there are in all. The
    same input gives the same output, so that an audit agrees with the split that it checks.
    """
    dimensions = vectors.shape[1]
    index: faiss.Index = faiss.IndexFlatL2(dimensions)
    if len(vectors) > BLAS_ADVANTAGE * per_list * lists:
        centres = _centres(vectors, len(vectors) // per_list, lists)
        index = faiss.IndexIVFFlat(centres, dimensions, centres.ntotal)
        index.nprobe = lists
    index.add(vectors)
    shape = len(queries), count
    rows, squares = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for start in range(0, len(queries), BATCH):
        batch = slice(start, start + BATCH)
        squares[batch], rows[batch] = index.search(queries[batch], count)
    return Neighbours(rows, np.where(rows < 0, np.inf, squares / 2))


def _centres(vectors: Floats, count: int, lists: int) -> faiss.Index:
    """Index a sample of the vectors. Fitting centres by k-means would cost the square of it."""
    centres = faiss.IndexHNSWFlat(vectors.shape[1], 16)
    centres.hnsw.efSearch = max(lists, 8)
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)  # Threads would link the graph in another way each time.
    try:
        centres.add(vectors[np.random.default_rng(0).choice(len(vectors), count, replace=False)])
    finally:
        faiss.omp_set_num_threads(threads)
    return centres
