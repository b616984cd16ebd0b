"""Changes to the archive as a whole: syncing, learning, exporting, checking and erasing."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from likecase.render.plain import write_csv
from likecase.search.filter_text import parse_filters
from likecase.search.learning.fit import Learned
from likecase.store.users import User
from likecase.upkeep.check import Checkup
from likecase.web.bodies import Body, Filters, Name, UrlFilters
from likecase.web.downloads import CSV, ZIP, csv_response, zipped
from likecase.web.indexing import IndexingState
from likecase.web.opening import CaseLink
from likecase.web.replies import HitReply, Reply, hit_reply
from likecase.web.roles import ADMIN, EDITOR, READER, SignedIn
from likecase.web.routes.regions import CountReply, ImagesRequest
from likecase.web.state import AppState, State

router = APIRouter(tags=["upkeep"], dependencies=READER)


class IndexingRequest(Body):
    """What a PACS is asked for."""

    modality: Name | None = None
    since: date | None = None
    until: date | None = None


class StatusReply(Reply):
    revision: int
    """It grows whenever the archive changes."""
    indexing: IndexingState


class LearnRequest(Body):
    field: Name
    where: Filters = Field([])


class OpenReply(Reply):
    cases: list[HitReply]
    """An image of each. Hospitals reuse accession numbers, so there may be several."""
    fetching: bool
    """Whether the server is still at work. Ask again, then."""
    images: int
    """How many it has fetched so far."""
    problem: str | None
    """Why the case is not there, or not whole, if a PACS failed."""


class ReadmitRequest(Body):
    patient: Name
    issuer: Name | None = None


class MetricReply(Reply):
    field: str
    stale: bool
    """Whether its labels have changed since it was fitted."""
    summary: str
    report: dict[str, Any]


@router.get("/indexing")
async def indexing(state: State, user: SignedIn) -> IndexingState:
    """How syncing and receiving stand. Only an admin is told which files were left out."""
    return _indexing(state, user)


@router.get("/indexing/left-out", dependencies=ADMIN, **CSV)
def files_left_out(state: State) -> Response:
    """Every file that the last round of each source left out, with the reason."""
    rows = ({"path": str(path), "reason": reason} for path, reason in state.indexer.left_out())
    return csv_response("left-out", partial(write_csv, rows, columns=["path", "reason"]))


@router.get("/status")
def status(state: State, user: SignedIn) -> StatusReply:
    """What a client polls, to learn that the archive has changed."""
    # In this order, a round that is told as ended has all its changes in the revision.
    shown = _indexing(state, user)
    return StatusReply(indexing=shown, revision=state.archive.catalog.revision)


@router.post("/indexing", status_code=202, dependencies=ADMIN)
def index_again(state: State, body: IndexingRequest) -> IndexingState:
    """Sync now with the folders and the PACS that the server was started with."""
    first, last = (day.isoformat() if day else None for day in (body.since, body.until))
    state.indexer.look_now(body.modality, (first, last) if first or last else None)
    return state.indexer.state


@router.get("/open", response_model=OpenReply)
def open_case(state: State, accession: Name | None = None, study_uid: Name | None = None) -> Any:
    """Find a case, and fetch it from the server's own sources if the archive lacks it.

    Given both, the UID decides.
    """
    opened = state.indexer.opener.open(CaseLink(accession, study_uid))
    return opened._asdict() | {"cases": list(map(hit_reply, opened.cases))}


@router.get("/erasures", dependencies=ADMIN)
def erasures(state: State) -> CountReply:
    """Count the patients who are kept out. Their ids are not stored, so they cannot be listed."""
    return CountReply(count=len(state.archive.catalog.exclusions))


@router.post("/readmit", status_code=204, dependencies=ADMIN)
def readmit(state: State, body: ReadmitRequest) -> None:
    """Let an erased patient be added again, by any of their ids."""
    if not state.archive.readmit(body.patient, issuer=body.issuer):
        raise HTTPException(404, "no erased patient has that id")


@router.get("/metrics")
def metrics(state: State) -> list[MetricReply]:
    """The metrics that a search can name as `learned`."""
    return [_metric(state.archive.learned(field)) for field in state.archive.info().learned]


@router.post("/metrics", dependencies=EDITOR)
def learn(state: State, body: LearnRequest) -> MetricReply:
    """Fit and save a metric from a field's labels."""
    return _metric(state.archive.learn(body.field, where=parse_filters(body.where)))


@router.delete("/metrics", status_code=204, dependencies=EDITOR)
def forget_metric(state: State, field: Name) -> None:
    """Delete a learned metric. The labels stay."""
    state.archive.forget_learned(field)


@router.post("/remove", dependencies=ADMIN)
def remove(state: State, body: ImagesRequest) -> CountReply:
    """Erase images from the archive, and count them. A patient who is named by id stays out."""
    count = state.archive.remove(body.images, where=body.filter())
    state.slices.forget()
    return CountReply(count=count)


@router.post("/check", dependencies=ADMIN)
def check(state: State) -> Checkup:
    """Verify the archive, and repair what is derived."""
    return state.archive.check()


@router.get("/export", dependencies=ADMIN, **ZIP)
def export(state: State, where: UrlFilters, parquet: bool = False) -> Response:
    """A zip of fields, vectors and masks that `add` reads back. It has paths and patient ids.

    A read-only server refuses it, since that is for showing cases and not for handing them out.
    """
    fill = partial(state.archive.export, where=parse_filters(where), parquet=parquet)
    return zipped(state.archive, "likecase-export", fill)


def _indexing(state: AppState, user: User) -> IndexingState:
    return state.indexer.state if user.may("admin") else replace(state.indexer.state, problems=[])


def _metric(learned: Learned) -> MetricReply:
    summary, report = str(learned), learned.as_json()
    return MetricReply(field=learned.field, stale=learned.stale, summary=summary, report=report)
