"""Turn a `where` filter into the images that pass it."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from likecase.arrays import Booleans, Integers
from likecase.errors import QueryError
from likecase.records import Value
from likecase.store.database import AMONG, Database, listed
from likecase.store.fields import IDENTITY, field_value
from likecase.store.postings import Condition, Postings, contains, intersect
from likecase.store.terms import fold, known_field

__all__ = ["Selection", "Where", "contains", "intersect", "passing"]

Where = Mapping[str, object]
"""For each field: a value, a list of values, a (low, high) tuple, or min, max or words by name."""

DATE = re.compile(r"([0-9]{4})(?:-?(0[1-9]|1[0-2])(?:-?([0-3][0-9]))?)?(?:[ T][0-9:.]+)?")
NUMERIC = "typeof(value) != 'text'"


@dataclass(frozen=True, eq=False)
class Selection:
    """The ids that a search may return. Both arrays ascend."""

    only: Integers | None = None
    """None for all. A filter's array is cached, so the same object comes back each time."""
    without: Integers = field(default_factory=lambda: np.zeros(0, np.int64))

    def allows(self, ids: Integers) -> Booleans:
        allowed = ~contains(self.without, ids)
        return allowed if self.only is None else allowed & contains(self.only, ids)


def passing(db: Database, where: Where) -> Integers:
    """Return the ids that meet every condition of a filter that has at least one, ascending."""
    if not isinstance(where, Mapping):
        raise QueryError(f"where must map fields to values, but is {type(where).__name__}")
    with db.read():
        conditions = [_condition(db, known_field(db, name), where[name]) for name in where]
        return db.cached("postings", lambda: Postings(db), until="closed").meeting(conditions)


def _condition(db: Database, name: str, condition: object) -> Condition:
    select = "SELECT id FROM terms WHERE name = ? AND"
    if isinstance(condition, tuple) and len(condition) == 2 and _are_bounds(db, name, condition):
        condition = {"min": condition[0], "max": condition[1]}
    if isinstance(condition, Mapping):
        test, values = _tests(db, name, condition)
        return Condition(name, f"{select} {test}", (name, *values))
    several = isinstance(condition, Collection) and not isinstance(condition, str)
    wanted = [_value(name, each) for each in (condition if several else [condition])]  # type: ignore[attr-defined]
    numbers = [] if name in IDENTITY else [n for n in map(_number, wanted) if n is not None]
    # Two ids that differ in case alone may be two people.
    column, spelled = ("value", str) if name in IDENTITY else ("folded", fold)
    sql = f"{select} {column} {AMONG} UNION ALL {select} value {AMONG}"
    return Condition(name, sql, (name, listed(map(spelled, wanted)), name, json.dumps(numbers)))


def _tests(db: Database, name: str, condition: Mapping[str, object]) -> tuple[str, list[Value]]:
    if not condition or condition.keys() - {"min", "max", "words"}:
        raise QueryError(f"a condition on {name} takes min, max and words, not {list(condition)}")
    words = fold(_value(name, condition["words"])).split() if "words" in condition else []
    tests: list[tuple[str, Value]] = [("instr(folded, ?)", word) for word in words]
    for key, operator in (("min", ">="), ("max", "<=")):
        if (given := condition.get(key)) is None:
            continue
        bound = _bound(db, name, given)
        if bound is None:
            raise QueryError(
                f"a range needs numbers or dates like 2024-03-31 on both sides, "
                f"but compares the field {name} with {given!r}"
            )
        if isinstance(bound, str):  # A year or a month takes in all its days.
            dated = "value GLOB '[0-9][0-9][0-9][0-9]-*'"
            tests.append((f"{dated} AND substr(value, 1, {len(bound)}) {operator} ?", bound))
        else:
            tests.append((f"{NUMERIC} AND value {operator} ?", bound))
    return " AND ".join(test for test, _ in tests) or "1", [value for _, value in tests]


def _are_bounds(db: Database, name: str, pair: tuple[object, ...]) -> bool:
    return None in pair or all(_bound(db, name, end) is not None for end in pair)


def _bound(db: Database, name: str, given: object) -> Value | None:
    """Return one end of a range as the kind of value that the field holds, if it can be one."""
    value = _value(name, given)
    lowest = db.value("SELECT min(value) FROM terms WHERE name = ?", name)
    if not isinstance(lowest, str):  # SQLite sorts numbers before text.
        return _number(value)
    sql = "SELECT 1 FROM terms WHERE name = ? AND value GLOB '[0-9][0-9][0-9][0-9]-*' LIMIT 1"
    day = DATE.fullmatch(str(value))
    return "-".join(filter(None, day.groups())) if day and db.value(sql, name) else None


def _value(name: str, given: object) -> Value:
    if (value := field_value(name, given)) is None:
        raise QueryError(f"the filter on {name} has no value")
    return value


def _number(value: Value) -> Value | None:
    with suppress(ValueError):
        return field_value("", float(value)) if isinstance(value, str) else value
    return None
