"""Find the stored vectors nearest a query, by cosine distance."""

import threading
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.store.database import AMONG, Database, listed
from likecase.store.filters import Selection

Kind = Literal["image", "region"]


class Neighbours(NamedTuple):
    ids: Integers
    distances: Floats


class VectorSet:
    """The unit vectors of all images, or of all outlined regions."""

    def __init__(self, db: Database, kind: Kind) -> None:
        self._db = db
        self._kind = kind
        self._lock = threading.Lock()
        self._removals: int | None = None
        self._ids: Integers = np.zeros(0, np.int64)
        self._matrix: Floats = np.zeros((0, 0), np.float32)

    def nearest(self, vector: Floats, count: int, among: Selection) -> Neighbours:
        """Return the `count` nearest that are allowed, ascending; fewer only if there are no more.

        Call it inside `Database.read`.
        """
        ids, matrix = self._current()
        if not len(ids):
            return Neighbours(ids, np.zeros(0, np.float32))
        allowed = among.allows(ids)
        return closest(ids[allowed], np.maximum(1 - matrix @ vector, 0)[allowed], count)

    def nearest_many(self, vectors: Floats, count: int, among: Selection) -> Neighbours:
        """Return `nearest` for each row, as arrays of (rows, count) padded with -1 and inf."""
        found = Neighbours(
            np.full((len(vectors), count), -1), np.full((len(vectors), count), np.inf, np.float32)
        )
        ids, matrix = self._current()
        allowed = among.allows(ids)
        ids, matrix = ids[allowed], matrix[allowed]
        for start in range(0, len(vectors) if len(ids) else 0, 256):
            block = np.maximum(1 - vectors[start : start + 256] @ matrix.T, 0)
            for row, distances in enumerate(block, start):
                best = closest(ids, distances, count)
                found.ids[row, : len(best.ids)], found.distances[row, : len(best.ids)] = best
        return found

    def fetch(self, ids: Sequence[int] | Integers) -> Floats:
        """Return vectors in the order of their ids. Shape: (len(ids), dimensions)."""
        sql = f"SELECT id, vector FROM {self._kind}_vectors WHERE id {AMONG}"
        blobs = dict(self._db.execute(sql, listed(ids)))
        return self._decoded([blobs[each] for each in ids])

    def _decoded(self, blobs: Sequence[bytes]) -> Floats:
        dtype = (self._kind == "image" and self._db.setting("vector_type")) or "<f2"
        values = np.frombuffer(b"".join(blobs), dtype).reshape(len(blobs), -1 if blobs else 0)
        return values.astype(np.float32)

    def _current(self) -> tuple[Integers, Floats]:
        """Bring the copy in memory to the state that this thread's transaction sees."""
        db, table = self._db, f"{self._kind}_vectors"
        removals = db.setting(f"{self._kind}_removals")
        last = db.value(f"SELECT max(id) FROM {table}") or 0
        with self._lock:
            if removals != self._removals:
                self._removals, self._ids, self._matrix = removals, self._ids[:0], self._matrix[:0]
            held = int(self._ids[-1]) if len(self._ids) else 0
            if last > held:
                rows = db.execute(f"SELECT id, vector FROM {table} WHERE id > ?", held).fetchall()
                ids, blobs = zip(*rows, strict=True)
                new = self._decoded(blobs)
                self._matrix = np.concatenate([self._matrix, new]) if held else new
                self._ids = np.append(self._ids, ids)
            end = np.searchsorted(self._ids, last, side="right")
            return self._ids[:end], self._matrix[:end]


def closest(ids: Integers, distances: Floats, count: int) -> Neighbours:
    """Return the `count` smallest distances with their ids, ascending, ties by id."""
    if count < len(ids):
        kept = np.argpartition(distances, count)[:count]
        ids, distances = ids[kept], distances[kept]
    order = np.lexsort((ids, distances))
    return Neighbours(ids[order], distances[order])
