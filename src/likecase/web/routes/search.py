"""Search, and what goes with it."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from likecase.records import Value
from likecase.render.hits import Hits
from likecase.render.plain import region_json
from likecase.search.filter_text import parse_filters
from likecase.web.bodies import Filters, Id, Name, Search, Subject
from likecase.web.downloads import DOWNLOAD, Format, download
from likecase.web.replies import Case, Json, Outlined, Reply, case_json
from likecase.web.station import Here, Station

router = APIRouter(tags=["searching"])


class Found(Reply):
    method: str
    hits: list[Case]


class Undecided(Subject):
    field: Name
    where: Filters = Field([])


class Suggested(Reply):
    field: str
    value: Value | None
    """Null when it abstains."""
    confidence: float
    reason: str
    votes: list[tuple[Value, float]]
    evidence: list[Case]


class Clicked(Subject):
    x: Id
    y: Id


@router.post("/search", response_model=Found)
async def search(station: Here, body: Search) -> Any:
    """The stored images, or series, most like a query, the nearest first."""

    def answer() -> Response:
        hits = _hits(station, body)
        # Ready-made, since checking it against its model would take another trip to a thread.
        return Json({"method": hits.method, "hits": [case_json(hit) for hit in hits]})

    return await station.searches.run(answer)


@router.post("/search/export", **DOWNLOAD)
def export_hits(
    station: Here, body: Search, format: Format = "csv", identify: bool = False
) -> Response:
    """The same hits as a file, which has paths, patient ids and dates only with `identify`."""
    hits, query = _hits(station, body), station.archive.preview(body.asked(station))
    return download(hits, format, title=f"{hits.method} search", query=query, identify=identify)


@router.post("/suggest", response_model=Suggested)
def suggest(station: Here, body: Undecided) -> Any:
    """The value of a field that the nearest other patients vote for, with those cases."""
    asked = body.as_query(station)
    suggestion = station.archive.suggest(asked, body.field, where=parse_filters(body.where))
    evidence = [case_json(hit) for hit in suggestion.evidence]
    return vars(suggestion) | {"votes": list(suggestion.votes.items()), "evidence": evidence}


@router.post("/preview", response_model=Case)
def preview(station: Here, body: Subject) -> Any:
    """A query in the form of a hit, with what its mask or box marks as `region`."""
    return case_json(station.archive.preview(body.as_query(station)))


@router.post("/outline", response_model=Outlined)
def outline(station: Here, body: Clicked) -> Any:
    """The outline of the structure at a pixel. It is not stored."""
    return region_json(station.archive.outline_at(body.as_query(station), body.x, body.y))


def _hits(station: Station, body: Search) -> Hits:
    run = station.archive.search_series if body.series else station.archive.search
    return run(body.asked(station), **body.options())
