"""Store bare vectors by the thousand, with one statement a table instead of several an image."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from likecase.arrays import Floats
from likecase.records import Fields
from likecase.store import fields, images, terms
from likecase.store.database import AMONG, Database, listed

Key = TypeVar("Key", str, bytes)


class Described(NamedTuple):
    path: bytes
    frame: int
    series: str
    fields: Fields


def store_vectors(db: Database, vectors: Floats, rows: Sequence[Described]) -> int:
    """Return how many are new. One that replaces another takes over its labels and notes."""
    newest = _last_id(db, "sources")
    sources = _numbered(db, "sources", "path", [row.path for row in rows])
    places = ((sources[row.path], row.frame) for row in rows)
    older = [_older(db, source, page) if source <= newest else None for source, page in places]
    earlier = fields.layers_of(db, [image for image, _ in filter(None, older)])
    new: dict[int, tuple[Described, bytes, fields.Layers]] = {}
    successors: dict[int, int] = {}
    first = _last_id(db, "images") + 1
    for row, vector, former in zip(rows, map(bytes, vectors), older, strict=True):
        layers: fields.Layers = {"header": row.fields}
        if former:
            image, held = former
            if held == vector and earlier[image]["header"] == row.fields:
                continue
            layers = earlier[image] | layers
            successors[image] = first + len(new)
        new[first + len(new)] = row, vector, layers

    # A page holds one image at a time, and the old one is needed until its notes have moved.
    db.execute(f"UPDATE images SET page = -1 - page WHERE id {AMONG}", listed(successors))
    series = _numbered(db, "series", "key", [row.series for row, _, _ in new.values()])
    db.execute_many(
        "INSERT INTO images (id, source, series, member, page, frame, instance, role, patient,"
        " issuer, fields, layers) VALUES (?1, ?2, ?3, '', ?4, ?4, ?4, 'scan', ?5, ?6, ?7, ?8)",
        (
            (image, sources[row.path], series[row.series], row.frame, *fields.as_columns(layers))
            for image, (row, _, layers) in new.items()
        ),
    )
    db.execute_many("INSERT INTO image_vectors VALUES (?, ?)", ((i, new[i][1]) for i in new))
    terms.post(db, ((image, fields.merged(new[image][2])) for image in new))
    db.count("images", len(new))
    db.execute_many("UPDATE members SET image = ?2 WHERE image = ?1", successors.items())
    images.delete(db, list(successors))
    return len(new)


def _older(db: Database, source: int, page: int) -> tuple[int, bytes] | None:
    """Return the id and the vector of the image that is at a page already."""
    found: tuple[int, bytes] | None = db.execute(
        "SELECT id, vector FROM images JOIN image_vectors USING (id)"
        " WHERE source = ? AND member = '' AND page = ?",
        *(source, page),
    ).fetchone()
    return found


def _numbered(db: Database, table: str, column: str, keys: list[Key]) -> dict[Key, int]:
    """Return each key's id, which it is given if it has none."""
    distinct = list(dict.fromkeys(keys))
    marks = ", ".join("?" * len(distinct))
    sql = f"SELECT {column}, id FROM {table} WHERE {column} IN ({marks})"
    held = dict(db.execute(sql, *distinct))
    new = (key for key in distinct if key not in held)
    numbers = {key: number for number, key in enumerate(new, _last_id(db, table) + 1)}
    db.execute_many(f"INSERT INTO {table} ({column}, id) VALUES (?, ?)", numbers.items())
    return held | numbers


def _last_id(db: Database, table: str) -> int:
    return int(db.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0)
