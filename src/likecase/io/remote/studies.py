"""List all of a PACS's studies, though it may cap its answers without saying so.

An answer is tested by splitting its query into narrower ones. If those bring up nothing new, it
was whole. Otherwise its length is the cap, and each part of that length is split in turn.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from string import ascii_letters, digits
from typing import NamedTuple

from likecase.errors import ReadError, UnavailableError
from likecase.io.entry import opaque_key
from likecase.io.remote.listed import PacsFilter
from likecase.io.remote.query import KEYS, STUDIES, Filters, Match, Pacs, look_up, usable
from likecase.io.remote.retrying import UnreachableError

USUAL_CAPS = {cap + more for cap in (10, 20, 25, 50, 100, 200, 250, 500, 1000) for more in (0, 1)}
"""An answer of such a length is not believed if it cannot be tested. Orthanc gives one more."""
FEWEST_CAPPED = 3
PUNCTUATION = "-./"
"""Not "_", which some servers hand on to SQL as a wild card."""


class StudyList(NamedTuple):
    """The studies that a PACS has listed."""

    studies: dict[str, Match]
    """By UID."""
    problems: list[ReadError]
    """Why some may be missing."""
    proof: str = ""
    """Stands for an answer that was tested, and was whole as it came."""


class _Part(NamedTuple):
    uids: frozenset[str]
    cut: bool


def list_studies(
    pacs: Pacs, narrowing: PacsFilter, *, only: str | None = None, proof: str = ""
) -> StudyList:
    """List the studies that are wanted, or `only` one. An earlier `proof` spares most testing."""
    problems: list[ReadError] = []
    if only:
        found, proof = {only: match} if (match := look_up(pacs, (only,))) else {}, ""
    else:
        search = _Search(pacs)
        whole, proof = search.run(_filters(narrowing), proof)
        found = search.found
        if not whole:
            reason = (
                f"the PACS gives at most {search.cap:,} studies at a time, so more may be there"
            )
            problems.append(UnavailableError(pacs.address, f"{reason}; raise its limit"))
    # A PACS may ignore a filter.
    wanted = {uid: match for uid, match in found.items() if narrowing.allows_study(match)}
    return StudyList(usable(wanted, pacs.address, STUDIES, problems), problems, proof)


def _filters(narrowing: PacsFilter) -> Filters:
    filters = {"AccessionNumber": narrowing.accession} if narrowing.accession else {}
    if narrowing.first or narrowing.last:
        filters["StudyDate"] = f"{narrowing.first}-{narrowing.last}"
    if len(narrowing.modalities) == 1:  # Servers differ in how they match several.
        filters["ModalitiesInStudy"] = narrowing.modalities[0]
    return filters


class _Search:
    """Finds all the studies of a query, by splitting it where an answer may be capped."""

    def __init__(self, pacs: Pacs) -> None:
        self._pacs = pacs
        self._asked: dict[frozenset[tuple[str, str]], _Part] = {}
        self._is_capped = self._filters_work = False
        self.found: dict[str, Match] = {}
        self.cap = 0

    def run(self, filters: Filters, proof: str) -> tuple[bool, str]:
        """Return whether all the studies were found, and a proof if the first answer had them."""
        first = self._ask(filters)
        self.cap, own = len(first.uids), opaque_key(*sorted(first.uids))
        if not first.cut:
            if self.cap < FEWEST_CAPPED:
                return True, ""
            if own == proof:
                self._ask_for_the_latest(filters)
            elif not self._complete(filters, first) and self._looks_capped():
                return False, ""
            if len(self.found) == self.cap:
                return True, own
        self._is_capped = True
        return self._complete(filters, first), ""

    def _looks_capped(self) -> bool:
        """Judge an answer that could not be split. A PACS without filters must be believed."""
        return self.cap in USUAL_CAPS and self._filters_work

    def _ask(self, filters: Filters) -> _Part:
        if (key := frozenset(filters.items())) not in self._asked:
            answer = self._pacs.find(STUDIES, (), filters)
            self.found |= answer.matches
            self._asked[key] = _Part(frozenset(answer.matches), answer.cut)
        return self._asked[key]

    def _ask_for_the_latest(self, filters: Filters) -> None:
        """Ask for the newest studies, which a cap would hide first."""
        if days := _days(list(self.found.values())):
            until = filters.get("StudyDate", "-").partition("-")[2]
            self._ask(filters | {"StudyDate": f"{days[-1]:%Y%m%d}-{until}"})

    def _complete(self, filters: Filters, whole: _Part) -> bool:
        """Find what an answer may hide, and tell whether that succeeded."""
        for split in self._splits(filters, [self.found[uid] for uid in whole.uids]):
            if (parts := self._parts(filters, split, whole)) is not None:
                self._filters_work = True
                full = [(own, part) for own, part in parts if self._is_full(part)]
                return all([self._complete(*each) for each in full])  # noqa: C419 - try them all.
        return False

    def _is_full(self, part: _Part) -> bool:
        return part.cut or len(part.uids) >= self.cap

    def _parts(
        self, filters: Filters, split: list[Filters], whole: _Part
    ) -> list[tuple[Filters, _Part]] | None:
        """Ask each query of a split; None if the PACS refuses, ignores or misreads them."""
        parts: list[tuple[Filters, _Part]] = []
        for narrower in split:
            try:
                part = self._ask(filters | narrower)
            except UnreachableError:
                raise
            except ReadError:
                return None
            if self._is_full(part) and any(part == other for _, other in parts):
                return None
            parts.append((filters | narrower, part))
        return parts if whole.uids <= {uid for _, part in parts for uid in part.uids} else None

    def _splits(self, filters: Filters, seen: list[Match]) -> Iterator[list[Filters]]:
        """Yield the ways to split a query, the cheapest first."""
        if all(match["StudyDate"] for match in seen) and (split := _by_day(filters, _days(seen))):
            yield split
        times = sorted({match["StudyTime"].replace(":", "")[:6] for match in seen})
        if len(times) > 2 and times[0] and len({match["StudyDate"] for match in seen}) == 1:
            since, _, until = filters.get("StudyTime", "-").partition("-")
            middle = times[len(times) // 2]
            if middle not in (since, until):  # The halves overlap, as times have fractions.
                yield [{"StudyTime": f"{since}-{middle}"}, {"StudyTime": f"{middle}-{until}"}]
        # The standard has no wild cards for UIDs (PS3.4 C.2.2.2.4), but some servers take them.
        for key in ("PatientID", KEYS[STUDIES]):
            if len(values := {match[key] for match in seen}) > 1:
                yield self._by_ending(key, filters.get(key, "*").lstrip("*"), values)

    def _by_ending(self, key: str, ending: str, values: set[str]) -> list[Filters]:
        """Split by the character before the ending that the values share. Ids differ most there."""
        before = {value[: len(value) - len(ending)][-1:] for value in values} - set("*?\\")
        characters = set(digits) | before
        if key == "PatientID" and self._is_capped:
            characters |= set(ascii_letters + PUNCTUATION)
        patterns = [f"*{each}{ending}" for each in sorted(characters) if each]
        return [{key: pattern} for pattern in patterns + [ending] * bool(ending)]


def _days(seen: list[Match]) -> list[date]:
    days = set()
    for match in seen:
        with suppress(ValueError):
            days.add(date.fromisoformat(match["StudyDate"]))
    return sorted(day for day in days if 1000 < day.year < 9999)


def _by_day(filters: Filters, days: list[date]) -> list[Filters]:
    """Halve a range of dates; or, if one day was seen, ask for it apart from the others."""
    if not days:
        return []
    since, _, until = filters.get("StudyDate", "-").partition("-")
    middle = days[(len(days) - 1) // 2]
    before, day, after = (f"{middle + timedelta(step):%Y%m%d}" for step in (-1, 0, 1))
    ranges = [(since, day)] if days[1:] else [(since, before), (day, day)]
    ranges = [(a, b) for a, b in [*ranges, (after, until)] if not (a and b and a > b)]
    return [{"StudyDate": f"{a}-{b}"} for a, b in ranges] if len(ranges) > 1 else []
