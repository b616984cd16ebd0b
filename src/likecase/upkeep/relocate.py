"""Point the catalog at originals that have moved."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from likecase.errors import QueryError, ReadError
from likecase.io.formats import open_frames, recognise
from likecase.io.parts import open_entry
from likecase.io.walk import absolute
from likecase.locations import is_url
from likecase.store import images, sources
from likecase.store.database import AMONG, Database, listed

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class _Move:
    old: str
    new: str

    def text(self, text: str) -> str:
        separator = "/" if is_url(self.old) else os.sep
        start = self.old.rstrip(separator) + separator
        if not text.startswith(start):
            return self.new if text == self.old else text
        rest = text.removeprefix(start).split(separator)
        return "/".join([self.new, *rest]) if is_url(self.new) else os.path.join(self.new, *rest)

    def path(self, stored: bytes) -> bytes:
        return os.fsencode(self.text(os.fsdecode(stored)))

    def state(self, value: Any) -> Any:
        """Move every path that a JSON value holds, as a key too."""
        if isinstance(value, dict):
            return {self.text(key): self.state(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.state(each) for each in value]
        return self.text(value) if isinstance(value, str) else value


def move(db: Database, old: Place, new: Place, *, opened: bool) -> int:
    """Re-point all that was at or under `old`, and return how many files that is.

    `opened` says whether the paths are of files that were read, and so must exist.
    """
    given = _Move(_as_held(db, old), _spellings(new)[-1 if opened else 0])
    paths = _paths(db, given)
    if opened and not is_url(given.new) and not any(map(os.path.lexists, paths.values())):
        first = os.fsdecode(next(iter(paths.values())))
        raise QueryError(f"{given.new} holds none of the files of {given.old}, such as {first}")
    keys = list(_series_keys(db, given, list(paths))) if opened else []
    with db.write():
        paths = _paths(db, given)
        moving = listed(paths)
        # Set them aside first, since one may be moving to where another is now.
        db.execute(f"UPDATE sources SET path = id WHERE id {AMONG}", moving)
        for source, path in paths.items():
            _make_room(db, path)
            db.execute("UPDATE sources SET path = ? WHERE id = ?", path, source)
        mentions = "SELECT id, state FROM sources WHERE instr(state, ?)"
        for source, state in db.execute(mentions, json.dumps(given.old)[:-1]).fetchall():
            moved = json.dumps(given.state(json.loads(state)))
            db.execute("UPDATE sources SET state = ? WHERE id = ?", moved, source)
        files = db.execute("SELECT id, file FROM regions WHERE file IS NOT NULL").fetchall()
        changed = ((now, region) for region, file in files if (now := given.path(file)) != file)
        db.execute_many("UPDATE regions SET file = ? WHERE id = ?", changed)
        db.execute_many("UPDATE OR IGNORE series SET key = ? WHERE id = ?", keys)
    return len(paths)


def _spellings(place: Place) -> list[str]:
    """As given, absolute, and with its last link followed: the old place may be a link by now."""
    if is_url(place):
        return [place.rstrip("/")]
    plain = Path(os.path.abspath(os.path.expanduser(place)))
    return list(map(str, (Path(place), absolute(plain.parent) / plain.name, absolute(place))))


def _as_held(db: Database, old: Place) -> str:
    for spelling in _spellings(old):
        if sources.under(db, spelling):
            return spelling
    raise QueryError(f"this archive has no file under {os.fspath(old)}")


def _paths(db: Database, given: _Move) -> dict[int, bytes]:
    sql = f"SELECT id, path FROM sources WHERE id {AMONG}"
    rows = db.execute(sql, listed(sources.under(db, given.old)))
    return {source: given.path(path) for source, path in rows}


def _make_room(db: Database, path: bytes) -> None:
    if (other := db.value("SELECT id FROM sources WHERE path = ?", path)) is None:
        return
    if db.value("SELECT 1 FROM images WHERE source = ? LIMIT 1", other):
        raise QueryError(
            f"{os.fsdecode(path)} has been added from its new place already; remove that copy "
            "first, to keep the labels and regions of the old one"
        )
    sources.forget(db, [other])


def _series_keys(db: Database, given: _Move, moving: list[int]) -> Iterator[tuple[str, int]]:
    """Yield (key, series) as the readers give them at the new place.

    Without a UID, a series is known by its file or folder. With its old key it would miss the
    slices that join it later, and take in whatever is put at the old place.
    """
    firsts = f"SELECT min(id) FROM images WHERE source {AMONG} GROUP BY series"
    for number in db.column(firsts, listed(moving)):
        [image] = images.fetch(db, [number])
        if is_url(path := given.text(str(image.path))):
            continue
        with suppress(ReadError), open_entry(Path(path), image.member) as entry:
            frames = open_frames(entry, recognise(entry))
            if image.page < len(frames):
                yield frames[image.page].header.series, image.series
