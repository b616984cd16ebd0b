"""The places of a run of image ids, sorted into lists of like codes.

Each run has lists and a file of its own. So adding images rewrites nothing, removing one rewrites
one small file, and no list has to fit images that come later.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Booleans, Floats, Integers, scratch
from likecase.places import AREA, SPOT, PlaceKind, Places
from likecase.store.index.array_file import ArrayFile, write_arrays

KINDS: tuple[PlaceKind, ...] = get_args(PlaceKind)
NO_PLACES = Places(np.zeros(0, SPOT), np.zeros(0, AREA))
PLACES_PER_LIST = 1024
BLOCK = 2048
"""Rows that fit a core's own cache as float32."""

Codes = NDArray[np.int8]


class Lists(NamedTuple):
    """The places of one kind. Each has a row, and the rows of one list are adjacent."""

    centroids: Floats
    starts: Integers
    """Each list's first row. Shape: (lists + 1,)."""
    owners: NDArray[np.uint16]
    """By row: its image's id, less the segment's first."""
    codes: Codes
    lengths: NDArray[np.float16]
    """Of the codes."""

    @classmethod
    def unsorted(cls, owners: NDArray[np.uint16], codes: Codes) -> "Lists":
        """Return one list of all."""
        lengths = np.empty(len(codes), np.float16)
        for rows, block in _blocks(codes):
            lengths[rows] = np.sqrt(np.einsum("ij,ij->i", block, block))
        centroid = np.zeros((1, codes.shape[1]), np.float32)
        return cls(centroid, np.array([0, len(codes)]), owners, codes, lengths)

    def clustered(self) -> "Lists":
        from likecase.store.index.ivf import SAMPLED_PER_LIST, centroids_of

        if len(self.codes) < 2 * PLACES_PER_LIST:
            return self
        sample = np.random.default_rng(0).permutation(len(self.codes))
        sample = sample[: len(sample) // PLACES_PER_LIST * SAMPLED_PER_LIST]
        centroids = centroids_of(self.codes[sample].astype(np.float32), spherical=False)
        lists, half = np.empty(len(self.codes), np.int32), np.vecdot(centroids, centroids) / 2
        for rows, block in _blocks(self.codes):
            lists[rows] = (block @ centroids.T - half).argmax(axis=1)
        order = np.argsort(lists, kind="stable")
        starts = lists[order].searchsorted(np.arange(len(centroids) + 1))
        return Lists(centroids, starts, *self._take(order))

    def of(self, owners: Booleans) -> "Lists":
        """Keep the places of some images. A centroid goes with the last of its list."""
        rows = np.flatnonzero(owners[self.owners])
        starts = rows.searchsorted(self.starts)
        filled = np.diff(starts) > 0
        starts = np.append(starts[:-1][filled], len(rows))
        return Lists(self.centroids[filled], starts, *self._take(rows))

    def nearest(
        self, probes: Floats, count: int, allowed: Booleans | None, share: float
    ) -> tuple[Integers, Floats]:
        """Return the `count` rows nearest any probe, with their squared distances.

        Only the nearest lists are looked into, which together hold `share` of the places.
        """
        halves = np.vecdot(probes, probes)[:, None] / 2
        rows = None
        if share < 1 and len(self.centroids) > 1:
            near = (probes @ self.centroids.T - halves).max(axis=0)
            lists = np.argsort(np.vecdot(self.centroids, self.centroids) / 2 - near)
            enough = np.diff(self.starts)[lists].cumsum().searchsorted(share * len(self.codes))
            rows = np.concatenate([np.arange(*self.starts[n : n + 2]) for n in lists[: enough + 1]])
        if allowed is not None and allowed.mean() < 0.5:
            rows = np.arange(len(self.codes)) if rows is None else rows
            rows, allowed = rows[allowed[self.owners[rows]]], None
        owners, codes, lengths = self[2:] if rows is None else self._take(rows)
        squared = np.square(lengths, dtype=np.float32)
        for part, block in _blocks(codes):
            squared[part] -= 2 * (probes @ block.T - halves).max(axis=0)
        if allowed is not None:
            squared[~allowed[owners]] = np.inf
        best = np.argpartition(squared, count)[:count] if count < len(squared) else slice(None)
        chosen = np.arange(len(squared))[best]
        chosen = chosen[squared[chosen] < np.inf]
        return chosen if rows is None else rows[chosen], squared[chosen]

    def _take(self, rows: Integers) -> tuple[NDArray[np.uint16], Codes, NDArray[np.float16]]:
        return self.owners[rows], self.codes.take(rows, axis=0), self.lengths[rows]


@dataclass(frozen=True, eq=False)
class Segment:
    """The places of one run of image ids."""

    first: int
    """The lowest id that it could hold."""
    images: Integers
    """Ascending."""
    lists: dict[PlaceKind, Lists]
    file: ArrayFile | None = None

    @classmethod
    def unsorted(cls, first: int, images: Integers, places: Sequence[Places]) -> "Segment":
        lists = {}
        for kind in KINDS:
            records = [getattr(each, kind) for each in places]
            owners = np.repeat(images - first, list(map(len, records))).astype(np.uint16)
            joined = np.frombuffer(b"".join(records), getattr(NO_PLACES, kind).dtype)
            lists[kind] = Lists.unsorted(owners, np.ascontiguousarray(joined["code"]))
        return cls(first, images, lists)

    @classmethod
    def read(cls, first: int, file: ArrayFile) -> "Segment":
        arrays = file.arrays
        lists = {k: Lists(*(arrays[f"{k} {name}"] for name in Lists._fields)) for k in KINDS}
        return cls(first, arrays["images"], lists, file)

    def write(self, path: Path, about: Sequence[object]) -> None:
        arrays: dict[str, list[NDArray[Any]]] = {"images": [self.images]}
        for kind, lists in self.lists.items():
            arrays |= {f"{kind} {name}": [array] for name, array in lists._asdict().items()}
        write_arrays(path, about, arrays)

    def clustered(self) -> "Segment":
        return replace(self, lists={kind: lists.clustered() for kind, lists in self.lists.items()})

    def of(self, images: Integers) -> "Segment":
        """Keep some of its images."""
        kept = np.zeros(self.images[-1] - self.first + 1, bool)
        kept[images - self.first] = True
        return Segment(self.first, images, {k: lists.of(kept) for k, lists in self.lists.items()})

    def followed_by(self, later: "Segment") -> "Segment":
        """Join two that are unsorted."""
        lists = {}
        for kind, own in self.lists.items():
            pairs: Any = zip(own[2:], later.lists[kind][2:], strict=True)
            rows = [np.concatenate(pair) for pair in pairs]
            ends = own.starts[-1] + later.lists[kind].starts[-1]
            lists[kind] = Lists(later.lists[kind].centroids, np.array([0, ends]), *rows)
        return Segment(self.first, np.append(self.images, later.images), lists)


def _blocks(codes: Codes) -> Iterator[tuple[slice, Floats]]:
    for start in range(0, len(codes), BLOCK):
        rows = slice(start, start + BLOCK)
        block = scratch("codes", *codes[rows].shape)
        block[...] = codes[rows]
        yield rows, block
