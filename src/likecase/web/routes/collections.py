"""Routes for collections: named sets of images, with notes."""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field

from likecase.render.anonymous import ExportField
from likecase.store.collections import Collection
from likecase.web.bodies import Body, Id, Name, Text
from likecase.web.downloads import DOWNLOAD, Download, DownloadChoices
from likecase.web.limits import MAX_PAGE
from likecase.web.replies import HitReply, hit_reply
from likecase.web.roles import EDITOR, READER
from likecase.web.state import AppState, State, found

router = APIRouter(prefix="/collections", tags=["collections"], dependencies=READER)


class CollectionRequest(Body):
    name: Name
    shared: bool | None = None
    """Whether others see it. By default a new one is private, where the archive has users."""


class CollectionChangeRequest(Body):
    name: Name | None = None
    shared: bool | None = None


class NoteRequest(Body):
    note: Text | None = None
    """Null keeps any note that the case has."""


class CaseRequest(NoteRequest):
    was: Text | None = None
    """The note that this was written from. If it has changed since, the answer is 409."""


class CasesRequest(NoteRequest):
    images: Annotated[list[Id], Field(max_length=MAX_PAGE)]


@router.get("")
def list_collections(state: State) -> list[Collection]:
    """The shared collections and your own, each with its size."""
    return state.archive.collections.all()


@router.post("", dependencies=EDITOR)
def create_collection(state: State, body: CollectionRequest) -> Collection:
    """The collection of this name, which is made if there is none."""
    collections = state.archive.collections
    if body.shared is None and state.authenticator.has_users:
        return collections.find(body.name) or collections.create(body.name, shared=False)
    return collections.create(body.name, shared=body.shared)


@router.get("/{collection}", response_model=list[HitReply])
def get_collection(state: State, collection: Id) -> Any:
    """Its cases, each with `details.note`."""
    return [hit_reply(case) for case in found(state.archive.collections.cases, collection)]


@router.patch("/{collection}", dependencies=EDITOR)
def rename_collection(state: State, collection: Id, body: CollectionChangeRequest) -> Collection:
    """Give a collection another name, share it, or make your own private again."""
    collections = state.archive.collections
    with state.archive.catalog.write():
        changed = found(collections.get, collection)
        if body.name is not None:
            changed = collections.rename(collection, body.name)
        return changed if body.shared is None else collections.share(collection, body.shared)


@router.delete("/{collection}", status_code=204, dependencies=EDITOR)
def delete_collection(state: State, collection: Id) -> None:
    """Delete a collection and its notes. Its images stay in the archive."""
    found(state.archive.collections.delete, collection)


@router.post("/{collection}/images", status_code=204, dependencies=EDITOR)
def save_cases(state: State, collection: Id, body: CasesRequest) -> None:
    """Put several images in a collection, as one edit."""
    collections = state.archive.collections
    found(lambda number: collections.save_all(number, body.images, body.note), collection)


@router.put("/{collection}/images/{image}", status_code=204, dependencies=EDITOR)
def save_case(state: State, collection: Id, image: Id, body: CaseRequest) -> None:
    """Put an image in a collection, or change its note."""
    collections, note, was = state.archive.collections, body.note, body.was
    if note is None or was is None:
        found(lambda number: collections.save(number, image, note), collection)
    else:
        found(lambda number: collections.rewrite_note(number, image, note, was=was), collection)


@router.delete("/{collection}/images/{image}", status_code=204, dependencies=EDITOR)
def discard_case(state: State, collection: Id, image: Id) -> None:
    """Take an image out of a collection, and delete its note."""
    found(lambda number: state.archive.collections.discard(number, image), collection)


@router.get("/{collection}/export", **DOWNLOAD)
def export_collection(state: State, collection: Id, choices: DownloadChoices) -> Response:
    """Its cases as a file, which by default has only the fields that are known to be safe."""
    return _download(state, collection).response(choices)


@router.get("/{collection}/export/fields")
def review_collection_export(state: State, collection: Id) -> list[ExportField]:
    """Which fields that file would have, and which it would leave out and why."""
    return _download(state, collection).fields()


def _download(state: AppState, collection: int) -> Download:
    collections = state.archive.collections
    name = found(collections.get, collection).name
    return Download(collections.cases(collection), "A collection", collection_name=name)
