"""The files that have been read: those that hold images, and those that annotate them."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypedDict

from likecase.locations import is_url
from likecase.records import Location
from likecase.store.database import AMONG, Database, listed

IN_USE = "EXISTS (SELECT 1 FROM images WHERE source = sources.id)"
INBOX = "inbox"


class ContourImport(TypedDict):
    """How a SEG or RTSTRUCT fared, and which later images would call for it again."""

    last_image: int
    references: list[str]
    frame_of_reference: str
    problem: str


@dataclass
class SourceState:
    """What a file was like when it was read, and what came of it."""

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
    tables: dict[str, str] = field(default_factory=dict)
    """For each table by id, a fingerprint of the rows and masks that have been applied."""
    contours: dict[str, ContourImport] = field(default_factory=dict)
    """By member."""
    withheld: bool = False
    """Whether some of its images were kept out, as an erased patient's."""
    verdict: str = ""
    """What a person made of its failing, in an audit."""


@lru_cache(1024)  # The frames of a file come together.
def location_of(stored: bytes) -> Location:
    """Return the path or the URL that the catalog stores as bytes."""
    text = os.fsdecode(stored)
    if is_url(text):
        return text
    folder, name = os.path.split(text)
    return _folder(folder) / name


_folder = lru_cache(4096)(Path)
"""Parsing a path is much of what a hit costs."""


class Sources:
    """The files that were read for images, whether or not they gave any."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def id_of(self, location: Location) -> int | None:
        found: int | None = self._db.value(
            "SELECT id FROM sources WHERE path = ?", os.fsencode(location)
        )
        return found

    def has_images(self, location: Location) -> bool:
        sql = f"SELECT 1 FROM sources WHERE path = ? AND {IN_USE}"
        return bool(self._db.value(sql, os.fsencode(location)))

    @property
    def inbox(self) -> Path | None:
        """The folder that the paths of received files start with."""
        return Path(os.fsdecode(stored)) if (stored := self._db.setting(INBOX)) else None

    def set_inbox(self, folder: Path) -> None:
        self._db.set(INBOX, os.fsencode(folder))

    def register(self, locations: Iterable[Location]) -> list[int]:
        """Return each source's id, which it is given if it has none."""
        paths = list(map(os.fsencode, locations))
        ids = self._db.numbered("sources", "path", paths)
        return [ids[path] for path in paths]

    def under(self, location: Location) -> list[int]:
        """Return the source at a location, and all those below it."""
        path = os.fsencode(location)
        separator = b"/" if is_url(location) else os.fsencode(os.sep)
        start = path.rstrip(separator) + separator
        end = start[:-1] + bytes([separator[0] + 1])
        sql = "SELECT id FROM sources WHERE path = ? OR (path >= ? AND path < ?)"
        return self._db.column(sql, path, start, end)

    def state_of(self, location: Location) -> SourceState | None:
        state = self._db.value("SELECT state FROM sources WHERE path = ?", os.fsencode(location))
        return SourceState(**json.loads(state)) if state else None

    def states(self, ids: Iterable[int] | None = None) -> dict[int, tuple[Location, SourceState]]:
        """Return some sources, or all that have images, in the order of their paths."""
        condition, values = (IN_USE, ()) if ids is None else (f"id {AMONG}", (listed(ids),))
        sql = f"SELECT id, path, coalesce(state, '{{}}') FROM sources WHERE {condition} ORDER BY 2"
        return {
            source: (location_of(path), SourceState(**json.loads(state)))
            for source, path, state in self._db.execute(sql, *values)
        }

    def with_left_out(self) -> list[int]:
        """Return the sources of which some part gave no image."""
        return self._db.column("SELECT id FROM sources WHERE instr(state, '\"left_out\"')")

    def save_state(self, source: int, state: SourceState) -> None:
        changed = {name: value for name, value in vars(state).items() if value}
        sql = "UPDATE sources SET state = ?1 WHERE id = ?2 AND state IS NOT ?1"
        self._db.execute(sql, json.dumps(changed), source)

    def amend_state(self, location: Location, **parts: object) -> None:
        """Merge entries into a state, unless its source has been removed meanwhile."""
        sql = "UPDATE sources SET state = json_patch(state, ?1) WHERE path = ?2"
        differs = "json_patch(state, ?1) != json(state)"
        self._db.execute(f"{sql} AND {differs}", json.dumps(parts), os.fsencode(location))

    def move(self, places: Mapping[int, Location]) -> None:
        """Give sources new locations, which no other source may have."""
        # Set them aside first, since one may be moving to where another is now.
        self._db.execute(f"UPDATE sources SET path = id WHERE id {AMONG}", listed(places))
        rows = ((os.fsencode(location), source) for source, location in places.items())
        self._db.execute_many("UPDATE sources SET path = ? WHERE id = ?", rows)

    def forget(self, sources: Collection[int]) -> None:
        """Delete those that have no image left, and have the rest read again by the next `add`."""
        self._db.execute(f"DELETE FROM sources WHERE id {AMONG} AND NOT {IN_USE}", listed(sources))
        unread = "json_remove(state, '$.complete', '$.members', '$.left_out', '$.contours')"
        self._db.execute(f"UPDATE sources SET state = {unread} WHERE id {AMONG}", listed(sources))

    def forget_withheld(self) -> None:
        """Have the files that hold images of erased patients read again by the next `add`."""
        self.forget(self._db.column("SELECT id FROM sources WHERE instr(state, '\"withheld\"')"))

    def forget_left_out(self) -> None:
        """Forget every file and zip member that gave no image. The next `add` looks at them again.

        Their paths may name a patient, and nothing says which.
        """
        sql = "SELECT id FROM sources WHERE state IS NOT NULL AND NOT"
        self.forget(self._db.column(f"{sql} {IN_USE}"))
        self._db.execute("DELETE FROM report_files")
        self._db.execute(
            "UPDATE sources SET state = json_set(json_remove(state, '$.complete', '$.left_out',"
            " '$.contours'), '$.members', json(CASE WHEN json_extract(state, '$.complete') THEN"
            " (SELECT json_group_array(DISTINCT member) FROM images WHERE source = sources.id"
            " AND displaced IS NULL) ELSE '[]' END)) WHERE instr(state, '\"left_out\"')"
        )


class AnnotationFiles:
    """The case tables, SEGs and RTSTRUCTs that gave fields or regions."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> dict[int, Location]:
        rows = self._db.execute("SELECT id, path FROM annotation_files")
        return {file: location_of(path) for file, path in rows}

    def register(self, location: Location) -> int:
        """Return a file's id, which it is given if it has none."""
        [file] = self._db.numbered("annotation_files", "path", [os.fsencode(location)]).values()
        return file

    def id_of(self, location: Location) -> int | None:
        sql = "SELECT id FROM annotation_files WHERE path = ?"
        found: int | None = self._db.value(sql, os.fsencode(location))
        return found

    def move(self, places: Mapping[Location, Location]) -> None:
        """Give files new locations, by their old ones, unless another has that."""
        rows = [(os.fsencode(places.get(old, old)), file) for file, old in self.all().items()]
        self._db.execute_many("UPDATE OR IGNORE annotation_files SET path = ? WHERE id = ?", rows)

    def forget_unused(self) -> None:
        """Forget the files that no field or region comes from."""
        imports = "EXISTS (SELECT 1 FROM region_imports WHERE file = annotation_files.id)"
        waiting = "EXISTS (SELECT 1 FROM keyed_rows WHERE file = annotation_files.id)"
        sql = f"SELECT id FROM annotation_files WHERE NOT ({imports} OR {waiting})"
        if not (idle := self._db.column(sql)):
            return
        used = {
            int(origin.split()[2])
            for table in ("identities", "studies", "series", "images")
            for origin in self._db.column(
                f"SELECT DISTINCT origin.key FROM {table}, json_each(fields) origin"
                " WHERE instr(fields, '\"table ') AND origin.key GLOB 'table *'"
            )
        }
        sql = f"DELETE FROM annotation_files WHERE id {AMONG}"
        self._db.execute(sql, listed(set(idle) - used))
