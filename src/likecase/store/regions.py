"""Write, look up and delete the catalog's regions."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likecase.arrays import Booleans, Floats, Integers
from likecase.errors import QueryError
from likecase.geometry import bounding_box
from likecase.records import Origin, Region
from likecase.store.database import AMONG, Database, listed

OUTLINED = "origin != 'automatic'"
"""SQL for regions that a person drew, here or elsewhere."""
OWN_WORK = "(origin = 'drawn' OR edited)"
"""SQL for regions that no file or algorithm could bring back."""


@dataclass(frozen=True, eq=False)
class NewRegion:
    mask: Booleans
    origin: Origin
    label: str | None = None
    key: str = ""
    """Regions on neighbouring slices can be one lesion only if key and label agree."""
    file: bytes | None = None
    edited: bool = False


def insert(db: Database, image: int, new: NewRegion, shape: Floats, vector: Floats | None) -> int:
    x0, y0, x1, y1 = box = bounding_box(new.mask)
    crop = new.mask[y0:y1, x0:x1]
    region: int = db.value(
        "INSERT INTO regions (image, origin, file, key, label, edited, area, x0, y0, x1, y1, mask,"
        " shape) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        *(image, new.origin, new.file, new.key, new.label, new.edited, int(crop.sum()), *box),
        *(zlib.compress(np.packbits(crop).tobytes()), shape.astype("<f4").tobytes()),
    )
    if vector is not None:
        db.execute("INSERT INTO region_vectors VALUES (?, ?)", region, vector.astype("<f2").data)
    return region


def select(db: Database, condition: str, *values: object) -> list[Region]:
    """Return the regions that meet an SQL condition on the `regions` table."""
    rows = db.execute(
        "SELECT id, image, origin, label, coalesce(lesion, id), x0, y0, x1, y1, mask,"
        f" (SELECT geometry FROM images WHERE images.id = image) FROM regions WHERE {condition}",
        *values,
    )
    found = []
    for region, image, origin, label, lesion, x0, y0, x1, y1, mask, geometry in rows:
        bits = np.frombuffer(zlib.decompress(mask), np.uint8)
        crop = np.unpackbits(bits, count=(y1 - y0) * (x1 - x0)).view(bool).reshape(y1 - y0, -1)
        box, shape = (x0, y0, x1, y1), tuple(json.loads(geometry)["shape"])
        found.append(Region(region, image, origin, label, box, lesion, crop, shape))
    return found


def fetch(db: Database, ids: Sequence[int] | Integers) -> list[Region]:
    """Return regions in the order of their ids, all of which must exist."""
    found = {region.id: region for region in select(db, f"id {AMONG}", listed(ids))}
    try:
        return [found[region] for region in ids]
    except KeyError as error:
        raise QueryError(f"there is no region {error.args[0]} in this archive") from None


def owners(db: Database) -> tuple[Integers, Integers]:
    """Return the ids of the regions that have a vector, ascending, and the image of each."""

    def read() -> tuple[Integers, Integers]:
        pairs = db.ids("SELECT id << 32 | image FROM region_vectors JOIN regions USING (id)")
        return pairs >> 32, pairs & 0xFFFFFFFF

    newest = db.value("SELECT max(id) FROM region_vectors")
    return db.cached(("owners", newest), read, until="region_removals")


def as_new(db: Database, region: Region) -> NewRegion:
    """Return what it takes to store a region again, on another image or with another mask."""
    sql = "SELECT key, file, edited FROM regions WHERE id = ?"
    key, file, edited = db.execute(sql, region.id).fetchone()
    return NewRegion(region.mask, region.origin, region.label, key, file, bool(edited))


def delete(db: Database, condition: str, *values: object) -> None:
    if db.execute(f"DELETE FROM regions WHERE {condition}", *values).rowcount:
        db.count("region_removals")
