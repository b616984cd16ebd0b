"""Find the stored places nearest a lesion, in all of an archive's images."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers, contains
from likecase.places import PlaceKind, Places
from likecase.store.database import AMONG, listed
from likecase.store.filters import Selection
from likecase.store.images import Ids
from likecase.store.index.array_file import DamagedError, draft_of, read_arrays
from likecase.store.index.segments import NO_PLACES, Codes, Segment
from likecase.store.index.table import VectorTable, Version, table_of

SEGMENT = 4096
"""Image ids to a segment. It gets its file once they have all been given out."""
SCANNED = 600
"""A search compares every place up to so many images, and then as their number's square root."""


class FoundPlaces(NamedTuple):
    """The nearest first."""

    images: Integers
    codes: Codes


class _PlaceView(NamedTuple):
    version: Version
    images: Integers
    segments: dict[int, Segment]
    """By their first id."""


class PlaceSet:
    """The places of all images. An image has none if it was never read by today's rules."""

    def __init__(self, images: VectorTable) -> None:
        self._db, self._images = images.db, images
        self._table = table_of(images.encoder, "places")
        self._lock = threading.Lock()
        self._view: _PlaceView | None = None

    def fetch(self, ids: Ids) -> dict[int, Places]:
        rows = self._db.execute(f"SELECT id, data FROM {self._table} WHERE id {AMONG}", listed(ids))
        return {image: Places.unpack(packed) for image, packed in rows}

    def images(self) -> Integers:
        """Return the images that have places, ascending."""
        return self._current().images

    def nearest(self, kind: PlaceKind, probes: Floats, count: int, among: Selection) -> FoundPlaces:
        """Return about the `count` places of allowed images that are nearest any of some codes."""
        view, probes = self._current(), np.ascontiguousarray(probes, np.float32)
        images = view.images[among.allows(view.images)]
        size = max(len(images), 1)
        share = max(np.sqrt(SCANNED / size), count / size / 2)
        parts = [(images[:0], getattr(NO_PLACES, kind)["code"], np.zeros(0, np.float32))]
        for first, own in _by_segment(images):
            segment, allowed = view.segments[first], None
            if len(own) < len(segment.images):
                allowed = np.zeros(SEGMENT, bool)
                allowed[own - first] = True
            lists = segment.lists[kind]
            rows, squared = lists.nearest(probes, count, allowed, share)
            parts.append((lists.owners[rows].astype(np.int64) + first, lists.codes[rows], squared))
        owners, codes, squared = map(np.concatenate, zip(*parts, strict=True))
        best = np.argsort(squared, kind="stable")[:count]
        return FoundPlaces(owners[best], codes[best])

    def paths(self) -> list[Path]:
        return list(self._db.folder.glob(f"places-{self._images.encoder}-*[0-9].index"))

    def maintain(self) -> None:
        """Bring the index up to date, if there is room. Searches are right without it."""
        with suppress(OSError):
            self._update(again=False)

    def erase(self) -> None:
        """Leave nothing of removed images in the index, even if that means having none."""
        self.forget()
        try:
            self._update(again=True)
        except BaseException as error:
            for path in self.paths():
                path.unlink(missing_ok=True)
            if not isinstance(error, OSError):
                raise

    def check(self) -> str:
        """Verify the index, repair it if need be, and say what was done, if anything."""
        return "brought up to date" if self._update(again=True, thorough=True) else ""

    def forget(self) -> None:
        """Let go of what is held in memory."""
        self._view = None

    def _current(self) -> _PlaceView:
        """Return the state that this thread's transaction sees."""
        with self._db.read(), self._lock:
            version, view = self._images.version(), self._view
            if view and view.version == version:
                return view
            if view and version.extends(view.version):
                images, held = np.append(view.images, self._ids(view.version.last)), view.segments
            else:
                images, held = self._ids(0), view.segments if view else {}
            segments = {n: self._segment(n, own, held.get(n)) for n, own in _by_segment(images)}
            view = _PlaceView(version, images, segments)
            if not self._db.writing:  # Ids that are rolled back are given out again.
                self._view = view
            return view

    def _segment(self, first: int, images: Integers, held: Segment | None) -> Segment:
        """Return one that has these images, and may have some that are gone."""
        if held is None or held.file is None or not contains(held.images, images).all():
            try:
                held = self._from_file(first, images) or held
            except DamagedError:
                with suppress(OSError):  # The next `add` writes it again.
                    self._path(first).unlink()
        if held and contains(held.images, images).all():
            return held
        if held and not held.file and np.array_equal(held.images, images[: len(held.images)]):
            return held.followed_by(self._unsorted(first, images[len(held.images) :]))
        return self._unsorted(first, images)

    def _from_file(self, first: int, images: Integers) -> Segment | None:
        if (file := read_arrays(self._path(first))) is None:
            return None
        segment, (witness, checksum) = Segment.read(first, file), file.about
        # Ids are given out again after a backup is restored, to other images.
        if not contains(segment.images, images).all() or self._crc(witness) not in (None, checksum):
            raise DamagedError("it was made from another catalog")
        return segment

    def _update(self, *, again: bool, thorough: bool = False) -> bool:
        """Give full segments their files, `again` even if they have one. Tell if any changed."""
        if self._db.read_only or not self._due(again=again):
            return False
        from filelock import FileLock

        with FileLock(self._db.folder / "places.lock", mode=0o600), self._db.latest():
            return sum(self._renew(first, thorough) for first in self._due(again=again)) > 0

    def _due(self, *, again: bool) -> list[int]:
        """Return the first ids of full segments without a file; `again` of any with one too."""
        filed = {int(path.stem.rpartition("-")[2]) * SEGMENT for path in self.paths()}
        last = self._db.value(f"SELECT max(id) FROM {self._table}") or 0
        full = range(0, min(self._images.version().last + 2 - SEGMENT, last + 1), SEGMENT)
        return sorted(filed.union(full) if again else set(full) - filed) if last or filed else []

    def _renew(self, first: int, thorough: bool) -> bool:
        path, images = self._path(first), self._ids(first - 1, first + SEGMENT)
        draft_of(path).unlink(missing_ok=True)
        if not len(images):
            existed = path.exists()
            path.unlink(missing_ok=True)
            return existed
        try:
            old = self._from_file(first, images)
            changed = old is None or len(old.images) > len(images)
            if old and old.file and (thorough or changed):
                old.file.verify()  # Or damage would be copied, and given a new checksum.
        except DamagedError:
            old, changed = None, True
        if changed:
            segment = old.of(images) if old else self._unsorted(first, images).clustered()
            segment.write(path, [int(images[-1]), self._crc(int(images[-1]))])
        return changed

    def _unsorted(self, first: int, images: Integers) -> Segment:
        places = self.fetch(images)
        return Segment.unsorted(first, images, [places[image] for image in images.tolist()])

    def _ids(self, after: int, before: int = 2**62) -> Integers:
        sql = f"SELECT id FROM {self._table} INDEXED BY {self._table}_ids WHERE id > ? AND id < ?"
        return self._db.ids(sql, after, before)

    def _crc(self, image: int) -> int | None:
        packed = self._db.value(f"SELECT data FROM {self._table} WHERE id = ?", image)
        return None if packed is None else zlib.crc32(packed)

    def _path(self, first: int) -> Path:
        return self._db.folder / f"places-{self._images.encoder}-{first // SEGMENT}.index"


def _by_segment(images: Integers) -> Iterator[tuple[int, Integers]]:
    """Split ascending ids, and yield each part with the first id of its segment."""
    firsts = np.arange(0, images[-1] + 1 if len(images) else 0, SEGMENT)
    for first, own in zip(firsts, np.split(images, images.searchsorted(firsts[1:])), strict=False):
        if len(own):
            yield int(first), own
