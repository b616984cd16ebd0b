"""Parse filters as people type them, on the command line and in a URL."""

import csv
import re
from collections.abc import Sequence
from typing import Any

from likecase.errors import QueryError

FILTER = re.compile(r"\s*([^=<>~]+?)\s*(>=|<=|=|~)\s*(.+?)\s*", re.DOTALL)
KEYS = {">=": "min", "<=": "max", "~": "words"}


def parse_filters(filters: Sequence[str]) -> dict[str, object]:
    """Read a=x, a=x,y, a=low..high, a>=low, a<=high and a~words. Quotes keep a value whole."""
    where: dict[str, Any] = {}
    for text in filters:
        if not (found := FILTER.fullmatch(text)):
            raise QueryError(
                f"cannot read the filter {text}; write it like modality=MR, modality=CT,MR, "
                "age=40..60, date>=2024-01 or description~t1"
            )
        name, operator, value = found[1].lower(), found[2], found[3]
        condition: Any
        if operator in KEYS:
            condition = {KEYS[operator]: value}
        elif ".." in value and not value.startswith('"'):
            ends = zip(("min", "max"), value.split("..", 1), strict=True)
            condition = {key: end for key, end in ends if end}
        else:
            cells = csv.reader(value.splitlines(keepends=True), skipinitialspace=True)
            condition = [cell for row in cells for cell in row]
        earlier = where.setdefault(name, type(condition)())
        if type(earlier) is not type(condition):
            raise QueryError(f"{name} is given both values and a range or words; choose one")
        where[name] = (
            earlier + condition
            if isinstance(earlier, list)
            else _narrowed(name, earlier, condition)
        )
    return where


def _narrowed(name: str, earlier: dict[str, str], condition: dict[str, str]) -> dict[str, str]:
    if twice := earlier.keys() & condition.keys() - {"words"}:
        raise QueryError(f"{name} is given two values for {min(twice)}")
    words = " ".join(filter(None, (earlier.get("words"), condition.get("words"))))
    return earlier | condition | ({"words": words} if words else {})
