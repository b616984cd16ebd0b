"""The one grammar of typed filters, for the command line, the REST API and the page."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from likecase.errors import QueryError

FILTER = re.compile(r"\s*+([^=<>~]++)(?<!!)(>=|<=|=|~)\s*+(.+)", re.DOTALL)
KEYS = {">=": "min", "<=": "max", "~": "words"}
NEXT_FILTER = r"(?=\w[\w .]{0,60}?(?:[<>!]=?|=|~))"
JOINT = r"\s(?:and|(?P<either>or))\s++|[,;&]\s*+(?![\w .]*\s(?:and|or)\s)"
"""In "a=x,y and b=z" the comma lists a value, and joins nothing."""
QUOTED_OR_JOINT = re.compile(rf'"[^"]*"|(?P<joint>{JOINT}){NEXT_FILTER}', re.IGNORECASE)
NEGATION = re.compile(r"^\s*(not\s|!)|^[^=<>~]*(!=|<>)", re.IGNORECASE)
EXAMPLES = "modality=MR, modality=CT,MR, age=40..60, date>=2024-01 or description~t1"


class TypedFilter(NamedTuple):
    """One condition, in its three parts."""

    name: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)

    @property
    def condition(self) -> list[str] | dict[str, str]:
        """The values that pass, or the ends of a range, or the words to find."""
        if self.operator in KEYS:
            return {KEYS[self.operator]: self.value}
        if ".." in self.value and not self.value.startswith('"'):
            ends = zip(("min", "max"), self.value.split("..", 1), strict=True)
            return {key: end.strip() for key, end in ends if end}
        cells = csv.reader(self.value.splitlines(keepends=True), skipinitialspace=True)
        return [cell for row in cells for cell in row]


def parse_filters(filters: Sequence[str]) -> dict[str, object]:
    """Read a=x, a=x,y, a=low..high, a>=low, a<=high and a~words into a `where`."""
    where: dict[str, object] = {}
    for typed in (each for text in filters for each in split_filters(text)):
        name, condition = typed.name, typed.condition
        match where.get(name, type(condition)()), condition:
            case list(earlier), list(values):
                where[name] = earlier + values
            case dict(earlier), dict(tests):
                where[name] = _narrowed(name, earlier, tests)
            case _:
                raise QueryError(f"{name} is given both values and a range or words; choose one")
    return where


def split_filters(text: str) -> list[TypedFilter]:
    """Read one filter, or several joined by "and" or a comma. Quotes keep a value whole."""
    parts, start = [], 0
    for found in QUOTED_OR_JOINT.finditer(text):
        # A field's own name may hold a joint, as in "signs and symptoms=none".
        if found["joint"] and FILTER.fullmatch(part := text[start : found.start()]):
            if found["either"]:
                raise QueryError(
                    f"filters must all hold, so {text} cannot have an 'or'; list a field's "
                    "values instead, as in modality=CT,MR"
                )
            parts.append(part)
            start = found.end()
    return [_typed(part) for part in (*parts, text[start:])]


def quoted(value: str | float) -> str:
    """Return a value as it is typed in a filter."""
    text = str(value)
    is_plain = text == text.strip() and not re.search(r'[",\n=<>~]|\.\.', text)
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def _typed(text: str) -> TypedFilter:
    if not (found := FILTER.fullmatch(text.strip())) or found[3] == "..":
        if NEGATION.search(text):
            raise QueryError("a filter cannot leave a value out; list those that are wanted")
        if re.match(r"[^=~]*[<>]", text):
            raise QueryError("a range always takes in its end, so write >= or <=")
        raise QueryError(f"cannot read the filter {text.strip()}; write it like {EXAMPLES}")
    return TypedFilter(found[1].strip().lower(), found[2], found[3])


def _narrowed(name: str, earlier: dict[str, str], condition: dict[str, str]) -> dict[str, str]:
    if twice := earlier.keys() & condition.keys() - {"words"}:
        raise QueryError(f"{name} is given two values for {min(twice)}")
    words = " ".join(filter(None, (earlier.get("words"), condition.get("words"))))
    return earlier | condition | ({"words": words} if words else {})
