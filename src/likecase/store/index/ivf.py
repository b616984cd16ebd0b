"""The FAISS index: k-means lists whose vectors are coded by RaBitQ, at one bit a value."""

from io import BytesIO
from typing import Any, Self

import faiss
import numpy as np

from likecase.arrays import Bytes, Floats, Integers, unit
from likecase.store.index.array_file import DamagedError
from likecase.store.index.snapshot import Snapshot

SAMPLED_PER_LIST = 40
FEWEST_MEMBERS = 4
"""A centroid of fewer vectors would keep their likeness after they are removed."""


def centroids_of(sample: Floats, *, spherical: bool) -> Floats:
    """Cluster a sample by k-means, with one centroid for every SAMPLED_PER_LIST vectors."""
    lists = max(1, len(sample) // SAMPLED_PER_LIST)
    means = faiss.Kmeans(
        sample.shape[1], lists, niter=10, spherical=spherical, min_points_per_centroid=1
    )
    means.train(sample)
    members = np.bincount(means.assign(sample)[1], minlength=lists)
    return np.asarray(np.asarray(means.centroids)[members >= min(FEWEST_MEMBERS, members.max())])


class Ivf:
    """A FAISS IndexIVFRaBitQFastScan."""

    def __init__(self, index: Any) -> None:
        self._index = index
        self._lists: Any = faiss.downcast_InvertedLists(index.invlists)

    @classmethod
    def trained(cls, sample: Floats) -> Self:
        """Return empty lists that fit a sample of unit vectors."""
        dimensions, centroids = sample.shape[1], centroids_of(sample, spherical=True)
        quantizer = faiss.IndexFlatL2(dimensions)
        quantizer.add(centroids)
        index = faiss.IndexIVFRaBitQFastScan(quantizer, dimensions, len(centroids))
        index.train(centroids)
        return cls(index)

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """Load a snapshot's index, after checking it: FAISS trusts what it reads."""
        stream = BytesIO(snapshot.file.verified("ivf").data)
        reader = faiss.PyCallbackIOReader(stream.read)  # type: ignore[attr-defined]
        try:
            return cls(faiss.read_index(reader))
        except RuntimeError as error:
            raise DamagedError("this version of FAISS cannot read it") from error

    def serialised(self) -> Bytes:
        stream = BytesIO()  # Twice as quick as FAISS's own buffer.
        writer = faiss.PyCallbackIOWriter(stream.write)  # type: ignore[attr-defined]
        faiss.write_index(self._index, writer)
        return np.frombuffer(stream.getbuffer(), np.uint8)

    @property
    def centroids(self) -> Floats:
        """A view of the index's own memory. Shape: (lists, dimensions)."""
        index = self._index
        flat: Any = faiss.downcast_index(index.quantizer)
        values = faiss.rev_swig_ptr(flat.get_xb(), index.nlist * index.d)
        return np.asarray(values).reshape(index.nlist, index.d)

    def sizes(self) -> Integers:
        return np.array([self._lists.list_size(each) for each in range(self._index.nlist)])

    def members(self) -> Integers:
        """Return the ids of the first list, then those of the second, and so on."""
        filled = ((each, size) for each, size in enumerate(self.sizes().tolist()) if size)
        return np.concatenate([faiss.rev_swig_ptr(self._lists.get_ids(n), s) for n, s in filled])

    def add(self, ids: Integers, vectors: Floats) -> None:
        self._index.add_with_ids(vectors, ids)

    def remove(self, ids: Integers) -> None:
        """Remove vectors, and what FAISS would leave of them."""
        before = self.sizes()
        self._index.remove_ids(ids)
        after, packer = self.sizes(), self._lists.packer
        blank = np.zeros(packer.code_size, np.uint8)
        for shrunk in np.flatnonzero(after < before).tolist():
            size = int(after[shrunk])
            # Codes lie in blocks, and those past the end of a list stay in its last block.
            for place in range(size, size + -size % packer.nvec):
                packer.pack_1_c(faiss.swig_ptr(blank), place, self._lists.get_codes(shrunk))
            if not size:  # Its centroid is a likeness of the removed alone.
                noise = np.random.default_rng(shrunk).standard_normal(self._index.d)
                self.centroids[shrunk] = unit(noise)

    def search(
        self, vector: Floats, lists: Integers, distances: Floats, count: int, allowed: Bytes | None
    ) -> Integers:
        """Return up to `count` ids from some lists, the seemingly nearest first.

        `distances` are from the vector to every centroid. `allowed` has one bit for each id.
        """
        options = faiss.SearchParametersIVF()
        options.nprobe = len(lists)
        if allowed is not None:
            selector = faiss.IDSelectorBitmap(len(allowed), faiss.swig_ptr(allowed))
            options.sel = selector
        lists = lists[distances[lists].argsort()].astype(np.int64)
        squared = np.square(distances[lists], dtype=np.float32)
        estimates, ids = np.empty(count, np.float32), np.empty(count, np.int64)
        query, *arrays = map(faiss.swig_ptr, (vector, lists, squared, estimates, ids))
        # Waking other threads takes longer than one query. The setting is this thread's own.
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            self._index.search_preassigned_c(1, query, count, *arrays, False, options)
        finally:
            faiss.omp_set_num_threads(threads)
        return ids[ids >= 0]
