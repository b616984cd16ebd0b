"""Routes that find copies, and leakage between the parts of a data set."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter

from likecase.records import Hit
from likecase.search.filter_text import parse_filters
from likecase.web.bodies import Name, UrlFilters
from likecase.web.limits import MAX_PAGE
from likecase.web.replies import HitReply, Reply, case_json
from likecase.web.state import State

router = APIRouter(tags=["auditing"])


class DuplicatesReply(Reply):
    total: int
    groups: list[list[HitReply]]
    """The first 500."""


class CrossingReply(Reply):
    """A patient or a series that has images on several sides of a split."""

    name: str
    """A patient's id, or the path of a series' first image."""
    issuer: str | None
    sides: dict[str, int]


class LeakageReply(Reply):
    found: bool
    field: str
    label: str | None
    sides: dict[str, int]
    """How many images have each value of the field."""
    patients: list[CrossingReply]
    series: list[CrossingReply]
    """Of unknown patients."""
    images: DuplicatesReply
    """Copies that lie on several sides."""
    conflicts: DuplicatesReply
    """Copies whose labels disagree."""
    unassigned: int
    anonymous: int


@router.get("/duplicates", response_model=DuplicatesReply)
def duplicates(state: State, where: UrlFilters, near: bool = True, series: bool = False) -> Any:
    """Groups of copies: of images, or of whole series. Without `near`, exact ones only."""
    return _copies(state.archive.duplicates(where=parse_filters(where), near=near, series=series))


@router.get("/leakage", response_model=LeakageReply)
def leakage(state: State, across: Name, where: UrlFilters, label: Name | None = None) -> Any:
    """The patients and images that the values of a field, such as `split`, share."""
    leaks = state.archive.leakage(across, where=parse_filters(where), label=label)
    copies = {"images": _copies(leaks.images), "conflicts": _copies(leaks.conflicts)}
    return vars(leaks) | copies | {"found": leaks.found}


def _copies(groups: Sequence[Sequence[Hit]]) -> dict[str, Any]:
    shown = [[case_json(case) for case in group] for group in groups[:MAX_PAGE]]
    return {"total": len(groups), "groups": shown}
