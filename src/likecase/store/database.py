"""Connections, transactions and settings of an archive's SQLite catalog."""

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

import numpy as np

from likecase.arrays import Integers
from likecase.errors import ArchiveError
from likecase.locations import CATALOG_NAME
from likecase.store import schema

BUSY_SECONDS = 120
CACHED_RESULTS = 64
REWRITTEN_BYTES = 2**29
"""Up to this size, erasing rewrites the whole catalog."""
UNERASED = "unerased"
"""Counts the removals since the catalog was last rewritten."""
PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    "synchronous = FULL",
    "cache_size = -16000",  # KiB: the inner pages of the trees of a million images.
    "journal_size_limit = 67108864",
)
AMONG = "IN (SELECT value FROM json_each(?))"
"""SQL for a list of any length, given as `listed(values)`."""

T = TypeVar("T")


def listed(values: Iterable[int] | Iterable[str] | Integers) -> str:
    if isinstance(values, np.ndarray):
        return str(values.tolist())  # Integers are spelt as in JSON, and this is quicker.
    return json.dumps(list(values))


class _Connection(sqlite3.Connection):
    """Unlike its base it can be weakly referenced, so it closes when its thread ends."""

    writing = False


class Database:
    """One catalog, for any number of threads. Each has its own connection."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        self.folder = folder
        self.path = folder / CATALOG_NAME
        self._local = threading.local()
        self._connections: WeakSet[_Connection] | None = WeakSet()
        self._cache: dict[Hashable, tuple[int, Any]] = {}
        self._cache_lock = threading.Lock()
        try:
            with self._explained():
                if not self.path.exists():
                    self._create(allowed=create)
                self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        connections, self._connections = self._connections, None
        for connection in list(connections or ()):
            connection.close()
        self._cache.clear()

    @property
    def writing(self) -> bool:
        """Whether this thread is inside `write`, and so may see what will be rolled back."""
        return self._connection().writing

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection().execute(sql, values)

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection().executemany(sql, rows)

    def value(self, sql: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.execute(sql, *values).fetchall()
        return rows[0][0] if rows else None

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.execute(sql, *values)]

    def ids(self, sql: str, *values: object) -> Integers:
        """Return a query's one column of integers, ascending, without an object for each."""
        text = self.value(f"WITH found(id) AS ({sql}) SELECT group_concat(id) FROM found", *values)
        return np.sort(np.fromstring(text, np.int64, sep=",")) if text else np.zeros(0, np.int64)

    @contextmanager
    def read(self) -> Iterator[None]:
        """See one state of the catalog throughout, whatever others commit meanwhile."""
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def latest(self) -> Iterator[None]:
        """Like `read`, but see what is committed now, even from inside another transaction."""
        own, self._local.connection = self._connection(), None
        try:
            with closing(self._connection()), self.read():
                yield
        finally:
            self._local.connection = own

    @contextmanager
    def write(self) -> Iterator[None]:
        """Commit all or nothing. Inside another `write`, undo only this part on an error."""
        connection = self._connection()
        if connection.writing:
            connection.execute("SAVEPOINT part")
            try:
                yield
            except BaseException:
                if connection.in_transaction:
                    connection.execute("ROLLBACK TO part")
                raise
            finally:
                if connection.in_transaction:
                    connection.execute("RELEASE part")
            return
        with self._transaction("BEGIN IMMEDIATE"):
            self._refuse_newer(self.value("PRAGMA user_version"))  # It may have been upgraded.
            connection.writing = True
            try:
                yield
                self.count("writes")
            finally:
                connection.writing = False

    def setting(self, name: str) -> Any:
        return self.value("SELECT value FROM settings WHERE name = ?", name)

    def set(self, name: str, value: str | bytes | int | None) -> None:
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    def count(self, counter: str, step: int = 1) -> None:
        """Add to a counter: `images`, or one of the kinds of change that caches watch."""
        self.set(counter, (self.setting(counter) or 0) + step)

    def cached(self, key: Hashable, compute: Callable[[], T], *, until: str = "writes") -> T:
        """Return `compute()`, remembered until a counter moves, here or in another process."""
        if self.writing:
            return compute()
        with self.read():
            version = self.setting(until) or 0
            with self._cache_lock:
                held = self._cache.pop(key, None)
                if held is not None:
                    self._cache[key] = held
            if held is not None and held[0] == version:
                result: T = held[1]
                return result
            result = compute()
        with self._cache_lock:
            self._cache[key] = version, result
            if len(self._cache) > CACHED_RESULTS:
                del self._cache[next(iter(self._cache))]
        return result

    def erase(self, *, however_large: bool = False) -> None:
        """Clear what deleted rows leave behind in the log and between the cells of a page.

        secure_delete has zeroed the rows, but not copies from when pages were split or merged.
        Only rewriting the catalog clears those, so UNERASED stays set until that is done.
        """
        self._cache.clear()
        with self._explained():
            pending, rewritten = self.setting(UNERASED), False
            if however_large or self.path.stat().st_size < REWRITTEN_BYTES:
                # Without room for a copy, `remove` still has to work.
                with nullcontext() if however_large else suppress(sqlite3.OperationalError):
                    self.execute("VACUUM")
                    rewritten = True
            if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise ArchiveError(
                    f"the images are removed, but another program is still reading {self.folder} "
                    "as it was; run `likecase check` later to erase them"
                )
            if rewritten:
                self.execute("DELETE FROM settings WHERE name = ? AND value = ?", UNERASED, pending)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        connection = self._connection()
        if connection.in_transaction and begin == "BEGIN":
            yield
            return
        with self._explained():
            connection.execute(begin)
            try:
                yield
                connection.commit()
            finally:
                connection.rollback()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise
            raise ArchiveError(f"{self.folder}: {error}") from error

    def _connection(self) -> _Connection:
        if self._connections is None:
            raise ArchiveError(f"{self.folder} has been closed")
        connection: _Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = self._local.connection = sqlite3.connect(
                self.path,
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                factory=_Connection,
            )
            self._connections.add(connection)
            for pragma in PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        return connection

    def _create(self, *, allowed: bool) -> None:
        if not allowed:
            raise ArchiveError(f"there is no archive at {self.folder}; `likecase add` makes one")
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            if any(not name.startswith((CATALOG_NAME, ".")) for name in os.listdir(self.folder)):
                raise ArchiveError(f"{self.folder} holds other files; give an archive its own")
            self.folder.chmod(0o700)
            self.path.touch(0o600)  # SQLite gives its log the same mode.
        except OSError as error:
            raise ArchiveError(f"cannot create {self.folder}: {error.strerror}") from error

    def _migrate(self) -> None:
        latest = len(schema.MIGRATIONS)
        with self.read():
            version, application = map(self.value, ("PRAGMA user_version", "PRAGMA application_id"))
            has_tables = self.value("SELECT count(*) FROM sqlite_schema")
        if has_tables and application != schema.APPLICATION_ID:
            raise ArchiveError(f"{self.path} is not a likecase catalog")
        self._refuse_newer(version)
        if version == latest:
            return
        # Changing the journal ignores the busy timeout, so let one process at a time try.
        from filelock import FileLock

        with FileLock(f"{self.path}.lock", mode=0o600):
            self.execute("PRAGMA journal_mode = WAL")
            # A step may have to rebuild a table, and dropping the old one must not cascade.
            self.execute("PRAGMA foreign_keys = OFF")
            for step in range(self.value("PRAGMA user_version"), latest):
                self._connection().executescript(
                    f"BEGIN IMMEDIATE; {schema.MIGRATIONS[step]}; PRAGMA user_version = {step + 1};"
                    f"PRAGMA application_id = {schema.APPLICATION_ID}; COMMIT"
                )
            self.execute("PRAGMA foreign_keys = ON")

    def _refuse_newer(self, version: int) -> None:
        if version > (latest := len(schema.MIGRATIONS)):
            raise ArchiveError(
                f"{self.folder} has format {version}, but this likecase reads up to {latest}; "
                "upgrade likecase"
            )
