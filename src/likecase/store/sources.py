"""The files that have been read, and what they were like then."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from likecase.records import Location
from likecase.store.database import AMONG, Database, listed

URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


@dataclass
class SourceState:
    stamp: str = ""
    """Changes when the content does: size and time for a file."""
    companions: dict[str, str] = field(default_factory=dict)
    """The stamp of each data file that was read through it."""
    complete: bool = False
    images: bool = False
    """Whether it gave any."""
    frames: list[int] | None = None
    """Those that were asked for, if not all."""
    members: list[str] = field(default_factory=list)
    """While incomplete: the members of a zip that are in already."""
    left_out: list[tuple[str, str, str]] = field(default_factory=list)
    """(kind, member, reason) for what gave no image."""
    cases: str = ""
    """Stands for the table rows and mask files that were last applied to it."""


def stamp_of(path: Path | str) -> tuple[str, int]:
    """Return a text that changes when a file does, and its size; "" if it cannot be seen."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return "", 0
    return f"{status.st_size}:{status.st_mtime_ns}", status.st_size


def is_url(source: object) -> bool:
    return isinstance(source, str) and URL.match(source) is not None


def location_of(stored: bytes) -> Location:
    text = os.fsdecode(stored)
    return text if is_url(text) else Path(text)


def state_of(db: Database, location: Location) -> SourceState | None:
    state = db.value("SELECT state FROM sources WHERE path = ?", os.fsencode(location))
    return SourceState(**json.loads(state)) if state else None


def source_id(db: Database, location: Location) -> int:
    """Return a source's id, which it is given if it has none."""
    path = os.fsencode(location)
    found = db.value("SELECT id FROM sources WHERE path = ?", path)
    return int(found or db.value("INSERT INTO sources (path) VALUES (?) RETURNING id", path))


def save_state(db: Database, source: int, state: SourceState) -> None:
    changed = {name: value for name, value in vars(state).items() if value}
    db.execute("UPDATE sources SET state = ? WHERE id = ?", json.dumps(changed), source)


def under(db: Database, location: Location) -> list[int]:
    """Return the source at a location, and all those below it."""
    path = os.fsencode(location)
    separator = b"/" if is_url(location) else os.fsencode(os.sep)
    start = path.rstrip(separator) + separator
    end = start[:-1] + bytes([separator[0] + 1])
    sql = "SELECT id FROM sources WHERE path = ? OR (path >= ? AND path < ?)"
    return db.column(sql, path, start, end)


def forget(db: Database, sources: list[int]) -> None:
    """Delete those that have no image left, and have the rest read again by the next `add`."""
    in_use = "EXISTS (SELECT 1 FROM images WHERE source = sources.id)"
    db.execute(f"DELETE FROM sources WHERE id {AMONG} AND NOT {in_use}", listed(sources))
    db.execute(f"UPDATE sources SET state = NULL WHERE id {AMONG}", listed(sources))
