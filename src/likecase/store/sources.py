"""The files that have been read, and what they were like then."""

import json
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypedDict

from likecase.locations import is_url
from likecase.records import Location
from likecase.store.database import AMONG, Database, listed


class Applied(TypedDict):
    """What one case table said of a file."""

    fingerprint: str
    """Stands for its rows and their mask files; "" while they have yet to be applied."""
    fields: list[str]
    masks: list[str]


class ContourImport(TypedDict):
    """How a SEG or RTSTRUCT fared, and which later images would call for it again."""

    last_image: int
    references: list[str]
    space: str
    problem: str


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
    tables: dict[str, Applied] = field(default_factory=dict)
    """By location."""
    contours: dict[str, ContourImport] = field(default_factory=dict)
    """By member."""


PARTS = {part.name for part in fields(SourceState)}


def location_of(stored: bytes) -> Location:
    text = os.fsdecode(stored)
    return text if is_url(text) else Path(text)


def state_of(db: Database, location: Location) -> SourceState | None:
    state = db.value("SELECT state FROM sources WHERE path = ?", os.fsencode(location))
    if not state:
        return None
    return SourceState(**{name: part for name, part in json.loads(state).items() if name in PARTS})


def source_id(db: Database, location: Location) -> int:
    """Return a source's id, which it is given if it has none."""
    path = os.fsencode(location)
    found = db.value("SELECT id FROM sources WHERE path = ?", path)
    return int(found or db.value("INSERT INTO sources (path) VALUES (?) RETURNING id", path))


def save_state(db: Database, source: int, state: SourceState) -> None:
    changed = {name: value for name, value in vars(state).items() if value}
    db.execute("UPDATE sources SET state = ? WHERE id = ?", json.dumps(changed), source)


def amend_state(db: Database, location: Location, **parts: object) -> None:
    """Merge entries into a state, unless its source has been removed meanwhile."""
    sql = "UPDATE sources SET state = json_patch(state, ?) WHERE path = ?"
    db.execute(sql, json.dumps(parts), os.fsencode(location))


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
    unread = "json_remove(state, '$.complete', '$.members')"
    db.execute(f"UPDATE sources SET state = {unread} WHERE id {AMONG}", listed(sources))
