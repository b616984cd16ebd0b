"""Named sets of cases, with notes."""

from typing import Any

from fastapi import APIRouter, Response

from likecase.store.collections import Collection
from likecase.web.bodies import Body, Id, Name, Text
from likecase.web.downloads import DOWNLOAD, Format, download
from likecase.web.replies import Case, case_json
from likecase.web.station import WRITES, Here, found

router = APIRouter(prefix="/collections", tags=["collections"])


class Named(Body):
    name: Name


class Noted(Body):
    note: Text | None = None
    """Null keeps any note that the case has."""


@router.get("")
def list_collections(station: Here) -> list[Collection]:
    return station.archive.collections.all()


@router.post("", dependencies=WRITES)
def create_collection(station: Here, body: Named) -> Collection:
    """The collection of this name, which is made if there is none."""
    return station.archive.collections.create(body.name)


@router.get("/{collection}", response_model=list[Case])
def get_collection(station: Here, collection: Id) -> Any:
    """Its cases, each with `details.note`."""
    return [case_json(case) for case in found(station.archive.collections.cases, collection)]


@router.patch("/{collection}", dependencies=WRITES)
def rename_collection(station: Here, collection: Id, body: Named) -> Collection:
    found(station.archive.collections.get, collection)
    return station.archive.collections.rename(collection, body.name)


@router.delete("/{collection}", status_code=204, dependencies=WRITES)
def delete_collection(station: Here, collection: Id) -> None:
    found(station.archive.collections.delete, collection)


@router.put("/{collection}/images/{image}", status_code=204, dependencies=WRITES)
def save_case(station: Here, collection: Id, image: Id, body: Noted) -> None:
    found(lambda number: station.archive.collections.save(number, image, body.note), collection)


@router.delete("/{collection}/images/{image}", status_code=204, dependencies=WRITES)
def discard_case(station: Here, collection: Id, image: Id) -> None:
    found(lambda number: station.archive.collections.discard(number, image), collection)


@router.get("/{collection}/export", **DOWNLOAD)
def export_collection(
    station: Here, collection: Id, format: Format = "csv", identify: bool = False
) -> Response:
    """A file, which has paths, patient ids and dates only with `identify`."""
    collections = station.archive.collections
    title = found(collections.get, collection).name
    return download(collections.cases(collection), format, title=title, identify=identify)
