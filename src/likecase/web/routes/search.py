"""Routes that search, suggest a label, and preview or outline a query."""

from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from likecase.errors import ArchiveError
from likecase.records import Value
from likecase.render.anonymous import ExportField
from likecase.render.hits import Hits
from likecase.render.plain import region_json
from likecase.search.filter_text import parse_filters
from likecase.search.options import METHODS, OPTIONS, OptionKind, searched_by
from likecase.web.bodies import Filters, Id, Name, QueryRequest, SearchRequest
from likecase.web.downloads import DOWNLOAD, Download, DownloadChoices
from likecase.web.replies import HitReply, Json, RegionReply, Reply, hit_reply
from likecase.web.roles import READER
from likecase.web.state import AppState, State

router = APIRouter(tags=["searching"], dependencies=READER)


class FederatedSearchRequest(SearchRequest):
    alone: bool = False
    """Search this server's own archive, and none of its members."""


class MemberReply(Reply):
    name: str
    own: bool
    """Whether it is this server's own archive."""
    address: str | None
    """Its page, if it is a server."""
    unanswered: str | None
    """Why the hits leave it out, if it was asked."""


class SearchReply(Reply):
    method: str
    by: str
    """The method in plain words."""
    hits: list[HitReply]
    revision: int
    """The archive's, when the search began."""
    among: int | None
    """How many images pass the filters and have what the method needs. Null in a federation."""
    members: list[MemberReply] = Field([])
    """Present if the server has a federation."""


class SuggestRequest(QueryRequest):
    field: Name
    where: Filters = Field([])
    series: bool = False
    """Ask with the image's whole series."""


class SuggestionReply(Reply):
    field: str
    value: Value | None
    """Null when it abstains."""
    confidence: float
    reason: str
    votes: list[tuple[Value, float]]
    evidence: list[HitReply]


class OutlineRequest(QueryRequest):
    x: Id
    y: Id


class MethodReply(Reply):
    name: str
    title: str
    summary: str
    needs_region: bool
    uses_region: bool
    takes_feedback: bool
    takes_metric: bool


class OptionReply(Reply):
    name: str
    title: str
    help: str
    kind: OptionKind
    default: bool | float | str | None
    choices: list[str]
    minimum: int | None
    methods: list[str]
    """Those that it belongs to, or none if it is for all."""


class RegistryReply(Reply):
    methods: list[MethodReply]
    options: list[OptionReply]


@router.get("/methods", response_model=RegistryReply)
def methods() -> Any:
    """The search methods and options, for building a form."""
    return {"methods": [*map(vars, METHODS.values())], "options": [*map(vars, OPTIONS.values())]}


@router.post("/search", response_model=SearchReply)
async def search(state: State, body: FederatedSearchRequest) -> Any:
    """The stored images, or series, most like a query, the nearest first."""

    def answer() -> Response:
        more: dict[str, Any] = {"revision": state.archive.catalog.revision, "among": None}
        hits = _hits(state, body)
        if body.alone or state.federation is None:
            more["among"] = _covered(state, body, hits.method)
        if (federation := state.federation) is not None:
            more["members"] = [
                {
                    "name": name,
                    "own": name == federation.home,
                    "address": federation.address(name),
                    "unanswered": getattr(hits, "unanswered", {}).get(name),
                }
                for name in federation.members
            ]
        # Ready-made, since checking it against its model would take another trip to a thread.
        more |= {"method": hits.method, "by": searched_by(hits.method)}
        return Json({"hits": [hit_reply(hit) for hit in hits], **more})

    return await state.searches.run(answer)


@router.post("/search/export", **DOWNLOAD)
def export_hits(state: State, body: FederatedSearchRequest, choices: DownloadChoices) -> Response:
    """The same hits as a file, which by default has only the fields that are known to be safe."""
    return _download(state, body).response(choices)


@router.post("/search/export/fields")
def review_hits_export(state: State, body: FederatedSearchRequest) -> list[ExportField]:
    """Which fields that file would have, and which it would leave out and why."""
    return _download(state, body).fields()


@router.post("/suggest", response_model=SuggestionReply)
def suggest(state: State, body: SuggestRequest) -> Any:
    """The value of a field that the nearest other patients vote for, with those cases."""
    asked = body.as_query(state)
    run = state.archive.suggest_series if body.series else state.archive.suggest
    suggestion = run(asked, body.field, where=parse_filters(body.where))
    evidence = [hit_reply(hit) for hit in suggestion.evidence]
    return vars(suggestion) | {"votes": list(suggestion.votes.items()), "evidence": evidence}


@router.post("/preview", response_model=HitReply)
def preview(state: State, body: QueryRequest) -> Any:
    """A query in the form of a hit, with what its mask or box marks as `region`."""
    return hit_reply(state.archive.preview(body.as_query(state)))


@router.post("/outline", response_model=RegionReply)
def outline(state: State, body: OutlineRequest) -> Any:
    """The outline of the structure at a pixel. It is not stored."""
    return region_json(state.archive.outline_at(body.as_query(state), body.x, body.y))


def _hits(state: AppState, body: FederatedSearchRequest) -> Hits:
    """Run a search. Only other archives' hits name theirs, so a bare id is this archive's."""
    searched = state.archive if body.alone or state.federation is None else state.federation
    run = searched.search_series if body.series else searched.search
    hits = run(body.with_feedback(state), **body.options())
    if state.federation is not None:
        home = state.federation.home
        hits[:] = [replace(hit, archive=None) if hit.archive == home else hit for hit in hits]
    return hits


def _covered(state: AppState, body: SearchRequest, method: str) -> int:
    """Count the images that a search could have found, had it left out no patient."""
    count = partial(state.archive.browser.count, where=body.options()["where"])
    if method == "text":
        return count(having="report")
    if method != "shape":
        return count()
    # A whole image is compared with the segmented ones. If there are none, its own masks ask.
    is_whole = not (body.region or body.box or body.outlines or body.mask)
    return (is_whole and count(having="automatic regions")) or count(having="regions")


def _download(state: AppState, body: FederatedSearchRequest) -> Download:
    hits = _hits(state, body)
    if unanswered := getattr(hits, "unanswered", None):
        raise ArchiveError(
            f"the file would leave out {', '.join(unanswered)}, which gave no answer"
        )
    return Download(
        hits,
        f"Search by {searched_by(hits.method)}",
        query=state.archive.preview(body.with_feedback(state)),
    )
