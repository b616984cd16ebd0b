"""Write, look up and delete the catalog's images."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from likecase.arrays import Affine, Integers
from likecase.errors import QueryError
from likecase.geometry import position_of
from likecase.records import Encoding, Extract, Fields, Header, Hit, Location, Placement, Role
from likecase.store import fields, terms
from likecase.store.database import AMONG, Database, listed
from likecase.store.sources import location_of

PICTURED = 500
"""How many hits carry their thumbnail."""
WRITTEN = (
    "frame, series, study, role, position, instance, digest, stored_digest, mean, uid, space, "
    "geometry"
)
IN_ORDER = (
    "ORDER BY series, row_number() OVER "
    "(PARTITION BY series, round(position, 2) ORDER BY instance, id), position"
)
"""Within a series by position, with time as the slowest index."""


@dataclass(frozen=True, eq=False)
class NewImage:
    source: int
    member: str
    page: int
    frame: int
    frames: int
    header: Header
    layers: fields.Layers
    encoding: Encoding
    extract: Extract | None = None
    """None for a vector that was made elsewhere."""


@dataclass(eq=False)
class StoredImage:
    id: int
    stored_path: bytes
    member: str
    page: int
    frame: int
    series: int
    study: str | None
    patient: str | None
    issuer: str | None
    role: Role
    digest: bytes | None
    stored_digest: bytes | None
    mean: float | None
    uid: str | None
    frame_of_reference: str | None
    geometry_json: str | None
    fields_json: str

    @property
    def path(self) -> Location:
        return location_of(self.stored_path)

    @property
    def fields(self) -> Fields:
        fields: Fields = json.loads(self.fields_json)
        return fields

    @property
    def shape(self) -> tuple[int, int] | None:
        return self._pair("shape")

    @property
    def spacing(self) -> tuple[float, float] | None:
        return self._pair("spacing")

    @property
    def affine(self) -> Affine | None:
        rows = self._geometry.get("affine")
        return None if rows is None else np.array([*rows, (0, 0, 0, 1)], np.float64)

    @property
    def placement(self) -> Placement:
        if self.shape is None:
            raise QueryError(f"image {self.id} was added as a vector, and has no pixels")
        frames = self._geometry["frames"]
        name = name_of(self.path, self.frame, frames)
        return Placement(
            name, self.shape, self.frame, frames, self.affine, self.uid, self.frame_of_reference
        )

    def as_hit(self, **found: Any) -> Hit:
        if self.geometry_json:
            found |= {"shape": self.shape, "affine": self.affine, "spacing": self.spacing}
        return Hit(self.id, self.path, self.frame, self.fields, series=self.series, **found)

    @cached_property
    def _geometry(self) -> dict[str, Any]:
        return dict(json.loads(self.geometry_json)) if self.geometry_json else {}

    def _pair(self, name: str) -> tuple[Any, Any] | None:
        pair = self._geometry.get(name)
        return (pair[0], pair[1]) if pair else None


def name_of(path: Location, frame: int, frames: int) -> str:
    return Path(path).name if frames == 1 else f"slice {frame} of {Path(path).name}"


def select(db: Database, condition: str, *values: object) -> list[StoredImage]:
    """Return the images that meet an SQL condition on the `images` table."""
    rows = db.execute(
        "SELECT id, (SELECT path FROM sources WHERE sources.id = source), member, page, frame,"
        " series, study, patient, issuer, role, digest, stored_digest, mean, uid, space,"
        f" geometry, fields FROM images WHERE {condition}",
        *values,
    )
    return [StoredImage(*row) for row in rows]


def fetch(db: Database, ids: Sequence[int] | Integers) -> list[StoredImage]:
    """Return images in the order of their ids, all of which must exist."""
    found = {image.id: image for image in select(db, f"id {AMONG}", listed(ids))}
    try:
        return [found[image] for image in ids]
    except KeyError as error:
        raise QueryError(f"there is no image {error.args[0]} in this archive") from None


def at(db: Database, location: Location) -> list[StoredImage]:
    """Return the images of one file, by frame."""
    condition = "source = (SELECT id FROM sources WHERE path = ?) ORDER BY frame"
    return select(db, condition, os.fsencode(location))


def in_series(db: Database, series: int) -> list[StoredImage]:
    return select(db, f"series = ? {IN_ORDER}", series)


def with_pixels(db: Database, *digests: bytes | None) -> list[StoredImage]:
    """Return the images whose pixels, upright or as stored, have one of these digests."""
    among = f"IN ({', '.join('?' * len(digests))})"
    return select(db, f"digest {among} OR stored_digest {among} ORDER BY id", *digests, *digests)


def thumbnails(db: Database, ids: Sequence[int] | Integers) -> dict[int, bytes]:
    return dict(db.execute(f"SELECT id, jpeg FROM thumbnails WHERE id {AMONG}", listed(ids)))


def patch_codes(db: Database, ids: Sequence[int] | Integers) -> dict[int, bytes]:
    return dict(db.execute(f"SELECT id, codes FROM patches WHERE id {AMONG}", listed(ids)))


def insert(db: Database, images: Sequence[NewImage]) -> list[int]:
    first = 1 + (db.value("SELECT seq FROM sqlite_sequence WHERE name = 'images'") or 0)
    new = dict(enumerate(images, first))
    rows = [
        (number, i.source, i.member, i.page, *_written(db, i), *fields.as_columns(i.layers))
        for number, i in new.items()
    ]
    db.execute_many(
        f"INSERT INTO images (id, source, member, page, {WRITTEN}, patient, issuer, fields, layers)"
        f" VALUES ({', '.join('?' * 20)})",
        rows,
    )
    blobs = {
        "image_vectors": ((n, i.encoding.vector.tobytes()) for n, i in new.items()),
        "patches": ((n, i.encoding.codes) for n, i in new.items() if i.encoding.codes),
        "thumbnails": ((n, i.extract.thumbnail) for n, i in new.items() if i.extract),
    }
    for table, values in blobs.items():
        db.execute_many(f"INSERT INTO {table} VALUES (?, ?)", values)
    terms.post(db, ((number, fields.merged(image.layers)) for number, image in new.items()))
    db.count("images", len(new))
    return list(new)


def rewrite(db: Database, old: StoredImage, new: NewImage) -> None:
    """Take a new header and fields for an image whose pixels are the same."""
    values = _written(db, new)
    marks = ", ".join("?" * len(values))
    db.execute(f"UPDATE images SET ({WRITTEN}) = ({marks}) WHERE id = ?", *values, old.id)
    fields.replace_layers(db, {old.id: new.layers})
    _drop_empty_series(db, [old.series])


def delete(db: Database, ids: Sequence[int]) -> None:
    """Delete images, with their regions and all else that hangs on them."""
    if not ids:
        return
    layers = fields.layers_of(db, ids)
    terms.withdraw(db, ((image, fields.merged(each)) for image, each in layers.items()))
    series = db.column(f"DELETE FROM images WHERE id {AMONG} RETURNING series", listed(ids))
    _drop_empty_series(db, series)
    db.count("images", -len(series))
    db.count("image_removals")
    db.count("region_removals")


def _written(db: Database, image: NewImage) -> tuple[object, ...]:
    header, extract = image.header, image.extract
    series = db.value("SELECT id FROM series WHERE key = ?", header.series)
    series = series or db.execute("INSERT INTO series (key) VALUES (?)", header.series).lastrowid
    position = None if header.affine is None else position_of(header.affine)
    place = image.frame, series, header.study, header.role, position, header.instance
    if extract is None:
        return *place, *[None] * 6
    geometry = {
        "shape": extract.shape,
        "frames": image.frames,
        "spacing": header.spacing,
        "affine": None if header.affine is None else header.affine[:3].round(8).tolist(),
    }
    pixels = extract.digest, extract.stored_digest, extract.mean
    return *place, *pixels, header.uid, header.frame_of_reference, json.dumps(geometry)


def _drop_empty_series(db: Database, series: list[int]) -> None:
    in_use = "EXISTS (SELECT 1 FROM images WHERE images.series = series.id)"
    db.execute(f"DELETE FROM series WHERE id {AMONG} AND NOT {in_use}", listed(set(series)))
