"""A person's corrections: regions and labels."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException
from pydantic import Field

from likecase.errors import QueryError
from likecase.io.cells import typed_field
from likecase.records import Report
from likecase.regions.edit import find
from likecase.render.plain import region_json
from likecase.search.filter_text import parse_filters
from likecase.web.activity import note_images
from likecase.web.bodies import Body, Filters, Id, Name, ShapeRequest, Text
from likecase.web.jobs import ProgressReply
from likecase.web.replies import RegionReply, Reply
from likecase.web.roles import EDITOR, READER
from likecase.web.state import State, found

router = APIRouter(tags=["regions and labels"], dependencies=READER)


class RegionLabelRequest(Body):
    label: Name | None = None


class RegionRequest(ShapeRequest, RegionLabelRequest):
    pass


class ImagesRequest(Body):
    """Images by id, by filter or by both."""

    images: list[Id] | None = None
    where: Filters = Field([])

    def filter(self) -> dict[str, object]:
        if self.images is None and not self.where:
            raise QueryError("say which images: give images or where")
        return parse_filters(self.where)


class LabelRequest(ImagesRequest):
    values: Annotated[dict[Name, Text | int | float | None], Field(max_length=100)]
    """Text is read as a table's cell is, so "45" is a number. Null takes a label back."""


class CountReply(Reply):
    count: int


class SegmentingReply(CountReply):
    progress: ProgressReply | None
    """Ask again while this is given."""
    failed: int
    """How many files could not be read."""


@router.get("/regions/{region}", response_model=RegionReply)
def get_region(state: State, region: Id) -> Any:
    """A region; or, if it was redrawn or restored, the one in its place, under its new id."""
    stored = found(state.region, region)
    note_images([stored.image])
    return region_json(stored)


@router.post(
    "/images/{image}/regions", status_code=201, response_model=RegionReply, dependencies=EDITOR
)
def add_region(state: State, image: Id, body: RegionRequest) -> Any:
    """Store an outline. It is searchable at once."""
    shape = body.drawn_on(found(state.archive.get, image))
    return region_json(state.archive.add_region(image, label=body.label, **shape))


@router.put("/regions/{region}/shape", response_model=RegionReply, dependencies=EDITOR)
def redraw_region(state: State, region: Id, body: ShapeRequest) -> Any:
    """Give a region another outline. It keeps its label, and gets a new id."""
    archive, old = state.archive, found(state.region, region)
    return region_json(archive.redraw_region(old.id, **body.drawn_on(archive.get(old.image))))


@router.put("/regions/{region}/label", response_model=RegionReply, dependencies=EDITOR)
def label_region(state: State, region: Id, body: RegionLabelRequest) -> Any:
    return region_json(state.archive.label_region(found(state.region, region).id, body.label))


@router.delete("/regions/{region}", status_code=204, dependencies=EDITOR)
def delete_region(state: State, region: Id) -> None:
    state.archive.delete_region(found(state.region, region).id)


@router.post("/regions/{region}/restore", response_model=RegionReply, dependencies=EDITOR)
def restore_region(state: State, region: Id) -> Any:
    """Bring back, under a new id, a region that was deleted or redrawn."""
    return region_json(found(state.archive.restore_region, region))


@router.post("/images/{image}/segment", dependencies=EDITOR)
def find_regions(state: State, image: Id) -> CountReply:
    """Find one image's automatic regions, as an edit that can be undone, and count them."""
    archive = state.archive
    return _regions_found(find(archive.catalog, archive.workers, found(archive.get, image).id))


@router.post("/segment/all", dependencies=EDITOR)
def segment_archive(state: State) -> SegmentingReply:
    """Find the automatic regions of every image that has none. Ask again while it is at work."""
    done = state.jobs.poll(
        "segment", lambda note: state.archive.segment(on_progress=partial(note, "Finding regions"))
    )
    if isinstance(done, ProgressReply):
        return SegmentingReply(progress=done, count=0, failed=0)
    return SegmentingReply(progress=None, count=done.regions, failed=len(done.failed))


@router.post("/segment", dependencies=EDITOR)
def segment(state: State, body: ImagesRequest) -> CountReply:
    """Find automatic regions, and count them. Images that a person corrected are spared."""
    return _regions_found(state.archive.segment(body.images, where=body.filter()))


@router.post("/labels", dependencies=EDITOR)
def label(state: State, body: LabelRequest) -> CountReply:
    """Set fields on images, and count those."""
    values = {n: typed_field(n, v) if isinstance(v, str) else v for n, v in body.values.items()}
    return CountReply(count=state.archive.label(body.images, values, where=body.filter()))


def _regions_found(report: Report) -> CountReply:
    if report.failed and not report.regions:
        raise HTTPException(409, ": ".join(map(str, report.failed[0])))
    return CountReply(count=report.regions)
