"""One image, stored or uploaded: its fields, its thumbnail and its pixels."""

from operator import itemgetter
from typing import Any, cast

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from likecase.records import Image
from likecase.render.plain import region_json
from likecase.search.series_choice import as_pick, picked, series_in
from likecase.web.bodies import Id, Name
from likecase.web.pixels import pixels_response
from likecase.web.replies import HitReply, RegionReply, Reply, hit_reply, sends
from likecase.web.roles import READER
from likecase.web.state import State, found

router = APIRouter(tags=["images"], dependencies=READER)
BINARY: dict[str, Any] = {
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}}
}
JPEG, PIXELS = sends("image/jpeg"), sends(*BINARY)
FILE = {"requestBody": {"required": True, "content": BINARY}}


class StoredRegionReply(RegionReply):
    first_id: int
    """The id that it had when it was made. Redrawing and undoing leave this as it is."""


class ImageReply(HitReply):
    regions: list[StoredRegionReply] = Field([])
    """The oldest first."""


class UploadedSeriesReply(Reply):
    number: int
    description: str
    frames: int


class UploadReply(Reply):
    upload: str
    frames: int
    series: list[UploadedSeriesReply]
    """Its series of scans. With several, pick one before a series search."""


class MaskReply(Reply):
    mask: str


@router.get("/images/{image}", response_model=ImageReply)
def get_image(state: State, image: Id) -> Any:
    """An image's fields, geometry and regions."""
    archive = state.archive
    with archive.catalog.read():
        case, records = hit_reply(found(archive.get, image)), archive.catalog.regions.records(image)
        regions = [
            region_json(r) | {"first_id": records[r.id].first_id} for r in archive.regions(image)
        ]
    return case | {"regions": sorted(regions, key=itemgetter("first_id"))}


@router.get("/images/{image}/notes")
def get_notes(state: State, image: Id) -> dict[int, str]:
    """An image's note in each collection that holds it, by the collection's id."""
    return state.archive.collections.notes_on(found(state.archive.get, image).id)


@router.get("/images/{image}/series")
def get_series(state: State, image: Id) -> list[int]:
    """The ids of an image's series, in anatomical order."""
    return [each.id for each in found(state.archive.series, image)]


@router.get("/images/{image}/thumbnail", **JPEG)
def get_thumbnail(state: State, image: Id) -> Response:
    """Upright, with square pixels. It is there even when the original is not."""
    if (jpeg := found(state.archive.get, image).thumbnail) is None:
        raise HTTPException(404, f"image {image} was added as a vector, and has no picture")
    return Response(jpeg, media_type="image/jpeg")


@router.get("/images/{image}/pixels", **PIXELS)
def get_pixels(state: State, image: Id) -> Response:
    """Modality values from the original, as the JSON of the Pixel-Layout header describes them.

    409 if the original is gone or has changed, or its PACS does not answer.
    """
    return pixels_response(state.slices.read(found(state.archive.get, image)))


@router.post("/uploads", status_code=201, openapi_extra=FILE)
async def upload(state: State, request: Request) -> UploadReply:
    """Send an image, a volume or a zipped series to search with. It never enters the archive."""
    received = await state.uploads.receive("images", request.stream())
    return await run_in_threadpool(get_upload, state, received)


@router.post("/masks", status_code=201, openapi_extra=FILE)
async def upload_mask(state: State, request: Request) -> MaskReply:
    """Send a mask, a label map, a SEG or an RTSTRUCT, for a search to lay over its query."""
    return MaskReply(mask=await state.uploads.receive("mask", request.stream()))


@router.get("/uploads/{upload}")
def get_upload(state: State, upload: Name) -> UploadReply:
    images = state.uploads.images(upload)
    series = [
        UploadedSeriesReply(number=number, description=description, frames=len(indices))
        for number, description, indices, is_scan in series_in(images)
        if is_scan
    ]
    return UploadReply(upload=upload, frames=len(images), series=series)


@router.post("/uploads/{upload}/series/{pick}", status_code=201)
def pick_series(state: State, upload: Name, pick: Name) -> UploadReply:
    """Make an upload of one series: by its number or words, or "all" for loose pictures."""
    chosen = picked(state.archive.context, state.uploads.images(upload), as_pick(pick))
    return get_upload(state, state.uploads.hold_images(cast("list[Image]", chosen)))


@router.delete("/uploads/{upload}", status_code=204)
def forget_upload(state: State, upload: Name) -> None:
    """Drop an upload or a mask now, rather than when it has lain unused for half an hour."""
    state.uploads.forget(upload)


@router.get("/uploads/{upload}/{frame}", response_model=ImageReply)
def get_frame(state: State, upload: Name, frame: Id) -> Any:
    """A frame's fields and geometry. Its id is 0."""
    return hit_reply(state.archive.preview(state.uploads.image(upload, frame)))


@router.get("/uploads/{upload}/{frame}/pixels", **PIXELS)
def get_frame_pixels(state: State, upload: Name, frame: Id) -> Response:
    return pixels_response(state.uploads.image(upload, frame))
