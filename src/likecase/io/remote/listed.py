"""The files that a server lists, and the filters for listing a PACS."""

import calendar
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self

from likecase.errors import QueryError
from likecase.records import Location

DAY = re.compile(r"([0-9]{4})(?:-?([0-9]{2})(?:-?([0-9]{2}))?)?")
ACCESSION = re.compile(r"[^*?\\\0-\x1f]{1,64}")
"""Without wild cards, which would match a whole PACS."""
MODALITY = re.compile(r"[A-Z0-9_]{1,16}")


class ListedFile(NamedTuple):
    """One file of a listing."""

    location: Location
    stamp: str
    """Changes when the content does."""
    size: int


@dataclass(frozen=True)
class PacsFilter:
    """Which series of a PACS are wanted. Dates are inclusive, as YYYYMMDD; "" is an open end."""

    modalities: tuple[str, ...] = ()
    first: str = ""
    last: str = ""
    accession: str = ""

    @classmethod
    def of(
        cls,
        modality: str | None,
        dates: tuple[str | None, str | None] | None,
        accession: str | None = None,
    ) -> Self:
        """Read "CT" or "CT,SEG", and days, months or years."""
        modalities = tuple(re.split(r"\s*,\s*", modality.strip().upper())) if modality else ()
        if not all(map(MODALITY.fullmatch, modalities)):
            raise QueryError(f"modality takes DICOM codes, such as CT or CT,SEG, not {modality}")
        since, until = dates or (None, None)
        first, last = _day(since, end=False), _day(until, end=True)
        if first and last and first > last:
            raise QueryError(f"the first date, {since}, comes after the last, {until}")
        if accession is not None and not ACCESSION.fullmatch(accession.strip()):
            raise QueryError("an accession number has 1 to 64 characters, and none of * ? and \\")
        return cls(modalities, first, last, (accession or "").strip())

    def allows_study(self, match: Mapping[str, str]) -> bool:
        offered = filter(None, match["ModalitiesInStudy"].split("\\"))
        return (
            self.allows_date(match["StudyDate"])
            and self.accession.casefold() in ("", match["AccessionNumber"].casefold())
            and any(map(self.allows_modality, list(offered) or self.modalities or [""]))
        )

    def allows_series(self, match: Mapping[str, str]) -> bool:
        return self.allows_modality(match["Modality"])

    def allows_date(self, day: str) -> bool:
        return not (self.first or self.last) or (self.first or "0") <= day <= (self.last or "a")

    def allows_modality(self, modality: str) -> bool:
        return not self.modalities or modality in self.modalities


def _day(given: str | None, *, end: bool) -> str:
    if not given:
        return ""
    if found := DAY.fullmatch(str(given).strip()):
        with suppress(ValueError):
            year, month = int(found[1]), int(found[2] or (12 if end else 1))
            day = int(found[3] or (calendar.monthrange(year, month)[1] if end else 1))
            return date(year, month, day).isoformat().replace("-", "")
    raise QueryError(f"a date is written like 2024-03-31, 2024-03 or 2024, not {given}")
