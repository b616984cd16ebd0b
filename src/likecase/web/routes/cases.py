"""Routes for whole cases, the findings of some hits, and teaching sets."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field

from likecase.errors import QueryError
from likecase.records import Fields
from likecase.render.anonymous import ExportField
from likecase.render.plain import region_json
from likecase.search.findings import Finding
from likecase.store.cases import CaseNote
from likecase.web import limits
from likecase.web.activity import note_images
from likecase.web.bodies import Body, Coordinate, Id, Name
from likecase.web.downloads import ZIP, zipped
from likecase.web.replies import Box, HitReply, RegionReply, Reply, hit_reply
from likecase.web.roles import EDITOR, READER
from likecase.web.state import State, found

router = APIRouter(tags=["cases"], dependencies=READER)
Names = Annotated[list[Name], Field(max_length=limits.MAX_PAGE)]


class SeriesReply(Reply):
    cover: HitReply
    images: list[int]


class CaseReply(Reply):
    series: list[SeriesReply]
    report: str | None
    lesions: list[RegionReply]
    """The largest outline of each."""
    notes: list[CaseNote]
    timeline: list[HitReply]
    """An image of each of the patient's cases by date, this one too."""


class FindingsRequest(Body):
    images: Annotated[list[Id], Field(max_length=limits.MAX_K)]


class PublishRequest(Body):
    include: Names = Field([])
    """Fields to send although they are not known to be safe."""
    exclude: Names = Field([])
    """Safe fields to leave out."""


class ClearanceRequest(Body):
    blank: list[tuple[Coordinate, Coordinate, Coordinate, Coordinate]] = Field([], max_length=100)
    """Boxes of x0, y0, x1, y1."""
    passed: bool = False


class TeachingSeriesReply(Reply):
    images: list[int]
    start: int
    held: str | None
    """Why it is held back."""
    suspect: int
    text: list[Box]
    """Around what looks like text in the image `suspect`."""
    blanked: list[Box]
    passed: bool
    readable: bool


class TeachingCaseReply(Reply):
    fields: Fields
    series: list[TeachingSeriesReply]
    marks: dict[int, str]


class TeachingSetReply(Reply):
    title: str
    cases: list[TeachingCaseReply]
    sent: list[ExportField]
    kept: list[ExportField]


@router.get("/images/{image}/case", response_model=CaseReply)
def get_case(state: State, image: Id) -> Any:
    """An image's study: its series, report, lesions and notes, and the patient's timeline."""
    case = found(state.archive.case, image)
    return vars(case) | {
        "series": [{"cover": hit_reply(each.cover), "images": each.images} for each in case.series],
        "lesions": list(map(region_json, case.lesions)),
        "timeline": list(map(hit_reply, case.timeline)),
    }


@router.post("/findings")
def findings(state: State, body: FindingsRequest) -> list[Finding]:
    """What these images' reports affirm far more often than the archive's others do."""
    stored = state.archive.catalog.images.existing(body.images)
    note_images(body.images)
    return state.archive.findings([image.as_hit() for image in stored])


@router.put("/images/{image}/clearance", status_code=204, dependencies=EDITOR)
def clear_burned_in(state: State, image: Id, body: ClearanceRequest) -> None:
    """Say what a teaching set must blank in an image's series, and whether the rest is passed."""
    found(state.archive.get, image)
    state.archive.clear_burned_in(image, blank=body.blank, passed=body.passed)


@router.post("/collections/{collection}/publish/review", response_model=TeachingSetReply)
def review_teaching_set(state: State, collection: Id, body: PublishRequest) -> Any:
    """All that a teaching set would hold, and the series that are held back."""
    found(state.archive.collections.get, collection)
    teaching = state.archive.publish(collection, None, **body.model_dump())
    note_images(each.start for case in teaching.cases for each in case.series)
    return asdict(teaching)


@router.post("/collections/{collection}/publish", dependencies=EDITOR, **ZIP)
def publish(state: State, collection: Id, body: PublishRequest) -> Response:
    """A zip of the teaching set, without the series that are held back."""
    found(state.archive.collections.get, collection)

    def fill(folder: Path) -> None:
        teaching = state.archive.publish(collection, folder, **body.model_dump())
        if not any(case.going for case in teaching.cases):
            raise QueryError("every series is held back; blank or pass one first")

    return zipped(state.archive, "teaching-set", fill)
