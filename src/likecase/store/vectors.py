"""Find the stored vectors nearest a query, by cosine distance."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers, intersect
from likecase.store.filters import Selection
from likecase.store.index import updating
from likecase.store.index.array_file import DamagedError, Stamp, file_stamp
from likecase.store.index.scan import SnapshotSearcher
from likecase.store.index.snapshot import read_snapshot
from likecase.store.index.table import VectorTable, Version

MANY = 128
"""Queries that are compared at once."""
SPARE = 2
"""Further candidates, since a matrix product rounds otherwise than one query does."""


class Neighbours(NamedTuple):
    """Ids and their cosine distances, the nearest first."""

    ids: Integers
    distances: Floats


@dataclass(frozen=True, eq=False)
class _VectorView:
    """One state of the catalog: a snapshot less what was removed, and the newer vectors."""

    version: Version
    stamp: Stamp | None
    searcher: SnapshotSearcher | None
    removed: Integers
    ids: Integers
    matrix: Floats
    room: Floats | None = None
    """An array that starts with `matrix`, and has rows to spare."""


class VectorSet:
    """The unit vectors of all images, of all outlined regions, or of those seen close up.

    Every distance is computed from the catalog's own vectors, whether or not there is an index.
    """

    def __init__(self, table: VectorTable) -> None:
        self._db = table.db
        self._table = table
        self._path = updating.path_of(table)
        self._distrusted: Stamp | None = None
        """Of an index that proved damaged, and could not be deleted."""
        self._lock = threading.Lock()
        self._view: _VectorView | None = None

    def nearest(self, vector: Floats, count: int, among: Selection) -> Neighbours:
        """Return the `count` nearest that are allowed, ascending; fewer only if no more are."""
        vector = np.ascontiguousarray(vector, np.float32)
        with self._db.read():
            return self._with_recovery(self._nearest, vector, count, among)

    def nearest_many(
        self, vectors: Floats, count: int, among: Selection, without: Sequence[Integers] = ()
    ) -> Neighbours:
        """Return `nearest` for each row, as arrays of (rows, count) padded with -1 and inf.

        `without` holds, for each row, further ids that it may not find; ascending.
        """
        shape, vectors = (len(vectors), count), np.ascontiguousarray(vectors, np.float32)
        found = Neighbours(np.full(shape, -1), np.full(shape, np.inf, np.float32))
        with self._db.read():
            for rows in (slice(start, start + MANY) for start in range(0, len(vectors), MANY)):
                own = self._with_recovery(
                    self._nearest_many, vectors[rows], count, among, without[rows]
                )
                width = own.ids.shape[1]
                found.ids[rows, :width], found.distances[rows, :width] = own
        return found

    def fetch(self, ids: Sequence[int] | Integers) -> Floats:
        """Return vectors in the order of their ids. Shape: (len(ids), dimensions)."""
        return self._table.fetch(ids)

    def ids(self) -> Integers:
        """Return the ids that have a vector, ascending."""
        return self._table.ids()

    def maintain(self) -> None:
        """Bring the index up to date, if there is room. Searches are right without it."""
        with suppress(OSError):
            updating.update(self._table)

    def erase(self) -> None:
        """Leave nothing of removed vectors in the index, even if that means having none."""
        self.forget()
        try:
            updating.update(self._table)
        except BaseException as error:
            self._path.unlink(missing_ok=True)
            if not isinstance(error, OSError):
                raise

    def check(self) -> str:
        """Verify the index, repair it if need be, and say what was done, if anything."""
        return updating.update(self._table, thorough=True)

    def forget(self) -> None:
        """Let go of what is held in memory."""
        self._view = None

    def _with_recovery(self, search: Callable[..., Neighbours], *arguments: object) -> Neighbours:
        """Search the current view, and once more without its index if that proves damaged."""
        view = self._current()
        try:
            return search(view, *arguments)
        except (DamagedError, LookupError):  # Decay that left the file's time as it was.
            self._distrust(view)
            return search(self._current(), *arguments)

    def _nearest(
        self, view: _VectorView, vector: Floats, count: int, among: Selection
    ) -> Neighbours:
        parts = []
        if len(view.ids) and len(rows := np.flatnonzero(among.allows(view.ids))):
            if 3 * len(rows) < len(view.ids):
                parts.append(Neighbours(view.ids[rows], _distances(view.matrix[rows], vector)))
            else:
                parts.append(Neighbours(view.ids[rows], _distances(view.matrix, vector)[rows]))
        if view.searcher is not None:
            if len(view.removed):
                among = replace(among, without=np.union1d(among.without, view.removed))
            proposed = self._table.blocks(view.searcher.candidates(vector, count, among))
            parts += [Neighbours(ids, _distances(matrix, vector)) for ids, matrix in proposed]
        if not parts:
            return Neighbours(view.ids[:0], np.zeros(0, np.float32))
        ids, distances = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        return closest(ids, distances, count)

    def _nearest_many(
        self,
        view: _VectorView,
        vectors: Floats,
        count: int,
        among: Selection,
        without: Sequence[Integers],
    ) -> Neighbours:
        parts = [
            Neighbours(np.full((len(vectors), 0), -1), np.zeros((len(vectors), 0), np.float32))
        ]
        if (allowed := among.allows(view.ids)).any():
            scores = vectors @ view.matrix.T
            scores[:, ~allowed] = -np.inf
            for own, ids in zip(scores, without, strict=False):
                own[view.ids.searchsorted(intersect(view.ids, ids))] = -np.inf
            best = scores.argpartition(-(width := min(count + SPARE, len(view.ids))))[:, -width:]
            ids = np.where(np.take_along_axis(scores, best, 1) > -np.inf, view.ids[best], -1)
            parts.append(Neighbours(ids, _distances(view.matrix[best], vectors[:, np.newaxis])))
        if view.searcher is not None:
            out = np.union1d(among.without, view.removed) if len(view.removed) else among.without
            own = [np.union1d(out, ids) if len(out) else ids for ids in without]
            ids = view.searcher.candidates_many(
                vectors, count, among.only, own or [out] * len(vectors)
            )
            matrix = np.zeros((*ids.shape, vectors.shape[1]), np.float32)
            matrix[ids >= 0] = self.fetch(ids[ids >= 0]) if ids.size else 0
            parts.append(Neighbours(ids, _distances(matrix, vectors[:, np.newaxis])))
        ids, distances = map(np.hstack, zip(*parts, strict=True))
        order = np.lexsort((ids, distances := np.where(ids < 0, np.inf, distances)))[:, :count]
        return Neighbours(
            np.take_along_axis(ids, order, 1), np.take_along_axis(distances, order, 1)
        )

    def _distrust(self, view: _VectorView) -> None:
        """Stop using a damaged index: delete it, or if that cannot be done, ignore it."""
        if self._db.read_only:
            self._distrusted, self._view = view.stamp, None
        elif file_stamp(self._path) == view.stamp:
            self._path.unlink(missing_ok=True)

    def _current(self) -> _VectorView:
        """Return the state that this thread's transaction sees."""
        version, view = self._table.version(), self._view
        if view and view.version == version and view.stamp == file_stamp(self._path):
            return view
        with self._lock:
            view = self._view
            if view is None or view.stamp != file_stamp(self._path):
                view = self._opened(version, None)
            elif version.extends(view.version):
                view = self._extended(view, version)
            elif view.searcher is None and view.version.extends(version):
                end = view.ids.searchsorted(version.last, "right")
                return replace(view, ids=view.ids[:end], matrix=view.matrix[:end])
            else:
                view = self._opened(version, view.searcher)
            if not self._db.writing:  # Ids that are rolled back are given out again.
                self._view = view
            return view

    def _extended(self, view: _VectorView, version: Version) -> _VectorView:
        new = self._table.ids(after=view.version.last)
        overtaken = view.searcher and view.version.last < view.searcher.snapshot.version.last
        if overtaken or len(view.ids) < updating.INDEXED_FROM <= len(view.ids) + len(new):
            return self._opened(version, view.searcher)
        if not len(new):
            return replace(view, version=version)
        # A copy for each addition would leave one behind in every thread's heap.
        ids, vectors, room = np.append(view.ids, new), self.fetch(new), view.room
        if room is None or len(room) < len(ids) or self._db.writing:
            room = np.empty((2 * len(ids), vectors.shape[1]), np.float32)
            if len(view.ids):
                room[: len(view.ids)] = view.matrix
        room[len(view.ids) : len(ids)] = vectors
        return replace(view, version=version, ids=ids, matrix=room[: len(ids)], room=room)

    def _opened(
        self, version: Version, searcher: SnapshotSearcher | None, *, mend: bool = True
    ) -> _VectorView:
        stamp = file_stamp(self._path)
        try:
            snapshot = searcher.snapshot if searcher else None
            if not searcher and stamp != self._distrusted:
                snapshot = read_snapshot(self._path)
            added, removed = updating.changes_since(snapshot, self._table)
            damaged = False
        except DamagedError:
            snapshot, damaged = None, True
            added, removed = updating.changes_since(None, self._table)
        if mend and (damaged or len(added) + len(removed) >= updating.INDEXED_FROM):
            self.maintain()
            return self._opened(version, None, mend=False)
        searcher = (searcher or SnapshotSearcher(snapshot)) if snapshot else None
        stamp = snapshot.file.stamp if snapshot else stamp
        return _VectorView(version, stamp, searcher, removed, added, self.fetch(added))


def closest(ids: Integers, distances: Floats, count: int) -> Neighbours:
    """Return the `count` smallest distances with their ids, ascending, ties by id."""
    if 0 < 4 * count < len(ids):
        kept = np.flatnonzero(~(distances > np.partition(distances, count - 1)[count - 1]))
        ids, distances = ids[kept], distances[kept]
    order = np.lexsort((ids, distances))[:count]
    return Neighbours(ids[order], distances[order])


def _distances(matrix: Floats, vector: Floats) -> Floats:
    """Return cosine distances. Unlike `@`, this uses one thread, and rounds every row alike."""
    return np.asarray(np.maximum(1 - np.vecdot(matrix, vector), 0))
