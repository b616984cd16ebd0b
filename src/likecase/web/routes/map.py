"""Routes for the map of an archive."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from likecase.search.filter_text import parse_filters
from likecase.web.bodies import Body, Id, Name, UrlFilters
from likecase.web.jobs import ProgressReply
from likecase.web.replies import Json, Reply
from likecase.web.roles import READER
from likecase.web.state import State

router = APIRouter(prefix="/map", tags=["auditing"], dependencies=READER)
STEPS = 100_000


class PointsReply(Reply):
    """`ids`, `x`, `y` and `classes` are in step."""

    ids: list[int]
    x: list[int]
    y: list[int]
    """From 0 to 100,000."""
    classes: list[int]
    """Into `legend`; -1 for a point that has no value."""
    legend: list[str]
    ordered: bool
    """Whether the legend is ranges of a number, ascending."""


class MapReply(Reply):
    progress: ProgressReply | None
    """Ask again while this is given."""
    points: PointsReply | None


class SelectionRequest(Body):
    images: Annotated[list[Id], Field(max_length=250_000)]


@router.get("", response_model=MapReply)
def get_map(
    state: State, where: UrlFilters, series: bool = False, field: Name | None = None
) -> Any:
    """A place for each image or series, near those like it, and its value of a field."""
    from likecase.audit.legend import legend_of

    archive, filters = state.archive, parse_filters(where)
    found = state.jobs.poll(
        ("map", series, *where), lambda _: archive.map(where=filters, series=series)
    )
    if isinstance(found, ProgressReply):
        return {"progress": found, "points": None}
    x, y = (STEPS * found.points.T).round().astype(int).tolist()
    points = {
        "ids": found.ids.tolist(),
        "x": x,
        "y": y,
        **legend_of(archive.catalog, found.ids, field)._asdict(),
    }
    return Json({"progress": None, "points": points})


@router.post("/series")
def whole_series(state: State, body: SelectionRequest) -> list[int]:
    """The ids of all images in the series of these."""
    images = state.archive.catalog.images
    with state.archive.catalog.read():
        return list(images.of_series(images.series_of(body.images).tolist()).tolist())
