"""Between the text of a table's cells and the values of fields."""

import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime

from likecase.records import Value

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
GUARDED_STARTS = tuple(f"'{start}" for start in FORMULA_STARTS)

# Past 15 digits a spreadsheet or a browser would round it, and it is a code, not a count.
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
# An exponent needs a sign or a decimal point, since 12E3 is more often a code.
DECIMAL = re.compile(
    r"-?((0|[1-9][0-9]{0,15})?\.[0-9]{1,24}([eE][-+]?[0-9]+)?|[1-9][eE][-+][0-9]+)"
)
ZERO_PADDED = re.compile(r"0[0-9]+([.,][0-9]+)?")
GROUPED = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
"""1.234 or 1,234: a thousand and more in some countries, and a little over 1 in others."""

DATE = re.compile(
    r"([0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}|\w{1,9}[-/. ]\w{1,9}(?:[-/. ]|, )[12][0-9]{3})"
    r"(?:[T ]0?0:00(?::00(?:\.0+)?)?)?"
)
DATE_FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]


def typed(text: str) -> Value:
    """Return the number that a text spells, or else the text: 007 and 1.2.3 are not numbers."""
    if INTEGER.fullmatch(text):
        return int(text)
    if DECIMAL.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return text


def guard_cell(value: Value) -> str:
    """Return a value as a CSV cell that no spreadsheet takes for a formula."""
    guarded = isinstance(value, str) and value.startswith(FORMULA_STARTS)
    return f"'{value}" if guarded else str(value)


def unguard_cell(cell: str) -> str:
    """Undo `guard_cell`; from any other cell, take only the spaces around it."""
    return cell[1:] if cell.startswith(GUARDED_STARTS) else cell.strip()


def column_values(cells: Iterable[str], *, decimal_comma: bool = False) -> dict[str, Value]:
    """Return the value of each distinct cell of a column, which is read as a whole.

    `decimal_comma` allows 1,5 for 1.5. What could be read in two ways stays text.
    """
    texts = {cell: unguard_cell(cell) for cell in set(cells)}
    plain = {text for cell, text in texts.items() if not cell.startswith(GUARDED_STARTS)}
    values = _numbers(plain, decimal_comma=decimal_comma) | _dates(plain)
    return {
        cell: text if cell.startswith(GUARDED_STARTS) else values.get(text, text)
        for cell, text in texts.items()
    }


def _numbers(texts: Collection[str], *, decimal_comma: bool) -> dict[str, Value]:
    read = {text: typed(text.replace(",", ".") if decimal_comma else text) for text in texts}
    numbers: dict[str, Value] = {
        text: value for text, value in read.items() if not isinstance(value, str)
    }
    fractions = [text for text, value in numbers.items() if isinstance(value, float)]
    if decimal_comma:
        marks = {"," in text for text in fractions}
        proven = {"," in text for text in fractions if not GROUPED.fullmatch(text)}
        if marks != proven:
            return {}
    # 1.1 and 1.10 are two codes, whereas 2 and 2.0 are one number.
    spelled = [numbers[text] for text in fractions]
    if len(set(spelled)) < len(spelled) or any(map(ZERO_PADDED.fullmatch, texts)):
        return {}
    return numbers


def _dates(texts: Collection[str]) -> dict[str, Value]:
    """Return ISO dates, if the formats that fit the most cells agree on what they mean."""
    days = {text: found[1] for text in texts if (found := DATE.fullmatch(text))}
    readings: list[dict[str, Value]] = []
    for form in DATE_FORMATS:
        readings.append(reading := {})
        for text, day in days.items():
            with suppress(ValueError):
                reading[text] = datetime.strptime(day, form).date().isoformat()
    best = max(readings, key=len)
    rivals = [reading for reading in readings if reading and reading != best]
    # A rival is out of the running only if the best format reads all its cells, and more.
    return best if all(rival.keys() < best.keys() for rival in rivals) else {}
