"""Ask a PACS for its studies, series and instances, whichever protocol it speaks."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from likecase.errors import ReadError, UnavailableError
from likecase.io.remote.retrying import UnreachableError

UID = r"[0-9A-Za-z][\w.-]*"
ADDRESS = re.compile(
    rf"(.*?)(?:/studies(?:/({UID})(?:/series/({UID})(?:/instances/({UID}))?)?)?)?", re.DOTALL
)
LEVELS = ("studies", "series", "instances")
KEYS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
STUDY_HEADER = (
    *("PatientID", "IssuerOfPatientID", "PatientSex", "PatientBirthDate"),
    *("AccessionNumber", "StudyDate", "StudyDescription"),
)
STUDY_COUNTS = ("NumberOfStudyRelatedSeries", "NumberOfStudyRelatedInstances")
SERIES_HEADER = ("Modality", "SeriesNumber", "SeriesDescription", "BodyPartExamined")
SERIES_COUNT = "NumberOfSeriesRelatedInstances"
ATTRIBUTES = (
    (KEYS[0], *STUDY_HEADER, *STUDY_COUNTS, "StudyTime", "ModalitiesInStudy"),
    (*KEYS[:2], *SERIES_HEADER, SERIES_COUNT),
    (KEYS[2], "SOPClassUID", "Rows", "Columns", "NumberOfFrames"),
)
"""What is asked of each level. No name is."""
STUDIES, SERIES, INSTANCES = range(3)

Uids = tuple[str, ...]
"""Those of a study, its series and its instance, as far as they go."""
Match = dict[str, str]
"""One result, by keyword. What the PACS does not say is ""."""
Filters = dict[str, str]


class FindResult(NamedTuple):
    """The matches of one search."""

    matches: dict[str, Match]
    """By UID."""
    cut: bool = False
    """Whether the PACS has shown that there are more, and will not give them."""


class Pacs(Protocol):
    """A PACS of either protocol. Any failure to reach it is an UnavailableError."""

    address: str

    def find(self, level: int, within: Uids, filters: Filters, *, stated: int = 0) -> FindResult:
        """Search one level. It may stop asking once it has the `stated` number of matches."""

    def series_across(self, filters: Filters) -> dict[str, Match]:
        """Return some of the series of the studies that pass, in one request; none if it cannot."""

    def members(self, within: Uids) -> FindResult | None:
        """List a study's series or a series' instances by a dearer way that has no cap, if any."""

    def close(self) -> None: ...


class Contents(NamedTuple):
    """The series and instances of one study."""

    series: dict[str, Match]
    """All of a study's."""
    instances: dict[str, dict[str, Match]]
    """Of each series that was wanted."""
    problems: list[ReadError]
    """Why some may be missing."""


def split_address(url: str) -> tuple[str, Uids]:
    """Return a PACS's own address, and the study, series or instance that a URL names there."""
    found = ADDRESS.fullmatch(url)
    assert found is not None
    return found[1], tuple(filter(None, found.groups()[1:]))


def address_of(base: str, uids: Uids) -> str:
    return base + "".join(f"/{level}/{uid}" for level, uid in zip(LEVELS, uids, strict=False))


def count_in(match: Match, keyword: str, usual: int = 0) -> int:
    return int(match[keyword]) if match[keyword].isdecimal() else usual


def look_up(pacs: Pacs, uids: Uids) -> Match | None:
    """Ask for one study, series or instance by its UID. None means that the PACS lacks it."""
    level = len(uids) - 1
    search = partial(pacs.find, level, uids[:-1], {KEYS[level]: uids[-1]})
    if (found := search(stated=1)).matches and uids[-1] not in found.matches:
        found = search()  # It ignores the filter, so read all that it has.
    if uids[-1] not in found.matches and found.cut:
        raise UnavailableError(address_of(pacs.address, uids), "the PACS cannot search by UID")
    return found.matches.get(uids[-1])


def contents_of(
    pacs: Pacs, study: Match, wanted: Callable[[Match], bool], only: Sequence[str] = ()
) -> Contents:
    """List a study, or `only` one series or instance of it, and check that against its counts."""
    problems: list[ReadError] = []

    def children(within: Uids, stated: int) -> dict[str, Match]:
        place, level = address_of(pacs.address, within), len(within)
        try:
            if len(only) >= level:
                match = look_up(pacs, (*within, only[level - 1]))
                return {only[level - 1]: match} if match else {}
            found = pacs.find(level, within, {}, stated=stated)
            if found.cut or len(found.matches) < stated:
                found = pacs.members(within) or found._replace(cut=True)
        except UnreachableError:
            raise
        except ReadError as error:
            problems.append(error)
            return {}
        if found.cut or (stated and not found.matches):
            reason = f"the PACS lists only {len(found.matches):,} of its {LEVELS[level]}"
            problems.append(UnavailableError(place, reason))
        return usable(found.matches, place, level, problems)

    uid = study[KEYS[STUDIES]]
    series = children((uid,), count_in(study, STUDY_COUNTS[0]))
    instances = {
        each: children((uid, each), count_in(match, SERIES_COUNT))
        for each, match in series.items()
        if wanted(match)
    }
    return Contents(series, instances, problems)


def usable(
    matches: dict[str, Match], place: str, level: int, problems: list[ReadError]
) -> dict[str, Match]:
    """Return the matches whose UIDs can stand in an address, and note a problem for the rest."""
    kept = {uid: match for uid, match in matches.items() if re.fullmatch(UID, uid)}
    if len(kept) < len(matches):
        problems.append(ReadError(place, f"one of its {LEVELS[level]} has no usable UID"))
    return kept
