"""Connections, transactions and settings of an archive's SQLite catalog."""

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakSet

import numpy as np

from likecase import arrays
from likecase.arrays import Integers
from likecase.errors import ArchiveError
from likecase.language.words import has_word
from likecase.locations import CATALOG_NAME, stamp_of
from likecase.store import schema

BUSY_SECONDS = 120
CACHED_RESULTS = 64
BATCH = 20_000
"""How many rows are handled at a time. A statement may have 32,766 parameters."""
PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    "synchronous = FULL",
    "temp_store = MEMORY",  # Or rows would be sorted in the system's temporary folder.
    "cache_size = -16000",  # KiB: the inner pages of the trees of a million images.
    "journal_size_limit = 67108864",
)
AMONG = "IN (SELECT value FROM json_each(?))"
"""SQL for a list of any length, given as `listed(values)`."""

T = TypeVar("T")
Key = TypeVar("Key", str, bytes)


def listed(values: Iterable[int] | Iterable[str] | Integers) -> str:
    """Return values as the JSON list that `AMONG` takes."""
    if isinstance(values, np.ndarray):
        return str(values.tolist())  # Integers are spelt as in JSON, and this is quicker.
    return json.dumps(list(values))


def marks(values: Sequence[object]) -> str:
    """Return a parameter for each value, for bytes, which `AMONG` cannot take."""
    return ", ".join("?" * len(values))


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Cut a list into runs that fit into one statement."""
    return arrays.batches(items, BATCH)


class _Connection(sqlite3.Connection):
    """A connection that can be weakly referenced, so that it closes when its thread ends."""

    writing = False
    due: list[Callable[[], None]]
    """Inside a write, what is to be called once it is committed."""
    unshown = 0
    """How many of `total_changes` were made by `execute_unshown`."""
    opened: tuple[str, str]
    seen: dict[str, Any] | None = None
    """Inside a read, the answers that `steady_value` has given."""


class Database:
    """One catalog, for any number of threads. Each has its own connection."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        self.folder = folder
        self.path = folder / CATALOG_NAME
        self._local = threading.local()
        self._connections: WeakSet[_Connection] | None = WeakSet()
        self._cache: dict[Hashable, tuple[int, Any]] = {}
        self._cache_lock = threading.Lock()
        self._in_memory: _Connection | None = None
        """Keeps alive the upgraded copy of an older catalog that cannot be written."""
        try:
            if not self.path.exists():
                self._create(allowed=create)
            self.read_only = not all(os.access(each, os.W_OK) for each in (folder, self.path))
            with self.explained():
                if self._format() < schema.FORMAT:
                    self._upgrade()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        connections, self._connections = self._connections, None
        for connection in filter(None, [*(connections or ()), self._in_memory]):
            connection.close()
        self._cache.clear()

    @property
    def writing(self) -> bool:
        """Whether this thread is inside `write`, and so may see what will be rolled back."""
        return self._connection().writing

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection().execute(sql, values)

    def execute_unshown(self, sql: str, *values: object) -> None:
        """Run bookkeeping that no search or page shows, so that it does not count as a write."""
        self._connection().unshown += self.execute(sql, *values).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection().executemany(sql, rows)

    def value(self, sql: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.execute(sql, *values).fetchall()
        return rows[0][0] if rows else None

    def steady_value(self, sql: str) -> Any:
        """Like `value`, but ask only once inside a read, where the answer cannot change."""
        if (seen := self._connection().seen) is None:
            return self.value(sql)
        if sql not in seen:
            seen[sql] = self.value(sql)
        return seen[sql]

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.execute(sql, *values)]

    def ids(self, sql: str, *values: object) -> Integers:
        """Return a query's one column of integers, ascending, without an object for each."""
        text = self.value(f"WITH found(id) AS ({sql}) SELECT group_concat(id) FROM found", *values)
        ids = np.fromstring(text, np.int64, sep=",") if text else np.zeros(0, np.int64)
        ids.sort()
        return ids

    def pairs(self, sql: str, *values: object) -> tuple[Integers, Integers]:
        """Like `ids`, for two columns of integers below 2**31, sorted by the first."""
        packed = self.ids(f"WITH pair(a, b) AS ({sql}) SELECT a << 31 | b FROM pair", *values)
        return packed >> 31, packed & (2**31 - 1)

    def read(self) -> AbstractContextManager[None]:
        """See one state of the catalog throughout, whatever others commit meanwhile."""
        return nullcontext() if self._connection().in_transaction else self._transaction("BEGIN")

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
        self.refuse_if_read_only()
        connection = self._connection()
        if connection.writing:
            connection.execute("SAVEPOINT part")
            earlier = len(connection.due)
            try:
                yield
            except BaseException:
                del connection.due[earlier:]
                if connection.in_transaction:
                    connection.execute("ROLLBACK TO part")
                raise
            finally:
                if connection.in_transaction:
                    connection.execute("RELEASE part")
            return
        with self._transaction("BEGIN IMMEDIATE"):
            self._refuse_newer(self.value("PRAGMA user_version"))  # It may have been upgraded.
            connection.writing, connection.due = True, []
            before = connection.total_changes - connection.unshown
            try:
                yield
                if connection.total_changes - connection.unshown > before:
                    self.count("writes")
            finally:
                connection.writing = False
        for call in connection.due:
            call()

    def after_commit(self, call: Callable[[], None]) -> None:
        """Call something once this thread's write is committed, or at once if there is none."""
        if self.writing:
            self._connection().due.append(call)
        else:
            call()

    def setting_up(self) -> AbstractContextManager[object]:
        """Return a lock to hold while setting a journal's mode, for which SQLite does not wait."""
        from filelock import FileLock

        return nullcontext() if self.read_only else FileLock(f"{self.path}.lock", mode=0o600)

    def refuse_if_read_only(self) -> None:
        if self.read_only:
            raise ArchiveError(f"{self.folder} is read-only, so it can only be searched")

    def setting(self, name: str) -> Any:
        return self.value("SELECT value FROM settings WHERE name = ?", name)

    def set(self, name: str, value: str | bytes | int | None) -> None:
        sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2"
        self.execute(f"{sql} WHERE value IS NOT ?2", name, value)

    def count(self, counter: str, step: int = 1) -> None:
        """Add to a counter: `images`, or one of the kinds of change that caches watch."""
        sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value + ?2"
        self.execute(sql, counter, step)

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

    def forget_cached(self) -> None:
        with self._cache_lock:
            self._cache.clear()

    def last_id(self, table: str) -> int:
        """Return the highest id that a table has ever given out."""
        return int(self.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0)

    def numbered(self, table: str, column: str, keys: Iterable[Key]) -> dict[Key, int]:
        """Return the id of the row with each unique key, and insert those that are missing."""
        distinct = list(dict.fromkeys(keys))
        held: dict[Key, int] = {}
        for batch in batches(distinct):
            sql = f"SELECT {column}, id FROM {table} WHERE {column} IN ({marks(batch)})"
            held.update(self.execute(sql, *batch))
        if not (missing := [key for key in distinct if key not in held]):
            return held
        new = {key: number for number, key in enumerate(missing, self.last_id(table) + 1)}
        self.execute_many(f"INSERT INTO {table} ({column}, id) VALUES (?, ?)", new.items())
        return held | new

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        connection = self._connection()
        with self.explained():
            connection.execute(begin)
            connection.seen = {} if begin == "BEGIN" else None
            try:
                yield
                connection.commit()
            finally:
                connection.seen = None
                connection.rollback()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn SQLite's errors about the file or the disk into an ArchiveError."""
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
        if connection and self.read_only and not connection.in_transaction:
            connection = connection if connection.opened == self._address() else None
        if connection is None:
            address = self._address()
            connection = self._local.connection = sqlite3.connect(
                address[0],
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                factory=_Connection,
                uri=True,
            )
            connection.opened = address
            connection.create_function("has_word", 2, has_word, deterministic=True)
            self._connections.add(connection)
            for pragma in PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        return connection

    def _address(self) -> tuple[str, str]:
        """Return the URI to open, and a stamp that changes when it must be opened again."""
        if self._in_memory is not None:
            return self._in_memory.opened
        if not self.read_only:
            return self.path.as_uri(), ""
        if os.path.exists(f"{self.path}-shm"):
            return f"{self.path.as_uri()}?mode=ro", ""
        if stamp_of(f"{self.path}-wal")[1]:
            raise ArchiveError(
                f"{self.folder} was copied while in use; open it once where it can be written"
            )
        # Without its shared-memory file, which we cannot make, SQLite reads a catalog only if it
        # is told that nobody writes. The owner still may, so the stamp is watched.
        return f"{self.path.as_uri()}?immutable=1", stamp_of(self.path)[0]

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

    def _format(self) -> int:
        """Return the catalog's format, 0 if it is new, or refuse one that cannot be read."""
        version, application, has_tables = self.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if has_tables and application != schema.APPLICATION_ID:
            raise ArchiveError(f"{self.path} is not a likecase catalog")
        self._refuse_newer(version)
        return int(version)

    def _upgrade(self) -> None:
        """Create the tables, or migrate them, in one transaction."""
        from likecase.store.migrations import migrate

        if self.read_only:
            self._copy_to_memory()
        with self.setting_up():
            self.execute("PRAGMA journal_mode = WAL")
            # A step may have to rebuild a table, and dropping the old one must not cascade.
            self.execute("PRAGMA foreign_keys = OFF")
            with self._transaction("BEGIN IMMEDIATE"):
                if (version := self._format()) < schema.FORMAT:
                    migrate(self, version)
                    self.execute(f"PRAGMA user_version = {schema.FORMAT}")
                    self.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
            self.execute("PRAGMA foreign_keys = ON")

    def _copy_to_memory(self) -> None:
        uri = f"file:{uuid4().hex}?mode=memory&cache=shared"
        copy = sqlite3.connect(uri, uri=True, check_same_thread=False, factory=_Connection)
        copy.opened = uri, ""
        self._connection().backup(copy)
        self._in_memory = copy

    def _refuse_newer(self, version: int) -> None:
        if version > schema.FORMAT:
            raise ArchiveError(
                f"{self.folder} has format {version}, but this likecase reads up to "
                f"{schema.FORMAT}; upgrade likecase"
            )
