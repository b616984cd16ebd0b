"""A person's corrections: regions and labels."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException
from pydantic import Field

from likecase.errors import QueryError
from likecase.records import Region
from likecase.render.plain import region_json
from likecase.search.filter_text import parse_filters
from likecase.web.bodies import Body, Filters, Id, Name, Shape, Text
from likecase.web.replies import Outlined, Reply
from likecase.web.state import WRITES, AppState, State, found

router = APIRouter(tags=["regions and labels"])
RESTORABLE = 100


class Labelled(Body):
    label: Name | None = None


class Drawn(Shape, Labelled):
    pass


class Chosen(Body):
    """Images by id, by filter or by both."""

    images: list[Id] | None = None
    where: Filters = Field([])

    def filter(self) -> dict[str, object]:
        if self.images is None and not self.where:
            raise QueryError("say which images: give images or where")
        return parse_filters(self.where)


class Labels(Chosen):
    values: Annotated[dict[Name, Text | int | float | None], Field(max_length=100)]
    """Null takes a label back."""


class Counted(Reply):
    count: int


@router.get("/regions/{region}", response_model=Outlined)
def get_region(state: State, region: Id) -> Any:
    return region_json(found(state.archive.region, region))


@router.post(
    "/images/{image}/regions", status_code=201, response_model=Outlined, dependencies=WRITES
)
def add_region(state: State, image: Id, body: Drawn) -> Any:
    """Store an outline. It is searchable at once."""
    shape = body.drawn_on(found(state.archive.get, image))
    return region_json(state.archive.add_region(image, label=body.label, **shape))


@router.put("/regions/{region}/shape", response_model=Outlined, dependencies=WRITES)
def redraw_region(state: State, region: Id, body: Shape) -> Any:
    """Give a region another outline. It keeps its label, and gets a new id."""
    archive = state.archive
    restore = found(archive.remember_region, region)
    new = archive.redraw_region(region, **body.drawn_on(archive.get(archive.region(region).image)))
    _keep(state, region, restore)
    return region_json(new)


@router.put("/regions/{region}/label", response_model=Outlined, dependencies=WRITES)
def label_region(state: State, region: Id, body: Labelled) -> Any:
    found(state.archive.region, region)
    return region_json(state.archive.label_region(region, body.label))


@router.delete("/regions/{region}", status_code=204, dependencies=WRITES)
def delete_region(state: State, region: Id) -> None:
    restore = found(state.archive.remember_region, region)
    state.archive.delete_region(region)
    _keep(state, region, restore)


@router.post("/regions/{region}/restore", response_model=Outlined, dependencies=WRITES)
def restore_region(state: State, region: Id) -> Any:
    """Bring back, under a new id, one of the last hundred that were deleted or redrawn."""
    if (restore := state.restorable.pop(region, None)) is None:
        raise HTTPException(404, f"region {region} is not among those that can be restored")
    return region_json(restore())


@router.post("/segment", dependencies=WRITES)
def segment(state: State, body: Chosen) -> Counted:
    """Find automatic regions, and count them. Images that a person corrected are spared."""
    report = state.archive.segment(body.images, where=body.filter())
    if report.failed and not report.regions:
        raise HTTPException(409, ": ".join(map(str, report.failed[0])))
    return Counted(count=report.regions)


@router.post("/labels", dependencies=WRITES)
def label(state: State, body: Labels) -> Counted:
    """Set fields on images, and count those."""
    return Counted(count=state.archive.label(body.images, body.values, where=body.filter()))


def _keep(state: AppState, region: int, restore: Callable[[], Region]) -> None:
    state.restorable[region] = restore
    for oldest in list(state.restorable)[:-RESTORABLE]:
        state.restorable.pop(oldest, None)
