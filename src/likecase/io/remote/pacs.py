"""A PACS over DICOMweb (PS3.18): QIDO-RS lists it, and WADO-RS fetches one instance at a time."""

import re
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from typing import IO, Any

from pydicom.datadict import tag_for_keyword

from likecase.errors import ReadError, UnavailableError
from likecase.io.remote.listed import Listed, Narrowing
from likecase.io.remote.retrying import UnreachableError, persistently
from likecase.io.remote.session import talking_to

PAGE = 500
UID = r"[0-9A-Za-z][\w.-]*"
ADDRESS = re.compile(
    rf"(.*?)(?:/studies(?:/({UID})(?:/series/({UID})(?:/instances/({UID}))?)?)?)?", re.DOTALL
)
LEVELS = {
    "studies": "StudyInstanceUID",
    "series": "SeriesInstanceUID",
    "instances": "SOPInstanceUID",
}
STAMP = "instance"
"""An instance whose pixels change must get a new UID (PS3.3 C.7.6.1.1.2), so none is read twice."""
SIDE = 512
"""Stands in for a size that the PACS does not tell."""

Match = dict[str, Any]
"""One result of a search, in the DICOM JSON model (PS3.18 F.2)."""


def listing(url: str, narrowing: Narrowing) -> Iterator[Listed | ReadError]:
    """`url` is the service, or one study, series or instance of it."""
    base, named = _split(url)
    try:
        yield from _descend(base, (), named, narrowing)
    except UnreachableError as error:
        yield UnreachableError(url, error.reason)


def stamp(url: str) -> tuple[str, int]:
    return (STAMP, _size({})) if len(_split(url)[1]) == len(LEVELS) else ("", 0)


def open_file(url: str) -> IO[bytes]:
    base, uids = _split(url)
    if len(uids) < len(LEVELS):
        raise UnavailableError(url, "not the address of one instance in a PACS")
    file = BytesIO()
    with talking_to(base, about=url) as client:
        # In whichever transfer syntax it is stored, so that the PACS need not transcode.
        client.retrieve_instance(uids[0], uids[1], uids[2]).save_as(file)
    file.seek(0)
    return file


def _split(url: str) -> tuple[str, tuple[str, ...]]:
    found = ADDRESS.fullmatch(url)
    assert found is not None
    return found[1], tuple(filter(None, found.groups()[1:]))


def _joined(base: str, uids: tuple[str, ...]) -> str:
    return base + "".join(f"/{level}/{uid}" for level, uid in zip(LEVELS, uids, strict=False))


def _descend(
    base: str, uids: tuple[str, ...], named: tuple[str, ...], narrowing: Narrowing
) -> Iterator[Listed | ReadError]:
    """List what lies below `uids`. Matches are checked here too: a PACS may ignore a filter."""
    level, key = list(LEVELS.items())[len(uids)]
    only = named[len(uids)] if len(uids) < len(named) else None
    filters = ({key: only} if only else {}) | ({} if uids else _study_filters(narrowing))
    try:
        for match in _matches(base, uids, key, filters):
            uid = _value(match, key)
            if only not in (None, uid) or not _is_wanted(match, level, narrowing):
                continue
            if not re.fullmatch(UID, uid):
                yield ReadError(_joined(base, uids), f"one of its {level} has no usable UID")
            elif level == "instances":
                yield Listed(_joined(base, (*uids, uid)), STAMP, _size(match))
            else:
                yield from _descend(base, (*uids, uid), named, narrowing)
    except UnreachableError:
        raise
    except ReadError as error:
        yield error


def _matches(
    base: str, uids: tuple[str, ...], key: str, filters: dict[str, str]
) -> Iterator[Match]:
    """Page until nothing new comes, since a PACS may give less than was asked (PS3.18 8.3.4.4)."""
    met: set[str] = set()
    offset = 0
    while page := persistently(partial(_page, base, uids, filters, offset)):
        new = {uid: match for match in page if (uid := _value(match, key)) not in met}
        if not new:
            if len(page) == PAGE:
                reason = f"the PACS ignores offsets, so only {PAGE} matches could be listed"
                raise UnavailableError(_joined(base, uids), f"{reason}; narrow the dates")
            return
        met.update(new)
        yield from new.values()
        offset += len(page)


def _page(base: str, uids: tuple[str, ...], filters: dict[str, str], offset: int) -> list[Match]:
    with talking_to(base, about=_joined(base, uids)) as client:
        searches: list[Any] = [
            client.search_for_studies,
            client.search_for_series,
            client.search_for_instances,
        ]
        page = searches[len(uids)](*uids, limit=PAGE, offset=offset, search_filters=filters)
        return [{tag: dict(element) for tag, element in match.items()} for match in page]


def _study_filters(narrowing: Narrowing) -> dict[str, str]:
    filters = {}
    if narrowing.first or narrowing.last:
        filters["StudyDate"] = f"{narrowing.first}-{narrowing.last}"
    if len(narrowing.modalities) == 1:  # Servers differ in how they match several.
        filters["ModalitiesInStudy"] = narrowing.modalities[0]
    return filters


def _is_wanted(match: Match, level: str, narrowing: Narrowing) -> bool:
    if level == "studies":
        return narrowing.allows_date(_value(match, "StudyDate"))
    return level != "series" or narrowing.allows_modality(_value(match, "Modality"))


def _value(match: Match, keyword: str) -> str:
    values = match.get(f"{tag_for_keyword(keyword):08X}", {}).get("Value") or [""]
    return str(values[0] or "").strip(" \0")


def _size(match: Match) -> int:
    def count(keyword: str, usual: int) -> int:
        return int(text) if (text := _value(match, keyword)).isdecimal() else usual

    return 2 * count("Rows", SIDE) * count("Columns", SIDE) * count("NumberOfFrames", 1)
