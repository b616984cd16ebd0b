"""A PACS over DICOMweb (PS3.18): QIDO-RS lists it, and WADO-RS fetches instances and series."""

import re
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from typing import IO, Any

from pydicom.datadict import tag_for_keyword
from pydicom.filereader import read_partial

from likecase.errors import ReadError, UnavailableError
from likecase.io.remote.listed import ListedFile, PacsFilter
from likecase.io.remote.multipart import parts_of
from likecase.io.remote.query import (
    ATTRIBUTES,
    INSTANCES,
    KEYS,
    LEVELS,
    SERIES,
    Filters,
    FindResult,
    Match,
    Uids,
    address_of,
    contents_of,
    count_in,
    split_address,
)
from likecase.io.remote.retrying import with_retries
from likecase.io.remote.session import answer_from
from likecase.io.remote.studies import list_studies

PAGE = 200
"""The most that Azure's DICOM service takes."""
STAMP = "instance"
"""An instance whose pixels change must get a new UID (PS3.3 C.7.6.1.1.2)."""
SIDE = 512
"""Stands in for a size that the PACS does not tell."""
JSON = "application/dicom+json, application/json"
AS_STORED = 'multipart/related; type="application/dicom"; transfer-syntax=*'
"""So that the PACS need not transcode."""
MORE = re.compile(r"299(?!.*fuzzy).*(result|match|exceed|more|limit|trunc)", re.IGNORECASE)
"""The warning that an answer is not the last (PS3.18 8.3.4.4)."""
TAGS = {key: f"{tag_for_keyword(key):08X}" for keys in ATTRIBUTES for key in keys}


class WebPacs:
    """A `Pacs` that speaks DICOMweb."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._longest = [0] * len(LEVELS)
        """The longest page of each level so far. A shorter one is not cut by a limit on pages."""

    def find(self, level: int, within: Uids, filters: Filters, *, stated: int = 0) -> FindResult:
        """Search one level, paging until nothing new comes: a PACS may give less than was asked."""
        matches: dict[str, Match] = {}
        offset, is_promised = 0, False
        while True:
            query = _paged(filters, level, offset)
            page, more = with_retries(partial(self._get, within, LEVELS[level], level, query))
            if all(match[KEYS[level]] in matches for match in page):
                return FindResult(matches, is_promised or more or len(page) == PAGE)
            matches |= {match[KEYS[level]]: match for match in page}
            if not more and (len(page) < self._longest[level] or 0 < stated <= len(matches)):
                return FindResult(matches)
            self._longest[level] = max(self._longest[level], len(page))
            offset, is_promised = offset + len(page), more

    def series_across(self, filters: Filters) -> dict[str, Match]:
        try:
            page, _ = self._get((), LEVELS[SERIES], SERIES, _paged(filters, SERIES, 0))
        except ReadError:  # Not every PACS offers it.
            return {}
        return {match[KEYS[SERIES]]: match for match in page}

    def members(self, within: Uids) -> FindResult:
        """Read the headers of all the instances there (PS3.18 10.4.1.1.2)."""
        level = len(within)
        headers, _ = with_retries(partial(self._get, within, "metadata", level, {}))
        return FindResult({header[KEYS[level]]: header for header in headers})

    def close(self) -> None:
        """Do nothing. Connections are shared, and stay open for the next caller."""

    def _get(self, within: Uids, name: str, level: int, query: Filters) -> tuple[list[Match], bool]:
        place = address_of(self.address, within)
        with answer_from(f"{place}/{name}", JSON, query, about=place) as answer:
            found = answer.json() if answer.content else []
            results = [found] if isinstance(found, dict) else found
            more = MORE.search(answer.headers.get("Warning", ""))
            return [_match(each, level) for each in results], bool(more)


connect = WebPacs


def listing(url: str, narrowing: PacsFilter) -> Iterator[ListedFile | ReadError]:
    """Yield the instances of a whole PACS, or of the study or series that the URL names."""
    base, named = split_address(url)
    pacs = WebPacs(base)
    try:
        found = list_studies(pacs, narrowing, only=next(iter(named), None))
        yield from found.problems
        for study, match in found.studies.items():
            contents = contents_of(pacs, match, narrowing.allows_series, named[1:])
            yield from contents.problems
            for series, instances in contents.instances.items():
                for uid, own in instances.items():
                    yield listed(base, (study, series, uid), own)
    except ReadError as error:
        yield type(error)(url, error.reason)


def listed(base: str, uids: Uids, match: Match | None = None) -> ListedFile:
    """Return an instance as a file, with the size that its match suggests."""
    said = match or dict.fromkeys(ATTRIBUTES[INSTANCES], "")
    pixels = count_in(said, "Rows", SIDE) * count_in(said, "Columns", SIDE)
    return ListedFile(
        address_of(base, uids), STAMP, 2 * pixels * count_in(said, "NumberOfFrames", 1)
    )


def stamp(url: str) -> tuple[str, int]:
    base, uids = split_address(url)
    return listed(base, uids)[1:] if len(uids) == len(LEVELS) else ("", 0)


def open_file(url: str) -> IO[bytes]:
    """Fetch one instance."""
    if len(split_address(url)[1]) < len(LEVELS):
        raise UnavailableError(url, "not the address of one instance in a PACS")
    with answer_from(url, AS_STORED, about=url) as answer:
        content, *_ = parts_of(answer)  # To the end, so that the connection can be used again.
        return BytesIO(content)


def instances_of(series: str) -> Iterator[tuple[str, bytes]]:
    """Fetch a series in one request, and yield each instance's address and bytes as they come."""
    last = tag_for_keyword(KEYS[INSTANCES]) or 0
    with answer_from(series, AS_STORED, about=series) as answer:
        for content in parts_of(answer):
            start = read_partial(BytesIO(content), lambda tag, *_: tag > last, force=True)
            yield f"{series}/{LEVELS[INSTANCES]}/{start.SOPInstanceUID}", content


def _paged(filters: Filters, level: int, offset: int) -> Filters:
    extra = ",".join(TAGS[key] for key in ATTRIBUTES[level][1:])
    return filters | {"includefield": extra, "limit": str(PAGE), "offset": str(offset)}


def _match(result: dict[str, Any], level: int) -> Match:
    """Read a result in the DICOM JSON model (PS3.18 F.2)."""
    values = {key: result.get(TAGS[key], {}).get("Value") or () for key in ATTRIBUTES[level]}
    return {
        key: "\\".join(str(each).strip(" \0") for each in own if each is not None)
        for key, own in values.items()
    }
