"""The images that meet a condition on a field, remembered for as long as that stays true."""

import json
import threading
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from likecase.arrays import Integers
from likecase.records import Value
from likecase.store.database import AMONG, Database
from likecase.store.passing import Passing
from likecase.store.terms import withdrawals

CACHED_BYTES = 2**26
SHARED_TERMS = 512
"""Conditions of up to this many terms are put together from the terms, which others may share."""


class Condition(NamedTuple):
    """One field's part of a filter, as SQL."""

    name: str
    sql: str
    """Selects the ids of terms of that field."""
    values: tuple[Value, ...]
    among: str = "[]"
    """The values that pass, as JSON, where they are listed."""


class _Entry(NamedTuple):
    passing: Passing
    writes: int = 0
    withdrawals: int = 0
    parts: Sequence[Passing] = ()
    """Kept so that no other object can take the `id` of one while that is in a key."""


class Postings:
    """A cache of the images that meet conditions.

    While a field is only added to, a list is valid if it has the right length.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Lock()
        self._held: LRUCache[Hashable, _Entry] = LRUCache(CACHED_BYTES, _size)

    def meeting(self, conditions: Sequence[Condition]) -> Passing:
        """Return the ids that meet them all: the same object, until they change."""
        writes = self._db.setting("writes")
        parts = [self._meeting(condition, writes) for condition in conditions]
        if len(parts) == 1:
            return parts[0]
        if held := self._get(key := tuple(map(id, parts))):
            return held.passing
        fewest, *others = sorted(parts, key=len)
        ids = fewest.ids
        for other in others:
            ids = ids[other.holds(ids)]
        return self._put(key, _Entry(Passing([ids]), parts=parts))

    def _meeting(self, condition: Condition, writes: int) -> Passing:
        db, held = self._db, self._get(condition)
        if held and held.writes == writes:
            return held.passing
        withdrawn = db.setting(withdrawals(condition.name)) or 0
        terms, total = db.execute(
            f"SELECT json_group_array(id), total(images) FROM terms WHERE id IN ({condition.sql})",
            *condition.values,
        ).fetchone()
        passing = held.passing if held and held.withdrawals == withdrawn else None
        if passing is not None and len(passing) < total:
            passing = Passing([self._extended(passing.ids, terms)])
        if passing is None or len(passing) != total:
            passing = Passing(self._read(condition.name, terms, writes))
        return self._put(condition, _Entry(passing, writes, withdrawn))

    def _extended(self, ids: Integers, terms: str) -> Integers:
        sql = f"SELECT image FROM postings WHERE term {AMONG} AND image > ?"
        return np.append(ids, self._db.ids(sql, terms, int(ids[-1]) if len(ids) else 0))

    def _read(self, name: str, terms: str, writes: int) -> list[Integers]:
        if not 0 < terms.count(",") < SHARED_TERMS:
            return [self._db.ids(f"SELECT image FROM postings WHERE term {AMONG}", terms)]
        each = (Condition(name, "?", (term,)) for term in json.loads(terms))
        return [self._meeting(one, writes).ids for one in each]

    def _get(self, key: Hashable) -> _Entry | None:
        with self._lock:
            return self._held.get(key)

    def _put(self, key: Hashable, entry: _Entry) -> Passing:
        if _size(entry) <= CACHED_BYTES:
            with self._lock:
                self._held[key] = entry
        return entry.passing


def _size(entry: _Entry) -> int:
    return 1000 + entry.passing.nbytes + sum(part.nbytes for part in entry.parts)
