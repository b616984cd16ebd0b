"""Copies, and leakage between the parts of a data set."""

from typing import Any

from fastapi import APIRouter

from likecase.search.filter_text import parse_filters
from likecase.web.bodies import Name, UrlFilters
from likecase.web.limits import MAX_PAGE
from likecase.web.replies import Case, Reply, case_json
from likecase.web.station import Here

router = APIRouter(tags=["auditing"])


class Copies(Reply):
    total: int
    groups: list[list[Case]]
    """The first 500."""


@router.get("/duplicates", response_model=Copies)
def duplicates(station: Here, where: UrlFilters, near: bool = True, series: bool = False) -> Any:
    """Groups of copies: of images, or of whole series. Without `near`, exact ones only."""
    groups = station.archive.duplicates(where=parse_filters(where), near=near, series=series)
    shown = [[case_json(case) for case in group] for group in groups[:MAX_PAGE]]
    return {"total": len(groups), "groups": shown}


@router.get("/leakage")
def leakage(station: Here, across: Name, where: UrlFilters, label: Name | None = None) -> Any:
    """The patients and images that the values of a field, such as `split`, share."""
    return station.archive.leakage(across, where=parse_filters(where), label=label).as_json()
