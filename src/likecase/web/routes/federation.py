"""Routes by which this server is a member of another's federation, and shows its own members'."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response

from likecase.errors import LikecaseError, QueryError
from likecase.federation.answering import Answerer, Greeting, Request
from likecase.federation.wire import (
    Described,
    DescribeRequest,
    MemberAnswer,
    MemberHit,
    MemberRequest,
    Message,
)
from likecase.search.survey import Survey
from likecase.web import limits
from likecase.web.activity import note_images, note_search
from likecase.web.bodies import Id
from likecase.web.replies import Json, sends
from likecase.web.roles import READER
from likecase.web.state import State

router = APIRouter(tags=["searching", "federation"], dependencies=READER)


@router.get("/member/greeting")
def member_greeting(state: State) -> Greeting:
    """This archive's encoder and size."""
    return Answerer(state.archive).greet()


@router.get("/member/images/{image}", response_model=MemberHit)
def member_image(state: State, image: Id) -> Any:
    """A stored image's fields and thumbnail."""
    return _sent(MemberHit.of(state.archive.get(image)))


@router.post("/member/describe", response_model=Described)
def member_describe(state: State, body: DescribeRequest) -> Any:
    """A stored image, or its series, as descriptors for the other members."""
    slices = Answerer(state.archive).describe(body.read(state.archive), body.purpose)
    note_images(each.stored_as for each in slices if each.stored_as)
    return _sent(Described.of(slices))


@router.post("/member/survey")
def member_survey(state: State, body: MemberRequest) -> Survey:
    """What this archive holds that bears on how the other members rank a query."""
    with _refusing_misfits():
        return Answerer(state.archive).survey(_admitted(body))


@router.post("/member/search", response_model=MemberAnswer)
def member_search(state: State, body: MemberRequest) -> Any:
    """This archive's hits for a query's descriptors. Its own members are not asked."""
    with _refusing_misfits():
        answer = Answerer(state.archive).search(_admitted(body))
        if len(answer.found) > limits.MAX_K:
            raise QueryError(f"more than {limits.MAX_K:,} of its hits pass the threshold; give k")
        note_images(hit.id for hit, _ in answer.found)
        return _sent(MemberAnswer.of(answer))


@router.get("/members/thumbnail", **sends("image/jpeg"))
def foreign_thumbnail(state: State, member: str, image: Annotated[Id, Query()]) -> Response:
    """The thumbnail of an image that one of this server's members holds."""
    if state.federation is None or member not in state.federation.members:
        raise HTTPException(404, "this server has no such member")
    if (picture := state.federation.get(member, image).thumbnail) is None:
        raise HTTPException(404, "this image was added as a vector, and has no picture")
    return Response(picture, media_type="image/jpeg")


def _admitted(body: MemberRequest) -> Request:
    """Note a request for the log, and hold it to the server's limits."""
    options = body.options
    note_search("descriptors from a federation", body.text, options.where or ())
    for count, most, what in (
        (options.k or 0, limits.MAX_K, "hits"),
        (len(options.where or ()), limits.MAX_FILTERS, "filters"),
        (max(len(body.like), len(body.unlike)), limits.MAX_FEEDBACK, "examples"),
    ):
        if count > most:
            raise QueryError(f"this is past a server's limit of {most:,} {what}")
    if options.k is None and options.threshold is not None:
        body.options = replace(options, k=limits.MAX_K + 1)
    return body.read()


@contextmanager
def _refusing_misfits() -> Iterator[None]:
    """Refuse descriptors of the wrong size, which shows only once they meet the stored ones."""
    try:
        yield
    except LikecaseError:
        raise
    except (ValueError, LookupError, ArithmeticError, struct.error) as error:
        raise QueryError("the descriptors do not fit this archive's encoder") from error


def _sent(message: Message) -> Response:
    return Json(message.model_dump(mode="json"))
