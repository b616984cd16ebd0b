"""The images that meet a condition on a field, remembered for as long as that stays true."""

import json
import threading
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from likecase.arrays import Integers, intersect
from likecase.records import Value
from likecase.store.database import AMONG, Database
from likecase.store.terms import withdrawals

CACHED_BYTES = 2**26
SHARED_TERMS = 512
"""Conditions of up to this many terms are put together from the terms, which others may share."""


class Condition(NamedTuple):
    name: str
    sql: str
    """Selects the ids of terms of that field."""
    values: tuple[Value, ...]
    among: str = "[]"
    """The values that pass, as JSON, where they are listed."""


class _Entry(NamedTuple):
    ids: Integers
    writes: int = 0
    withdrawals: int = 0
    parts: Sequence[Integers] = ()
    """Kept so that no other array can take the `id` of one while that is in a key."""


class Postings:
    """A cache of lists of images. While a field is only added to, a list's length validates it."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._held: LRUCache[Hashable, _Entry] = LRUCache(CACHED_BYTES, _size)

    def meeting(self, conditions: Sequence[Condition]) -> Integers:
        """Return the ids that meet them all, ascending: the same array, until they change."""
        writes = self._db.setting("writes")
        parts = [self._meeting(condition, writes) for condition in conditions]
        if len(parts) == 1:
            return parts[0]
        key = tuple(map(id, parts))
        held = self._get(key)
        return held.ids if held else self._put(key, _Entry(reduce(intersect, parts), parts=parts))

    def _meeting(self, condition: Condition, writes: int) -> Integers:
        db, held = self._db, self._get(condition)
        if held and held.writes == writes:
            return held.ids
        withdrawn = db.setting(withdrawals(condition.name)) or 0
        terms, total = db.execute(
            f"SELECT json_group_array(id), total(images) FROM terms WHERE id IN ({condition.sql})",
            *condition.values,
        ).fetchone()
        ids = None
        if held and held.withdrawals == withdrawn:
            ids = self._extended(held.ids, terms, total)
        if ids is None or len(ids) != total:
            ids = self._read(condition.name, terms, writes)
        return self._put(condition, _Entry(ids, writes, withdrawn))

    def _extended(self, ids: Integers, terms: str, total: float) -> Integers:
        if len(ids) >= total:
            return ids
        sql = f"SELECT image FROM postings WHERE term {AMONG} AND image > ?"
        return np.append(ids, self._db.ids(sql, terms, int(ids[-1]) if len(ids) else 0))

    def _read(self, name: str, terms: str, writes: int) -> Integers:
        if not 0 < terms.count(",") < SHARED_TERMS:
            return self._db.ids(f"SELECT image FROM postings WHERE term {AMONG}", terms)
        each = (Condition(name, "?", (term,)) for term in json.loads(terms))
        return np.sort(np.concatenate([self._meeting(one, writes) for one in each]))

    def _get(self, key: Hashable) -> _Entry | None:
        with self._lock:
            return self._held.get(key)

    def _put(self, key: Hashable, entry: _Entry) -> Integers:
        if _size(entry) <= CACHED_BYTES:
            with self._lock:
                self._held[key] = entry
        return entry.ids


def _size(entry: _Entry) -> int:
    return 1000 + entry.ids.nbytes + sum(part.nbytes for part in entry.parts)
