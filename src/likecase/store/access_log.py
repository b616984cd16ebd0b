"""The access log: who searched, viewed, exported, changed or erased what, and who was refused.

It is a SQLite file beside the catalog, so that an entry never waits for a long write there. It
holds nothing that a patient's erasure would have to reach: no text from a header, a table or a
request, only the catalog's own numbers for images and patients, which are never given out again.
"""

import json
import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from likecase.errors import ArchiveError
from likecase.store.database import AMONG, Database, listed
from likecase.store.edits import current_user
from likecase.store.filters import Filters
from likecase.store.patients import WITH_IDENTITY
from likecase.store.terms import Terms

Action = Literal["search", "view", "export", "change", "erase", "sign-in", "refuse", "fail"]
LOG_NAME = "log.sqlite"
BUSY_SECONDS = 10
MERGED: tuple[Action, ...] = ("view", "refuse", "fail")
MERGED_SECONDS = 60
"""For so long, repeats of those are counted in one entry, as when a series is scrolled."""
TABLES = """
BEGIN;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,  -- seconds since 1970, in UTC
    user TEXT COLLATE NOCASE,
    address TEXT,
    action TEXT NOT NULL,
    what TEXT NOT NULL,
    detail TEXT NOT NULL,
    times INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX IF NOT EXISTS entries_by_time ON entries (time);
-- An entry's images, a row for each series. The first image leads to the patient after a merge
-- or a correction, and the patient's number does once that image is gone. Neither has an index,
-- which would double the cost of every search's entry for the sake of a rare question.
CREATE TABLE IF NOT EXISTS subjects (
    entry INTEGER NOT NULL,
    image INTEGER NOT NULL,
    images TEXT NOT NULL,  -- JSON: [first, last] of each run of ids
    patient INTEGER,
    PRIMARY KEY (entry, image, images)
) WITHOUT ROWID;
PRAGMA user_version = 1;
COMMIT;
"""


class Event(NamedTuple):
    """Something to log. `what` and `detail` must hold no text that a user or a file gave."""

    user: str | None
    address: str | None
    action: Action
    what: str
    detail: str = ""


class Subject(NamedTuple):
    """Some images of one series and one patient."""

    image: int
    images: str
    patient: int | None


@dataclass(frozen=True)
class LogEntry:
    """One line of the log."""

    time: datetime
    user: str | None
    """None for someone who was not signed in."""
    address: str | None
    """None for a command or a program on the archive's own machine."""
    action: Action
    what: str
    detail: str
    times: int
    patients: list[str]
    """As they are called now. One who has been erased is left out."""
    images: list[tuple[int, int]]
    """The first and the last id of each run."""


@dataclass
class Activity:
    """What a server has learnt so far of the request that it is answering."""

    address: str | None
    images: set[int] = field(default_factory=set)
    detail: str = ""
    logged: bool = False
    """Whether the archive has made an entry for it, so that the server need not."""


current_activity: ContextVar[Activity | None] = ContextVar("current_activity", default=None)


class AccessLog:
    """Writes and queries the log."""

    def __init__(self, db: Database) -> None:
        self._db, self._path = db, db.folder / LOG_NAME
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._recent: dict[Event, tuple[int, float]] = {}
        """The entries that repeats are merged into, with their times."""

    def record(
        self, action: Action, what: str, images: Iterable[int] = (), *, detail: str = ""
    ) -> None:
        """Log what the current user did; inside a write, once that is committed.

        Call it while the images are still in the catalog.
        """
        activity = current_activity.get()
        event = Event(current_user(), activity.address if activity else None, action, what, detail)
        subjects = self._subjects([images])

        def write() -> None:
            try:
                self._write([event], subjects)
            except ArchiveError as error:
                raise ArchiveError(f"this is done, but {error}") from error
            if activity:
                activity.logged = True

        self._db.after_commit(write)

    def record_all(self, events: Sequence[tuple[Event, Iterable[int]]]) -> None:
        """Log several events, each with its images, in one transaction."""
        with self._db.explained():
            self._write([each for each, _ in events], self._subjects([ids for _, ids in events]))

    def entries(
        self,
        *,
        user: str | None = None,
        patient: str | None = None,
        action: Action | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
    ) -> Iterator[LogEntry]:
        """Yield entries, the oldest first; with `limit`, the last so many.

        `patient` is an id, and keeps the entries on any image that they have, or had.
        """
        conditions: dict[str, object] = {
            "user = ?": user,
            "action = ?": action,
            "time >= ?": since and since.timestamp(),
            "time < ?": until and until.timestamp(),
        }
        given = {sql: [value] for sql, value in conditions.items() if value is not None}
        if patient is not None:
            images = self._images_of(patient)
            patients = {each.patient for each in self._subjects([images])[0] if each.patient}
            about = f"entry = entries.id AND (+image {AMONG} OR patient {AMONG})"
            given[f"EXISTS (SELECT 1 FROM subjects WHERE {about})"] = [
                listed(images),
                listed(patients),
            ]
        if not self._path.exists():
            return
        chosen = f"SELECT * FROM entries WHERE {' AND '.join(['1', *given])}"
        if limit is not None:
            chosen = f"SELECT * FROM ({chosen} ORDER BY id DESC LIMIT {int(limit)})"
        values = [value for own in given.values() for value in own]
        with self._explained(), closing(self._open()) as log:
            for entry, moment, *event, times in log.execute(f"{chosen} ORDER BY id", values):
                sql = "SELECT image, images, patient FROM subjects WHERE entry = ?"
                subjects = [Subject(*row) for row in log.execute(sql, [entry])]
                runs = _joined(run for each in subjects for run in json.loads(each.images))
                when = datetime.fromtimestamp(moment, UTC)
                yield LogEntry(when, *Event(*event), times, self._names(subjects), runs)

    def copy_to(self, folder: Path) -> None:
        """Put a copy of the log into a backup's folder."""
        if self._path.exists():
            (folder / LOG_NAME).touch(0o600)
            with (
                self._explained(),
                closing(self._open()) as log,
                closing(sqlite3.connect(folder / LOG_NAME)) as copy,
            ):
                log.backup(copy)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _images_of(self, patient: str) -> list[int]:
        if "patient" not in Terms(self._db).field_names():  # As when the only one was erased.
            return []
        return list(Filters(self._db).passing({"patient": [patient]}).tolist())

    def _subjects(self, sets: Sequence[Iterable[int]]) -> list[list[Subject]]:
        """Group each set of images. Numbers that are no image's are left out: they may be ids."""
        ids = [sorted(set(map(int, each))) for each in sets]
        # As one value, since every row that SQLite returns costs a wait for the GIL.
        found = any(ids) and self._db.value(
            "SELECT json_group_array(json_array(images.id, series, patient))"
            f" FROM {WITH_IDENTITY} WHERE images.id {AMONG}",
            listed(set().union(*ids)),
        )
        places = {image: (series, patient) for image, series, patient in json.loads(found or "[]")}
        subjects = []
        for own in ids:
            groups = defaultdict(list)
            for image in filter(places.__contains__, own):
                groups[places[image]].append((image, image))
            subjects.append(
                [Subject(g[0][0], json.dumps(_joined(g)), key[1]) for key, g in groups.items()]
            )
        return subjects

    def _names(self, subjects: list[Subject]) -> list[str]:
        return self._db.column(
            "SELECT DISTINCT identifier FROM json_each(?) subject"
            " LEFT JOIN images ON images.id = json_extract(subject.value, '$[0]')"
            " LEFT JOIN identities ON identities.id = identity"
            " JOIN patients ON patients.id = coalesce(patient, json_extract(subject.value, '$[1]'))"
            " ORDER BY 1",
            json.dumps([(each.image, each.patient) for each in subjects]),
        )

    def _write(self, events: Sequence[Event], subjects: Sequence[list[Subject]]) -> None:
        if self._db.read_only:
            return
        with self._lock, self._explained():
            log = self._connection = self._connection or self._open()
            now, rows = time.time(), []
            recent = {e: at for e, at in self._recent.items() if 0 <= now - at[1] < MERGED_SECONDS}
            with log:
                for event, own in zip(events, subjects, strict=True):
                    if event in recent:
                        entry = recent[event][0]
                        log.execute("UPDATE entries SET times = times + 1 WHERE id = ?", [entry])
                    else:
                        sql = "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, 1)"
                        entry = log.execute(sql, (now, *event)).lastrowid or 0
                        if event.action in MERGED:
                            recent[event] = entry, now
                    rows += [(entry, *each) for each in own]
                columns = ", ".join(f"json_extract(value, '$[{n}]')" for n in range(4))
                sql = f"INSERT OR IGNORE INTO subjects SELECT {columns} FROM json_each(?)"
                log.execute(sql, [json.dumps(rows)])
            self._recent = recent

    def _open(self) -> sqlite3.Connection:
        address = self._path.as_uri()
        if self._db.read_only:
            address += "?mode=ro" if os.path.exists(f"{self._path}-shm") else "?immutable=1"
        elif not self._path.exists():
            self._path.touch(0o600)
        log = sqlite3.connect(address, BUSY_SECONDS, check_same_thread=False, uri=True)
        # An entry then outlasts a killed process without waiting for the disk, but not a power cut.
        log.execute("PRAGMA synchronous = NORMAL")
        if log.execute("PRAGMA user_version").fetchall() == [(0,)]:
            with self._db.setting_up():
                log.executescript(f"PRAGMA journal_mode = WAL; {TABLES}")
        return log

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise ArchiveError(f"the log {self._path} cannot be used: {error}") from error


def _joined(runs: Iterable[Sequence[int]]) -> list[tuple[int, int]]:
    """Return runs of ids in order, with those that touch or overlap made one."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(map(tuple, runs)):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    return joined
