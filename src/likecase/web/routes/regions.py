"""A person's corrections: regions and labels."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException
from pydantic import Field

from likecase.errors import QueryError
from likecase.io.cells import typed_field
from likecase.render.plain import region_json
from likecase.search.filter_text import parse_filters
from likecase.web.activity import note_images
from likecase.web.bodies import Body, Filters, Id, Name, ShapeRequest, Text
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


@router.get("/regions/{region}", response_model=RegionReply)
def get_region(state: State, region: Id) -> Any:
    stored = found(state.archive.region, region)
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
    archive = state.archive
    image = archive.get(found(archive.region, region).image)
    return region_json(archive.redraw_region(region, **body.drawn_on(image)))


@router.put("/regions/{region}/label", response_model=RegionReply, dependencies=EDITOR)
def label_region(state: State, region: Id, body: RegionLabelRequest) -> Any:
    found(state.archive.region, region)
    return region_json(state.archive.label_region(region, body.label))


@router.delete("/regions/{region}", status_code=204, dependencies=EDITOR)
def delete_region(state: State, region: Id) -> None:
    found(state.archive.delete_region, region)


@router.post("/regions/{region}/restore", response_model=RegionReply, dependencies=EDITOR)
def restore_region(state: State, region: Id) -> Any:
    """Bring back, under a new id, a region that was deleted or redrawn."""
    return region_json(found(state.archive.restore_region, region))


@router.post("/segment", dependencies=EDITOR)
def segment(state: State, body: ImagesRequest) -> CountReply:
    """Find automatic regions, and count them. Images that a person corrected are spared."""
    report = state.archive.segment(body.images, where=body.filter())
    if report.failed and not report.regions:
        raise HTTPException(409, ": ".join(map(str, report.failed[0])))
    return CountReply(count=report.regions)


@router.post("/labels", dependencies=EDITOR)
def label(state: State, body: LabelRequest) -> CountReply:
    """Set fields on images, and count those."""
    values = {n: typed_field(n, v) if isinstance(v, str) else v for n, v in body.values.items()}
    return CountReply(count=state.archive.label(body.images, values, where=body.filter()))
