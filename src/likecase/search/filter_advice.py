"""Check typed filters against an archive, and say what a wrong one probably meant."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches

from likecase.errors import QueryError
from likecase.records import ID_FIELDS, MEASUREMENTS, REPORT
from likecase.search.filter_text import NEGATION, TypedFilter, parse_filters, quoted, split_filters
from likecase.store.catalog import Catalog
from likecase.store.fields import fold

COMPARED_VALUES = 5000
"""Only a field's commonest values are compared with a mistyped one."""
LONGEST_TYPED = 120
SLIPS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"\s*(?::|==)\s*", "="),
    (r"=\s*\*\s*$", "~*"),
    (r"([<>])(?!=)", r"\1="),
    (r"=\s*([\d.]+)\s*(?:-|\u2013|to)\s*([\d.]+)\s*$", r"=\1..\2"),
    (r"=\s*(.+?)\s*\.\.\s*(.+?)\s*$", r"=\2..\1"),
    (r"(?<=\S)\s+(?=\w+[=<>~])", " and "),
    (r"(?<=\w) +(?=\w+$)", ","),
    (r"=(.*)", lambda found: f"={quoted(found[1])}"),
)
"""Common ways to mistype the grammar itself, each with its repair."""


@dataclass(frozen=True)
class Advice:
    """Why a filter is refused, or lets nothing through."""

    filter: str
    problem: str
    suggestion: str | None
    """A filter like it that some image passes."""

    def __str__(self) -> str:
        return self.problem + (f"; did you mean {self.suggestion}?" if self.suggestion else "")


def filter_advice(catalog: Catalog, filters: Sequence[str]) -> list[Advice]:
    """Return advice for each filter that is at fault by itself, or contradicts an earlier one."""
    advice: list[Advice] = []
    sound: list[str] = []
    with catalog.read():
        for text in filters:
            if problem := _problem(catalog, text):
                repairs = (each for each in _repairs(catalog, text) if each != text)
                meant = next((each for each in repairs if not _problem(catalog, each)), None)
                advice.append(Advice(text, problem, meant))
            elif problem := _contradiction([*sound, text]):
                advice.append(Advice(text, problem, None))
            else:
                sound.append(text)
    return advice


def with_filter(catalog: Catalog, filters: Sequence[str], text: str) -> list[str]:
    """Return filters with one more, which replaces any that it contradicts.

    It is split into one for each value, and spelt as the archive spells its field and values.
    """
    with catalog.read():
        parts = (part for typed in split_filters(text) for part in _alternatives(typed))
        added = [str(_as_stored(catalog, part)) for part in parts]
    kept = [each for each in filters if not _contradiction([each, *added])]
    return list(dict.fromkeys([*kept, *added]))


def _as_stored(catalog: Catalog, typed: TypedFilter) -> TypedFilter:
    with suppress(QueryError):  # It is a measurement, or a field of another archive.
        typed = typed._replace(name=catalog.terms.known_field(typed.name))
    if isinstance(values := typed.condition, list):
        return typed._replace(value=quoted(catalog.browser.spelling(typed.name, values[0])))
    return typed


def _contradiction(filters: Sequence[str]) -> str | None:
    try:
        parse_filters(filters)
    except QueryError as error:
        return str(error)
    return None


def _problem(catalog: Catalog, text: str) -> str | None:
    try:
        parse_filters([text])
        for typed in split_filters(text):
            if absent := [part for part in _alternatives(typed) if not _passes(catalog, part)]:
                return _lack(catalog, absent[0])
    except QueryError as error:
        return str(error)
    return None


def _lack(catalog: Catalog, typed: TypedFilter) -> str:
    is_metric = typed.name in MEASUREMENTS and re.search(r"_m[ml]2?$", typed.name)
    if is_metric and not _passes(catalog, TypedFilter(typed.name, ">=", "0")):
        return f"no region has {typed.name}, which needs an outline on a scan with a pixel spacing"
    return f"no image has {typed}"


def _alternatives(typed: TypedFilter) -> list[TypedFilter]:
    """Return a filter for each of its values."""
    if isinstance(values := typed.condition, list):
        return [typed._replace(value=quoted(value)) for value in values]
    return [typed]


def _passes(catalog: Catalog, typed: TypedFilter) -> bool:
    return bool(len(catalog.filters.unsorted({typed.name: typed.condition})))


def _repairs(catalog: Catalog, text: str) -> Iterator[str]:
    """Yield filters that may have been meant, the likeliest first."""
    # Whatever is like a negation means the opposite, and a long filter was pasted, not mistyped.
    if NEGATION.search(text) or len(text) > LONGEST_TYPED:
        return
    rewritten = list(dict.fromkeys([text, *(re.sub(*slip, text) for slip in SLIPS)]))
    yield from rewritten
    for each in rewritten:
        with suppress(QueryError):
            yield " and ".join(str(_nearest(catalog, typed)) for typed in split_filters(each))
    # A bare value, such as "glioma".
    yield from (f"{name}={quoted(text.strip())}" for name in _fields(catalog))


def _nearest(catalog: Catalog, typed: TypedFilter) -> TypedFilter:
    """Return a filter with the field and the values of the archive that are most like its own."""
    typed = typed._replace(name=_most_like(typed.name, [*_fields(catalog), *MEASUREMENTS]))
    values = typed.condition
    if not isinstance(values, list) or typed.name in ID_FIELDS:  # A like id is another patient's.
        return typed
    held = [str(value) for value in catalog.terms.value_counts(typed.name, limit=COMPARED_VALUES)]
    return typed._replace(value=",".join(quoted(_most_like(value, held)) for value in values))


def _most_like(word: str, known: Sequence[str]) -> str:
    """Return the nearest spelling, or else the first that has the word in it, or else the word."""
    spellings = {fold(each): each for each in reversed(known)}
    # A number that is one digit away is another number.
    alike = [] if re.search(r"\d", word) else get_close_matches(fold(word), spellings, 1, 0.7)
    alike += [each for each in spellings if fold(word) in re.split(r"[/|_ ]", each)]
    return spellings[alike[0]] if alike else word


def _fields(catalog: Catalog) -> list[str]:
    return [name for name in catalog.terms.field_names() if name != REPORT]
