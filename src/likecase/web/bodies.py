"""The request bodies that several routes share. None can name a path or a URL."""

from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from fastapi import Query as InUrl
from pydantic import BaseModel, ConfigDict, Field, StrictInt, create_model, model_validator

from likecase.errors import QueryError
from likecase.io.masks.polygons import fill
from likecase.language.expression import LONGEST_TEXT
from likecase.records import Hit, Image, Query
from likecase.search.filter_text import parse_filters
from likecase.search.options import OPTIONS, OptionKind, SearchOption
from likecase.web import limits
from likecase.web.activity import note_images, note_search
from likecase.web.state import AppState

Id = Annotated[int, Field(ge=0, lt=2**53)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Text = Annotated[str, Field(max_length=10_000)]
Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Ring = Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=1)]
Filter = Annotated[str, Field(max_length=limits.MAX_FILTER_LENGTH)]
FILTERS = "Filters that must all hold: modality=MR, modality=CT,MR, age=40..60, description~t1."
Filters = Annotated[list[Filter], Field(max_length=limits.MAX_FILTERS, description=FILTERS)]
UrlFilters = Annotated[
    list[Filter], InUrl(default_factory=list, max_length=limits.MAX_FILTERS, description=FILTERS)
]


class Body(BaseModel):
    """The base of every request body. It refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class ShapeRequest(Body):
    """A box or outlines, in the image's pixels. (0, 0) is the first pixel's outer corner."""

    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    """x0, y0, x1, y1."""
    outlines: list[Ring] | None = None
    """Closed rings of (x, y). A ring inside another is a hole."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if sum(map(len, self.outlines or ())) > limits.MAX_OUTLINE_POINTS:
            raise ValueError(f"outlines are past the limit of {limits.MAX_OUTLINE_POINTS:,} points")
        return self

    def drawn_on(self, image: Hit | Image) -> dict[str, Any]:
        """Return the `box` and `mask` that the archive takes."""
        shape = image.shape if isinstance(image, Hit) else image.pixels.shape
        if self.outlines is None:
            return {"box": self.box}
        if shape is None:
            raise QueryError("this image was added as a vector, and has no pixels to outline")
        rings = [np.transpose(ring) - 0.5 for ring in self.outlines]
        return {"box": self.box, "mask": fill(rings, (shape[0], shape[1]))}


class QueryRequest(ShapeRequest):
    """What to search with: one of `image`, `region`, `upload` and `vector`, or a part of it."""

    image: Id | None = None
    region: Id | None = None
    upload: Name | None = None
    vector: Annotated[list[float], Field(min_length=1)] | None = None
    frame: Id | None = None
    """Which frame of an upload. Without it, a volume is a series search."""
    mask: Name | None = None
    """The key of a mask that was sent to /api/masks."""
    patient: Name | None = None

    def as_query(self, state: AppState, **feedback: Any) -> Query:
        """Return the Query that this stands for, with ids and uploads looked up."""
        if sum(x is not None for x in (self.image, self.region, self.upload, self.vector)) != 1:
            raise QueryError("give exactly one of image, region, upload and vector")
        uploads = state.uploads
        example: Any = self.vector or self.image
        if self.region is not None:
            example = state.region(self.region)
            note_images([example.image])
        elif self.image is not None:
            note_images([self.image])
        elif self.upload:
            example = uploads.images(self.upload)
        if self.mask and self.outlines is not None:
            raise QueryError("give a mask or outlines, not both")
        part: dict[str, Any] = {"box": self.box, "mask": self.mask and uploads.mask(self.mask)}
        if self.outlines is not None:
            part = self.drawn_on(self._picture(state))
        return Query(example, frame=self.frame, patient=self.patient, **part, **feedback)

    def _picture(self, state: AppState) -> Hit | Image:
        if self.upload:
            return state.uploads.image(self.upload, self.frame or 0)
        if self.image is None:
            raise QueryError("outlines need an image or an upload")
        return state.archive.get(self.image)


Examples = Annotated[list[QueryRequest], Field(max_length=limits.MAX_FEEDBACK)]


def _option_field(option: SearchOption) -> tuple[Any, Any]:
    """Return the type and the default that an option has in JSON, with the server's limits."""
    lowest = Field(ge=option.minimum)
    types: dict[OptionKind, Any] = {
        "integer": Annotated[StrictInt, lowest, Field(le=limits.MAX_K)] | None,
        "number": Annotated[float, lowest] | None,
        "text": Name | None,
        "numbers": list[float] | None,
        "flag or text": bool | Name,
    }
    if option.kind == "filters":
        return Filters, []
    field = Field(option.default, description=option.meaning)
    return types.get(option.kind, option.annotation), field


if TYPE_CHECKING:
    OptionFields = Body
else:
    OptionFields = create_model(
        "OptionFields", __base__=Body, **{name: _option_field(o) for name, o in OPTIONS.items()}
    )


class SearchRequest(QueryRequest, OptionFields):
    """A query, and the options of `Archive.search`."""

    series: bool = False
    """Search with the image's whole series."""
    text: Annotated[str, Field(max_length=LONGEST_TEXT)] | None = None
    """What the report must say: alone, or beside an image."""
    like: Examples = Field([])
    unlike: Examples = Field([])

    def with_feedback(self, state: AppState) -> Query:
        """Return the query with its `text`, `like` and `unlike`."""
        like = [example.as_query(state) for example in self.like]
        unlike = [example.as_query(state) for example in self.unlike]
        words: dict[str, Any] = {"text": self.text, "like": like, "unlike": unlike}
        given = self.model_dump(
            include={*QueryRequest.model_fields} - {"patient"}, exclude_none=True
        )
        stored = (f"{name} {given[name]}" for name in ("image", "region") if name in given)
        sent = (name for name in ("upload", "vector") if name in given)
        note_search(next(chain(stored, sent), None), self.text, self.options()["where"])
        if self.text is not None and not given:
            return Query(patient=self.patient, **words)
        return self.as_query(state, **words)

    def options(self) -> dict[str, Any]:
        """Return the keywords for `Archive.search`. A threshold alone gives at most MAX_K hits."""
        given = {name: getattr(self, name) for name in OPTIONS}
        most = given["k"] or (None if given["threshold"] is None else limits.MAX_K)
        return given | {"k": most, "where": parse_filters(given["where"])}
