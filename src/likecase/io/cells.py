"""Convert between the text of a table's cells and the values of fields."""

import math
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from likecase.records import ID_FIELDS, Value, plain_name

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")

# Past 15 digits a spreadsheet or a browser would round it, and it is a code, not a count.
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
# An exponent needs a sign or a decimal point, since 12E3 is more often a code.
DECIMAL = re.compile(
    r"-?((0|[1-9][0-9]{0,15})?\.[0-9]{1,24}([eE][-+]?[0-9]+)?|[1-9][eE][-+][0-9]+)"
)
ZERO_PADDED = re.compile(r"0[0-9]+([.,][0-9]+)?")
GROUPED = re.compile(r"-?[1-9][0-9]{0,2}([,. '\xa0\u202f])[0-9]{3}(?:\1[0-9]{3})*([.,][0-9]+)?")
NO_NUMBER = re.compile(r"nan|n/?a|null|none|-|\.|#[A-Z/0]+[!?]?", re.IGNORECASE)
"""What statistics packages and spreadsheets write where a number is missing."""
MEASURE = re.compile(
    r"(-?[0-9][0-9.,]*)\s?([mc]m[23²³]?|[uµμ]m|ml|cc|[mk]?g|%|hu|years?|yrs?|months?|weeks?|days?)",
    re.IGNORECASE,
)
MILLIMETRES = {"mm": 1, "cm": 10}

DATE_NAME = re.compile(r"(^|_)(dob|fecha|(study|exam|scan|birth|report)?date|\w*datum)(_|$)")
SERIAL_DAYS, DAY_ZERO = range(7_306, 73_051), date(1899, 12, 30)
"""A spreadsheet's numbers for 1920 to 2099, and the day that it counts from."""
DATE = re.compile(
    r"([0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}|\w{1,9}[-/. ]\w{1,9}(?:[-/. ]|, )[12][0-9]{3})"
    r"(?:[T ]0?0:00(?::00(?:\.0+)?)?)?"
)
ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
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


def typed_field(name: str, text: str) -> Value:
    """Read a value that a person typed, as a table's cell with that text would be read."""
    if name.strip().lower() in ID_FIELDS:
        return unguard_cell(text)
    return column_values([text], name=plain_name(name))[text]


def guard_cell(value: Value) -> str:
    """Return a value as a CSV cell that no spreadsheet takes for a formula."""
    guarded = isinstance(value, str) and value.startswith(FORMULA_STARTS)
    return f"'{value}" if guarded else str(value)


def exact_cell(value: Value, *, as_text: bool = False, among_numbers: bool = False) -> str:
    """Like `guard_cell`, and `column_values` gives the same value back: "12" stays text.

    `as_text` is for a column that is never read as anything else.
    """
    if not isinstance(value, str):
        return str(value)
    misread = _is_altered(value) or (not as_text and _is_converted(value))
    return f"'{value}" if misread or (among_numbers and NO_NUMBER.fullmatch(value)) else value


def exact_heading(name: str) -> str:
    """Return a field's name as a heading that a table gives back."""
    return name if name == plain_name(name) == guard_cell(name) else f"'{name}"


def unguard_cell(cell: str) -> str:
    """Undo either guard; from any other cell, take only the spaces around it."""
    return cell[1:] if _is_guarded(cell) else _trimmed(cell)


def _is_guarded(cell: str) -> bool:
    """Tell whether an apostrophe protects a cell. That of 's-Hertogenbosch does not."""
    text = cell[1:]
    return cell.startswith("'") and bool(
        _is_altered(text) or _is_converted(text) or NO_NUMBER.fullmatch(text)
    )


def _trimmed(cell: str) -> str:
    return cell.strip().rstrip("\0")


def _is_altered(text: str) -> bool:
    return text.startswith(FORMULA_STARTS) or text != _trimmed(text)


def _is_converted(text: str) -> bool:
    bare = measure[1] if (measure := MEASURE.fullmatch(text)) else text
    is_number = ZERO_PADDED.fullmatch(text) or any(read_number(bare, m) is not None for m in ".,")
    return bool(is_number or (DATE.fullmatch(text) and not ISO_DATE.fullmatch(text)))


def column_values(
    cells: Iterable[str], *, name: str = "", decimal_comma: bool = False
) -> dict[str, Value]:
    """Return the value of each distinct cell of a column, which is read as a whole.

    `decimal_comma` allows 1,5 for 1.5. What could be read in two ways stays text.
    The column's `name` may give its unit, or say that it holds dates.
    Among numbers, a mark such as NaN has no value, and is left out.
    """
    texts = {cell: unguard_cell(cell) for cell in set(cells)}
    plain = {text for cell, text in texts.items() if not _is_guarded(cell)}
    numbers = _measures(plain, name, decimal_comma=decimal_comma)
    others = plain - numbers.keys()
    missing = others if numbers and all(map(NO_NUMBER.fullmatch, others)) else set()
    values = (_numbered_days(numbers) if DATE_NAME.search(name) else numbers) | _dates(others)
    return {
        cell: text if _is_guarded(cell) else values.get(text, text)
        for cell, text in texts.items()
        if text not in missing
    }


def _measures(texts: Collection[str], name: str, *, decimal_comma: bool) -> dict[str, Value]:
    """Read numbers that may carry a unit: one for the column, or lengths where it names one."""
    found = {text: match for text in texts if (match := MEASURE.fullmatch(text))}
    unit_of = {text: match[2].lower().removesuffix("s") for text, match in found.items()}
    units, stated = set(unit_of.values()), name.rpartition("_")[2].removesuffix("s")
    converts = units | {stated} <= MILLIMETRES.keys()
    if not converts and len(units | ({stated} if MEASURE.fullmatch(f"1{stated}") else set())) > 1:
        found = {}
    bare = {text: found[text][1] if text in found else text for text in texts}
    read = _numbers(set(bare.values()), decimal_comma=decimal_comma)
    numbers = {text: read[bare[text]] for text in texts if bare[text] in read}
    for text in numbers.keys() & found.keys():
        if converts and unit_of[text] != stated:
            length = float(numbers[text]) * MILLIMETRES[unit_of[text]] / MILLIMETRES[stated]
            numbers[text] = typed(f"{length:.12g}")
    return numbers


def _numbered_days(numbers: dict[str, Value]) -> dict[str, Value]:
    """Read a spreadsheet's serial numbers and DICOM's 20240314, if all the numbers are such."""
    days: dict[str, Value] = {}
    for text, number in numbers.items():
        with suppress(ValueError):
            if int(number) in SERIAL_DAYS:
                days[text] = (DAY_ZERO + timedelta(int(number))).isoformat()
            elif len(text) == len("YYYYMMDD") and text.startswith(("19", "20")):
                days[text] = date.fromisoformat(text).isoformat()
    return days if len(days) == len(numbers) else numbers


def _numbers(texts: Collection[str], *, decimal_comma: bool) -> dict[str, Value]:
    if any(map(ZERO_PADDED.fullmatch, texts)):
        return {}
    readings: list[dict[str, Value]] = [
        {text: value for text in texts if (value := read_number(text, mark)) is not None}
        for mark in (".," if decimal_comma else ".")
    ]
    numbers = _agreed(readings)
    fractions = [value for value in numbers.values() if isinstance(value, float)]
    if not fractions and not decimal_comma and any(text.count(",") == 1 for text in numbers):
        return {}  # Nothing in the column says that 1,200 is not 1.2.
    # 1.1 and 1.10 are two codes, whereas 2 and 2.0 are one number.
    return numbers if len(set(fractions)) == len(fractions) else {}


def read_number(text: str, mark: str) -> int | float | None:
    """Read a text with the given decimal mark, and perhaps another mark between thousands."""
    if (grouped := GROUPED.fullmatch(text)) and grouped[1] != mark:
        text = text.replace(grouped[1], "")
    if mark == ",":
        text = text.translate({ord(","): ".", ord("."): ","})
    return None if isinstance(value := typed(text), str) else value


def _dates(texts: Collection[str]) -> dict[str, Value]:
    days = {text: found[1] for text in texts if (found := DATE.fullmatch(text))}
    readings: list[dict[str, Value]] = []
    for form in DATE_FORMATS:
        readings.append(reading := {})
        for text, day in days.items():
            with suppress(ValueError):
                reading[text] = datetime.strptime(day, form).date().isoformat()
    return _agreed(readings)


def _agreed(readings: list[dict[str, Value]]) -> dict[str, Value]:
    """Return the reading of a column that fits the most cells, unless another contests it.

    13/02/2024 settles what 01/02/2024 means, and 1,5 what 1.200 does.
    """
    best = max(readings, key=len)
    settled = all(other == best or other.keys() < best.keys() for other in readings)
    return best if settled else {}
