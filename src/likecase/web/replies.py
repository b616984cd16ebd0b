"""The replies that several routes share, as the schema describes them."""

import json
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import JSONResponse, Response

from likecase.arrays import Affine
from likecase.errors import ErrorCode
from likecase.geometry import Turn, is_projection
from likecase.records import Fields, Hit, Origin
from likecase.render.plain import hit_json
from likecase.web.activity import note_images

OBLIQUE = 0.25
"""The least cosine with a patient axis that earns a letter."""

# Lists, since many tools that read a schema do not know tuples.
Box = Annotated[list[int], Field(min_length=4, max_length=4)]
Pair = Field(min_length=2, max_length=2)


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """Escape all but ASCII, since a file's name need not be valid text."""
        return json.dumps(content, separators=(",", ":")).encode()


def sends(*media_types: str) -> dict[str, Any]:
    """Return the keywords that tell the schema of a route which answers with a file."""
    content: dict[str, Any] = {each: {} for each in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


class Reply(BaseModel):
    """The base of every reply. Its attributes' docstrings go into the schema."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Refusal(Reply):
    """Why a request was refused."""

    detail: str
    code: ErrorCode | None = None
    """Given for some causes of a 400. Unlike `detail`, it is never reworded."""


class RegionReply(Reply):
    """A `Region`, with closed rings of (x, y) in place of its mask."""

    id: int
    image: int
    origin: Origin
    label: str | None
    lesion: int
    measurements: dict[str, float]
    box: Box
    outlines: list[list[Annotated[list[float], Pair]]]


class ViewReply(Reply):
    """How to show the stored pixels as radiologists read them. Thumbnails are so already."""

    shape: Annotated[list[int], Pair]
    """Rows and columns."""
    spacing: Annotated[list[float], Pair] | None
    """Millimetres between rows and between columns."""
    turn: Turn
    letters: Annotated[list[str], Field(max_length=4)]
    """The patient's directions at the top, right, bottom and left, once turned; or none."""


class HitReply(Reply):
    """An image, with the attributes of a `Hit`."""

    id: int
    path: str
    frame: int
    series: int
    fields: Fields
    distance: float
    exact: bool
    weak: bool
    """Whether it is only the best of a bad lot."""
    missing: bool
    box: Box | None
    region: RegionReply | None
    size_mm: float | None
    heat: list[list[float]] | None
    details: dict[str, Any]
    archive: str | None = None
    """The member that holds it, and whose ids it has. Absent for this server's own archive."""
    view: ViewReply | None
    """None for a vector that was made elsewhere."""


def hit_reply(hit: Hit) -> dict[str, Any]:
    """Return a hit as the plain values of a HitReply, and note for the log that it is shown."""
    note_images([] if hit.archive else [hit.id])
    if hit.shape is None:
        return hit_json(hit) | {"view": None}
    axes = None if hit.affine is None else _axes(hit.affine)
    return hit_json(hit) | {"view": {"shape": hit.shape, "spacing": hit.spacing, **_upright(axes)}}


def _axes(affine: Affine) -> bytes:
    """Return what decides an image's turn. Only a projection's origin has a part in that."""
    return (affine[:3] * [1.0, 1.0, 1.0, is_projection(affine)]).tobytes()


@lru_cache(256)
def _upright(axes: bytes | None) -> dict[str, Any]:
    """Return the turn and the letters for an affine's axes.

    It is cached, since it costs as much as finding a hit, and most images share their axes.
    """
    if axes is None:
        return {"turn": vars(Turn()), "letters": []}
    affine = np.frombuffer(axes).reshape(3, 4)
    turn = Turn.upright(affine)
    return {"turn": vars(turn), "letters": _letters(affine[:, :3] @ turn.matrix((1, 1))[:3, :3])}


def _letters(upright: Affine) -> list[str]:
    """Name the patient's direction at each edge, the main one first (PS3.3 C.7.6.1.1.1)."""
    right, down = (upright[:3, :2] / np.linalg.norm(upright[:3, :2], axis=0)).T.tolist()

    def named(cosines: list[float], sign: int) -> str:
        pairs = sorted(zip(cosines, ("LR", "PA", "FH"), strict=True), key=lambda p: -abs(p[0]))
        return "".join(ends[sign * cosine > 0] for cosine, ends in pairs if abs(cosine) > OBLIQUE)

    return [named(down, -1), named(right, 1), named(down, 1), named(right, -1)]
