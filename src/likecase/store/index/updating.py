"""Compare a snapshot with the catalog, and bring it up to date."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from likecase.arrays import Integers
from likecase.store.index.array_file import DamagedError, draft_of
from likecase.store.index.snapshot import Snapshot, read_snapshot
from likecase.store.index.table import VectorTable

INDEXED_FROM = 20_000
"""Fewer vectors are searched exactly. A search that finds this many unindexed sees to it itself."""
WITNESSES = 8


class Changes(NamedTuple):
    """What the catalog has that a snapshot lacks, and the reverse. Both ascend."""

    added: Integers
    removed: Integers


def path_of(table: VectorTable) -> Path:
    number = "" if table.encoder == 1 else f"-{table.encoder}"
    return table.db.folder / f"{table.kind}s{number}.index"


def changes_since(
    snapshot: Snapshot | None, table: VectorTable, *, thorough: bool = False
) -> Changes:
    """Return the ids that were added and removed since a snapshot was written.

    Raises DamagedError if the snapshot holds other vectors under the catalog's ids.
    """
    nothing = np.zeros(0, np.int64)
    if snapshot is None:
        return Changes(table.ids(), nothing)
    now, then = table.version(), snapshot.version
    if now.extends(then) and not thorough:
        # The highest ids are the first to be given out again after a backup is restored.
        recent = table.ids(after=max(0, then.last - 4 * WITNESSES))
        shared = recent[recent <= then.last]
        _confirm(snapshot, table, np.append(snapshot.ids[:1], shared[-WITNESSES:]))
        return Changes(recent[len(shared) :], nothing)
    # There were removals, or else the snapshot is newer than this transaction or this catalog.
    ids, held = table.ids(), np.append(snapshot.rows >= 0, False)
    known = held.take(ids, mode="clip")
    shared = ids[known]
    _confirm(snapshot, table, np.append(shared[:1], shared[-WITNESSES:]))
    held[shared] = False
    return Changes(ids[~known], np.flatnonzero(held))


def update(table: VectorTable, *, thorough: bool = False) -> str:
    """Index what is committed by now, if enough has changed. Return what was done, or "".

    Any removal is enough. With `thorough`, every byte and every id is checked first.
    """
    path = path_of(table)
    if table.db.read_only:
        return ""
    if not path.exists() and not draft_of(path).exists() and table.version().last < INDEXED_FROM:
        return ""
    from filelock import FileLock

    with FileLock(path.with_suffix(".lock"), mode=0o600), table.db.latest():
        draft_of(path).unlink(missing_ok=True)
        try:
            return _update(table, read_snapshot(path), thorough)
        except DamagedError as error:
            path.unlink()
            return f"{_update(table, None, thorough) or 'dropped'}, since {error}"


def _update(table: VectorTable, old: Snapshot | None, thorough: bool) -> str:
    if old is not None and thorough:
        old.file.verify()
    added, removed = changes_since(old, table, thorough=thorough)
    size = len(added) - len(removed) + (len(old.ids) if old else 0)
    if size < (INDEXED_FROM // 2 if old else INDEXED_FROM):
        path_of(table).unlink(missing_ok=True)
        return ""
    # A longer tail would cost each search more than the index does.
    short = len(added) < min(INDEXED_FROM, max(INDEXED_FROM // 10, size // 250))
    if old and short and table.version().extends(old.version):
        if len(removed) or (added <= old.version.last).any():
            raise DamagedError("it was made from another catalog")
        return ""
    from likecase.store.index.building import build, fold

    if old is not None and fold(table, old, added, removed):
        return "brought up to date"
    build(table, path_of(table))
    return "rebuilt"


def _confirm(snapshot: Snapshot, table: VectorTable, ids: Integers) -> None:
    """Raise DamagedError unless a snapshot has the catalog's vectors for some ids."""
    if not len(ids):
        return
    try:
        rows, stored = snapshot.rows[ids], table.fetch(ids)
        steps = snapshot.steps[rows, np.newaxis]
        held = snapshot.centroids[snapshot.lists_of(rows)] + steps * snapshot.residuals[rows]
        alike = held.shape == stored.shape and (np.abs(held - stored) <= steps + 1e-6).all()
    except LookupError:
        alike = False
    if not alike:
        raise DamagedError("it was made from another catalog")
