"""Turn a `where` filter into the images that pass it."""

import json
import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from likecase.arrays import Booleans, Integers, contains, intersect
from likecase.errors import QueryError
from likecase.hierarchy import CLASS_FIELD
from likecase.records import ID_FIELDS, MEASUREMENTS, Value
from likecase.store.database import AMONG, Database, listed
from likecase.store.fields import field_value, fold
from likecase.store.measurements import Measurements
from likecase.store.passing import Passing
from likecase.store.patients import Patients
from likecase.store.postings import Condition, Postings
from likecase.store.reports import Reports
from likecase.store.terms import Terms

Where = Mapping[str, object]
"""For each field: a value, a list of values, a (low, high) tuple, or min, max or words by name."""

CASE_SENSITIVE = ("patient", "issuer")
"""Two ids that differ in case alone may be two people."""
DATE = re.compile(r"([0-9]{4})(?:-?(0[1-9]|1[0-2])(?:-?([0-3][0-9]))?)?(?:[ T][0-9:.]+)?")
NUMERIC = "typeof(value) != 'text'"
DATED = "value GLOB '[0-9][0-9][0-9][0-9]-*'"
YEAR = "folded GLOB '[12][0-9][0-9][0-9]'"
ONE_OF_SEVERAL = (
    "SELECT id FROM terms INDEXED BY terms_with_several WHERE name = ? AND instr(folded, '|')"
    " AND EXISTS (SELECT 1 FROM json_each(?) wanted"
    " WHERE instr('|' || folded || '|', '|' || wanted.value || '|'))"
)
"""Selects the terms such as nodule|effusion that hold one of some values."""
BELOW_A_CLASS = (
    "SELECT terms.id FROM json_each(?) wanted, terms"
    " WHERE name = ? AND folded > wanted.value || '/' AND folded < wanted.value || '0'"
)
"""Selects the terms such as chest/lung that lie below some classes. "0" follows "/"."""


@dataclass(init=False, eq=False)
class Selection:
    """The ids that a search may return: those `passing`, or all if that is None, less `without`.

    Arrays ascend. A filter's `Passing` is cached, so the same object comes back each time.
    """

    passing: Passing | None
    without: Integers

    def __init__(
        self, passing: Passing | Integers | None = None, without: Integers | None = None
    ) -> None:
        self.passing = Passing([passing]) if isinstance(passing, np.ndarray) else passing
        self.without = np.zeros(0, np.int64) if without is None else without

    @property
    def only(self) -> Integers | None:
        return None if self.passing is None else self.passing.ids

    def with_only(self, ids: Integers | None) -> "Selection":
        """Return a selection with these ids in place of those that pass."""
        return Selection(ids, self.without)

    def allows(self, ids: Integers) -> Booleans:
        allowed = ~contains(self.without, ids)
        return allowed if self.passing is None else allowed & self.passing.holds(ids)


@dataclass(frozen=True)
class Says:
    """A condition, under any name, that an image's report matches a search by words."""

    text: str


class Filters:
    """Finds the images, and the regions, that pass a filter."""

    def __init__(self, db: Database) -> None:
        self._db, self._terms, self._patients = db, Terms(db), Patients(db)
        self._measurements = Measurements(db)

    def passing(self, where: Where) -> Integers:
        """Return the ids that meet every condition of a filter with at least one, ascending."""
        return self.unsorted(where).ids

    def unsorted(self, where: Where) -> Passing:
        """Like `passing`, for a search, which may never need them in order."""
        if not isinstance(where, Mapping):
            raise QueryError(f"where must map fields to values, but is {type(where).__name__}")
        db = self._db
        with db.read():
            postings = db.cached("postings", lambda: Postings(db), until="closed")
            conditions, widened = [], []
            if measured := self._on_regions(where):
                widened.append(self._measurements.passing(measured, "image"))
                where = {n: v for n, v in where.items() if not self._measurement_named(n)}
            for given, wanted in where.items():
                if isinstance(wanted, Says):
                    widened.append(self._saying(wanted.text))
                    continue
                condition = self._condition(self._terms.known_field(given), wanted)
                if len(aliases := self._aliases(condition)):
                    widened.append(np.union1d(postings.meeting([condition]).ids, aliases))
                else:
                    conditions.append(condition)
            found = postings.meeting(conditions) if conditions else Passing([widened.pop()])
        for each in widened:
            found = Passing([intersect(found.ids, each)])
        return found

    def regions_passing(self, where: Where | None) -> Integers | None:
        """Return the regions that meet a filter's conditions on measurements, if it has any."""
        measured = self._on_regions(where or {})
        return self._measurements.passing(measured, "id") if measured else None

    def _measurement_named(self, given: str) -> str | None:
        """Return the measurement that a name means. A field hides it, but not after `region.`."""
        name = str(given).strip().lower()
        if (bare := name.removeprefix("region.")) not in MEASUREMENTS:
            return None
        return None if self._terms.has_field(name) else bare

    def _on_regions(self, where: Where) -> list[tuple[str, float, float]]:
        named = ((self._measurement_named(given), wanted) for given, wanted in where.items())
        return [(name, *_ends(name, wanted)) for name, wanted in named if name]

    def _saying(self, text: str) -> Integers:
        def find() -> Integers:
            reports = Reports(self._db)
            return self._terms.images_with(listed(reports.matching(reports.parse(text)).terms))

        return self._db.cached(("says", text), find)

    def _aliases(self, condition: Condition) -> Integers:
        """Return the images of a wanted patient that are filed under another of their ids."""
        ids = json.loads(condition.among) if condition.name == "patient" else []
        return self._patients.images_also_known_as(ids) if ids else np.zeros(0, np.int64)

    def _condition(self, name: str, condition: object) -> Condition:
        select = "SELECT id FROM terms WHERE name = ? AND"
        if isinstance(condition, tuple) and len(condition) == 2 and self._are_ends(name, condition):
            condition = {"min": condition[0], "max": condition[1]}
        if isinstance(condition, Mapping):
            test, values = self._tests(name, condition)
            return Condition(name, f"{select} {test}", (name, *values))
        several = isinstance(condition, Collection) and not isinstance(condition, str)
        wanted = [_value(name, each) for each in (condition if several else [condition])]  # type: ignore[attr-defined]
        exact = name in CASE_SENSITIVE
        numbers = [] if exact else [n for n in map(_number, wanted) if n is not None]
        column, among = "value" if exact else "folded", listed(map(str if exact else fold, wanted))
        sql = f"{select} {column} {AMONG} UNION ALL {select} value {AMONG}"
        given: tuple[Value, ...] = name, among, name, json.dumps(numbers)
        if name in ID_FIELDS:
            return Condition(name, sql, given, among)
        sql, given = f"{sql} UNION ALL {ONE_OF_SEVERAL}", (*given, name, among)
        if name == CLASS_FIELD:
            sql, given = f"{sql} UNION ALL {BELOW_A_CLASS}", (*given, among, name)
        return Condition(name, sql, given, among)

    def _tests(self, name: str, condition: Mapping[str, object]) -> tuple[str, list[Value]]:
        if not condition or condition.keys() - {"min", "max", "words"}:
            given = list(condition)
            raise QueryError(f"a condition on {name} takes min, max and words, not {given}")
        words = fold(_value(name, condition["words"])).split() if "words" in condition else []
        tests: list[tuple[str, Value]] = [("instr(folded, rtrim(?, '*'))", w) for w in words]
        tests += [("has_word(folded, ?)", word) for word in words]
        bounds = []
        for key, operator, day in (("min", ">=", "-01-01"), ("max", "<=", "-12-31")):
            if (end := condition.get(key)) is None:
                continue
            bound = self._bound(name, end)
            if bound is None:
                raise QueryError(
                    f"a range needs numbers or dates like 2024-03-31 on both sides, "
                    f"but compares the field {name} with {end!r}"
                )
            bounds.append(bound)
            if isinstance(bound, str):
                # A bound takes in all the days of its year or month. A bare year passes if all of
                # its days do.
                date = f"CASE WHEN {DATED} THEN value WHEN {YEAR} THEN folded || '{day}' END"
                tests.append((f"substr({date}, 1, {len(bound)}) {operator} ?", bound))
            else:
                tests.append((f"{NUMERIC} AND value {operator} ?", bound))
        _refuse_if_backwards(name, *bounds)
        return " AND ".join(test for test, _ in tests) or "1", [value for _, value in tests]

    def _are_ends(self, name: str, pair: tuple[object, ...]) -> bool:
        return None in pair or all(self._bound(name, end) is not None for end in pair)

    def _bound(self, name: str, given: object) -> Value | None:
        """Return one end of a range as the kind of value that the field holds, if it can be one.

        A few odd cells do not decide that: a year among dates, or a date among numbers.
        """
        value, select = _value(name, given), "FROM terms WHERE name = ? AND"
        # SQLite sorts numbers before text, so each of these reads one end of the index.
        numbers, dates = f"{select} value < ''", f"{select} value >= '' AND {DATED}"
        number = _number(value) if self._db.value(f"SELECT 1 {numbers} LIMIT 1", name) else None
        day = DATE.fullmatch(str(value))
        if not (day and self._db.value(f"SELECT 1 {dates} LIMIT 1", name)):
            return number
        counts = f"(SELECT total(images) {numbers} AND NOT {YEAR}) > (SELECT total(images) {dates})"
        if number is not None and self._db.value(f"SELECT {counts}", name, name):
            return number
        return "-".join(filter(None, day.groups()))


def _ends(name: str, condition: object) -> tuple[float, float]:
    """Return the closed range that a condition on a measurement stands for."""
    if isinstance(condition, Mapping) and condition and condition.keys() <= {"min", "max"}:
        condition = condition.get("min"), condition.get("max")
    ends = condition if isinstance(condition, tuple) else (condition, condition)
    try:
        low, high = ends
        low, high = (
            float(-math.inf if low is None else low),
            float(math.inf if high is None else high),
        )
    except (TypeError, ValueError):
        raise QueryError(f"{name} takes a number or a range, but is given {condition!r}") from None
    _refuse_if_backwards(name, low, high)
    return low, high


def _refuse_if_backwards(name: str, low: Any = None, high: Any = None) -> None:
    if high is None or isinstance(low, str) != isinstance(high, str):
        return
    # A year or a month, as an upper end, takes in all its days.
    if (low[: len(high)] if isinstance(low, str) else low) > high:
        raise QueryError(f"the range of {name} runs backwards, from {fold(low)} to {fold(high)}")


def _value(name: str, given: object) -> Value:
    if (value := field_value(name, given)) is None:
        raise QueryError(f"the filter on {name} has no value")
    return value


def _number(value: Value) -> Value | None:
    with suppress(ValueError):
        return field_value("", float(value)) if isinstance(value, str) else value
    return None
