"""Requests and answers as JSON, for members that are servers. Whatever is read is checked.

Each model's `of` takes what likecase works with, and its `read` gives that back.
"""

import os
import zlib
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from likecase.archive import Archive
from likecase.arrays import Booleans, Floats
from likecase.errors import MaskError, QueryError
from likecase.federation.answering import GroupedHit, Request, SearchAnswer
from likecase.geometry import cropped, uncropped
from likecase.patient_ids import PatientId
from likecase.records import (
    Box,
    Fields,
    Hit,
    ImageDescriptors,
    Origin,
    Placement,
    Query,
    Region,
    Role,
    Value,
)
from likecase.search.describing import Purpose
from likecase.search.named_masks import NamedCrop, NamedMasks, named_crops
from likecase.search.options import Options
from likecase.search.survey import Survey
from likecase.store.fields import field_value

MOST_PIXELS = 2**30
"""Of the masks of one query, or of one answer."""
MOST_SLICES = 20_000


def _bytes(given: object) -> bytes:
    if not isinstance(given, str | bytes):
        raise ValueError("must be Base64 text")
    return given if isinstance(given, bytes) else b64decode(given, validate=True)


def _vector(given: object) -> Floats:
    vector = given if isinstance(given, np.ndarray) else np.frombuffer(_bytes(given), "<f4")
    if not (abs(vector) <= 2).all():
        raise ValueError("must be a unit vector")
    return vector.astype("<f4")


def _text(packed: bytes | Floats) -> str:
    return b64encode(packed if isinstance(packed, bytes) else packed.tobytes()).decode()


BASE64 = PlainSerializer(_text), WithJsonSchema({"type": "string", "contentEncoding": "base64"})
Packed = Annotated[bytes, PlainValidator(_bytes), *BASE64]
Vector = Annotated[Any, PlainValidator(_vector), *BASE64]
Matrix = Annotated[
    list[Annotated[list[float], Field(min_length=1)]],
    Field(min_length=1),
    BeforeValidator(lambda given: given.tolist() if isinstance(given, np.ndarray) else given),
    AfterValidator(np.array),
    PlainSerializer(np.ndarray.tolist, list[list[float]]),
]


def _affine(matrix: Floats) -> Floats:
    if matrix.shape != (4, 4):
        raise ValueError("must be 4 x 4")
    return matrix


Affine = Annotated[Matrix, AfterValidator(_affine)]
Id = Annotated[int, Field(ge=0, lt=2**53)]
Side = Annotated[int, Field(gt=0, lt=2**20)]


class Message(BaseModel):
    """The base of the models here. It refuses NaN and infinity."""

    model_config = ConfigDict(
        from_attributes=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class Crop(Message):
    """A mask inside its box."""

    box: tuple[Id, Id, Id, Id]
    bits: Packed
    """Row by row, deflated."""
    key: str = ""
    label: str | None = None

    @classmethod
    def of(cls, box: Box, crop: Booleans, key: str = "", label: str | None = None) -> Self:
        return cls(box=box, bits=zlib.compress(np.packbits(crop).tobytes()), key=key, label=label)

    @property
    def pixels(self) -> int:
        return abs((self.box[2] - self.box[0]) * (self.box[3] - self.box[1]))

    def read(self, shape: tuple[int, int]) -> NamedCrop:
        x0, y0, x1, y1 = self.box
        if not (x0 < x1 <= shape[1] and y0 < y1 <= shape[0]):
            raise MaskError(f"box {self.box} lies outside its image, {shape[1]} x {shape[0]}")
        _refuse_past_limit([self.pixels])
        try:
            packed = zlib.decompressobj().decompress(self.bits, self.pixels // 8 + 1)
        except zlib.error:
            raise MaskError("a mask is damaged") from None
        crop = np.unpackbits(np.frombuffer(packed, np.uint8), count=self.pixels).view(bool)
        if len(packed) * 8 < self.pixels or not crop.any():
            raise MaskError("a mask is empty, or cut short")
        return NamedCrop(self.key, self.label, self.box, crop.reshape(y1 - y0, x1 - x0))


def _refuse_past_limit(pixels: Sequence[int]) -> None:
    if sum(pixels) > MOST_PIXELS:
        raise MaskError(f"the masks are past the limit of {MOST_PIXELS:,} pixels")


class SlicePlacement(Message):
    """A `Placement`, without its name."""

    shape: tuple[Side, Side]
    frame: Id
    frames: Id
    affine: Affine | None
    uid: str | None
    frame_of_reference: str | None
    spacing: tuple[float, float] | None


class DescribedSlice(Message):
    """An `ImageDescriptors`. Vectors are little-endian float32."""

    encoder: str | None
    vector: Vector
    codes: Packed | None = None
    components: Matrix | None = None
    close_up: Vector | None = None
    detail: Vector | None = None
    spot: Packed = b""
    persistence: float = 0
    placement: SlicePlacement | None = None
    crops: list[Crop] = Field([])
    parts_are_stored: bool = False
    role: Role = "scan"
    mean: float | None = None
    position: float | None = None
    digests: Annotated[tuple[Packed, ...], Field(max_length=2)] = ()
    series: str = ""
    study: str | None = None
    patient_ids: tuple[PatientId, ...] = ()
    date: Value | None = None
    label: str | None = None
    stored_as: Id | None = None

    @classmethod
    def of(cls, given: ImageDescriptors) -> Self:
        crops = [Crop.of(c.box, c.crop, c.key, c.label) for c in named_crops(given.parts)]
        return cls.model_validate(vars(given) | {"crops": crops})

    def read(self) -> ImageDescriptors:
        values: dict[str, Any] = {name: each for name, each in self if name != "crops"}
        shape = self.placement.shape if self.placement else (0, 0)
        _refuse_past_limit([shape[0] * shape[1]] * len(self.crops))
        values["parts"] = NamedMasks([crop.read(shape) for crop in self.crops], shape)
        if self.placement:
            values["placement"] = Placement("the query", **dict(self.placement))
        if self.components is not None:
            values["components"] = np.asarray(self.components, np.float32)
        return ImageDescriptors(**values)


class Described(Message):
    """One image, or the slices of one scan."""

    slices: Annotated[list[DescribedSlice], Field(min_length=1, max_length=MOST_SLICES)]

    @classmethod
    def of(cls, slices: Any) -> Self:
        if len(slices) > MOST_SLICES:
            raise QueryError(f"the query is past the limit of {MOST_SLICES:,} slices for a server")
        return cls(slices=list(map(DescribedSlice.of, slices)))

    @property
    def pixels(self) -> int:
        """At least as many as its masks take, cropped or whole."""
        marked = ((each.placement, each.crops) for each in self.slices if each.crops)
        return sum(
            max(place.shape[0] * place.shape[1] if place else 0, sum(c.pixels for c in crops))
            for place, crops in marked
        )

    def read(self) -> list[ImageDescriptors]:
        _refuse_past_limit([self.pixels])
        return [each.read() for each in self.slices]


class MemberRequest(Message):
    """A search by descriptors. In a filter, {"ends": [low, high]} stands for a tuple."""

    protocol: Literal[1]
    """Raised whenever the descriptors or their meaning change."""
    image: Described | None
    text: str | None = None
    patient: str | None = None
    like: list[Described] = Field([])
    unlike: list[Described] = Field([])
    options: Options
    whole_series: bool = False
    survey: Survey | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        query, options = request.query, vars(request.options)
        where = {str(name): _plain(name, each) for name, each in (options["where"] or {}).items()}
        weights = None if options["weights"] is None else list(options["weights"])
        like, unlike = (list(map(Described.of, each)) for each in (query.like, query.unlike))
        return cls(
            protocol=1,
            image=Described.of(request.slices) if request.slices else None,
            text=query.text,
            patient=None if query.patient is None else str(field_value("patient", query.patient)),
            like=like,
            unlike=unlike,
            options=options | {"where": where, "weights": weights},  # type: ignore[arg-type]
            whole_series=request.whole_series,
            survey=request.survey,
        )

    def read(self) -> Request:
        _refuse_past_limit([e.pixels for e in (self.image, *self.like, *self.unlike) if e])
        like, unlike = ([each.read() for each in own] for own in (self.like, self.unlike))
        image = self.image.read() if self.image else None
        query = Query(image, text=self.text, patient=self.patient, like=like, unlike=unlike)
        where = {name: _condition(each) for name, each in (self.options.where or {}).items()}
        return Request(query, replace(self.options, where=where), self.whole_series, self.survey)


def _plain(name: str, condition: object) -> object:
    if isinstance(condition, Mapping):
        return {str(key): field_value(name, value) for key, value in condition.items()}
    if isinstance(condition, str) or not isinstance(condition, Collection):
        return field_value(name, condition)
    values = [field_value(name, each) for each in condition]
    return {"ends": values} if isinstance(condition, tuple) else values


def _condition(plain: object) -> object:
    is_tuple = isinstance(plain, dict) and isinstance(plain.get("ends"), list)
    return tuple(plain["ends"]) if is_tuple else plain  # type: ignore[index]


class DescribeRequest(Message):
    """One of the member's own hits, to search with."""

    image: Id
    region: Id | None = None
    found: tuple[int, int, int, int] | None = None
    """The hit's own box."""
    box: tuple[float, float, float, float] | None = None
    mask: Crop | None = None
    purpose: Purpose

    @classmethod
    def of(cls, query: Query, purpose: Purpose) -> Self:
        hit, mask = query.image, query.mask
        assert isinstance(hit, Hit)
        fits = isinstance(mask, np.ndarray) and mask.shape == hit.shape and mask.any()
        if mask is not None and not fits:
            raise MaskError("the mask of a server's hit is an array of its shape, and not empty")
        return cls(
            image=hit.id,
            region=hit.region.id if hit.region else None,
            found=hit.box,
            box=query.box,
            mask=Crop.of(*cropped(np.asarray(mask, bool))) if fits else None,
            purpose=purpose,
        )

    def read(self, archive: Archive) -> Query:
        region = archive.region(self.region) if self.region else None
        hit, mask = replace(archive.get(self.image), region=region, box=self.found), None
        if self.mask and hit.shape:
            mask = uncropped(self.mask.read(hit.shape).crop, self.mask.box, hit.shape)
        return Query(hit, mask=mask, box=self.box)  # type: ignore[arg-type]


class MemberRegion(Message):
    """A `Region`."""

    id: Id
    image: Id
    origin: Origin
    lesion: Id
    outline: Crop
    image_shape: tuple[Side, Side]
    measurements: dict[str, float]

    @classmethod
    def of(cls, region: Region) -> Self:
        outline = Crop.of(region.box, region.crop, label=region.label)
        return cls.model_validate(vars(region) | {"outline": outline})

    def read(self) -> Region:
        _, label, box, crop = self.outline.read(self.image_shape)
        own = {name: value for name, value in self if name != "outline"}
        return Region(label=label, box=box, crop=crop, **own)


class MemberHit(Message):
    """A `Hit`, with its thumbnail."""

    id: Id
    path: Packed
    frame: Id
    fields: Fields
    distance: float
    exact: bool
    weak: bool
    box: tuple[int, int, int, int] | None
    series: Id
    region: MemberRegion | None
    size_mm: float | None
    heat: Matrix | None
    details: dict[str, Any]
    shape: tuple[Side, Side] | None
    affine: Affine | None
    spacing: tuple[float, float] | None
    thumbnail: Packed | None
    displaced: bool
    """Whether its original is gone."""
    groups: list[str] = Field([])

    @classmethod
    def of(cls, hit: Hit, groups: Collection[str] = ()) -> Self:
        own = {"path": os.fsencode(hit.path), "displaced": hit.missing, "groups": list(groups)}
        own["region"] = hit.region and MemberRegion.of(hit.region)
        return cls.model_validate(vars(hit) | own)

    def read(self) -> Hit:
        """Return the hit. Its path stays text, since it names no file on this machine."""
        own: dict[str, Any] = {name: value for name, value in self if name != "groups"}
        own |= {"path": os.fsdecode(self.path), "region": self.region and self.region.read()}
        return Hit(**own)


class MemberAnswer(Message):
    """A member's hits, and the method that ranked them."""

    method: str
    hits: list[MemberHit]

    @classmethod
    def of(cls, answer: SearchAnswer) -> Self:
        return cls(method=answer.method, hits=[MemberHit.of(*each) for each in answer.found])

    def read(self) -> SearchAnswer:
        _refuse_past_limit([hit.region.outline.pixels for hit in self.hits if hit.region])
        return SearchAnswer(
            self.method, [GroupedHit(hit.read(), frozenset(hit.groups)) for hit in self.hits]
        )
