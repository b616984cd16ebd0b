"""Encoders, and what each has made of the images and regions.

An encoder has one table for each kind of descriptor. So a search reads no other encoder's rows,
and retiring one is quick. Searches use one encoder; a second exists while re-encoding.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from likecase.arrays import Booleans, Integers, contains
from likecase.errors import ArchiveError, QueryError
from likecase.records import Encoding, plain_name
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import Ids
from likecase.store.index import updating
from likecase.store.index.table import VectorKind, VectorTable, table_of
from likecase.store.places import PlaceSet
from likecase.store.regions import OUTLINED
from likecase.store.vectors import VectorSet

DescriptorKind = Literal["image", "patches", "details", "places", "region", "close_up"]
OWNERS: dict[DescriptorKind, str] = {
    "image": "images",
    "patches": "images",
    "details": "images",
    "places": "images",
    "region": "regions",
    "close_up": "regions",
}
LISTED = "details", "places", "region", "close_up"
"""The kinds whose ids a search reads whole."""
FROM_THUMBNAIL = 0
"""The revision of descriptors that were made without the original."""


@dataclass(frozen=True)
class EncoderRecord:
    """What pins an encoder. A preset's name is enough; a custom model needs the last three."""

    name: str
    dimensions: int
    vector_type: str = "<f2"
    model: str | None = None
    preprocessing: str | None = None
    projection: bytes | None = None


class Outlines(NamedTuple):
    """The regions that have a vector. The arrays are in step, by ascending id."""

    ids: Integers
    images: Integers
    lesions: Integers
    areas: Integers
    """In pixels, where `spans_slices`."""
    seen: Booleans
    """Whether each has a close-up."""
    spans_slices: bool
    """Whether any lesion has several regions."""


class Descriptors:
    """One encoder's vectors, patch codes and places, with their indexes."""

    def __init__(self, db: Database, encoder: int, *, complete: bool = True) -> None:
        self._db, self.id = db, encoder
        self._tables = {kind: table_of(encoder, kind) for kind in OWNERS}
        tables = [VectorTable(db, encoder, k, complete=complete) for k in get_args(VectorKind)]
        self.index_paths = [updating.path_of(table) for table in tables]
        self.image_vectors, self.region_vectors, self.close_ups = map(VectorSet, tables)
        self.places = PlaceSet(tables[0])
        self.indexes: dict[str, VectorSet | PlaceSet] = {
            "image vectors": self.image_vectors,
            "region vectors": self.region_vectors,
            "close-ups": self.close_ups,
            "places": self.places,
        }

    @property
    def name(self) -> str | None:
        """The encoder's name; None until the archive's first image."""
        name: str | None = self._db.steady_value(f"SELECT name FROM encoders WHERE id = {self.id}")
        return name

    @property
    def dimensions(self) -> int | None:
        sql = f"SELECT dimensions FROM encoders WHERE id = {self.id}"
        size: int | None = self._db.steady_value(sql)
        return size

    @property
    def encoder(self) -> EncoderRecord | None:
        row = self._db.execute("SELECT * FROM encoders WHERE id = ?", self.id).fetchone()
        return EncoderRecord(*row[1:]) if row and row[1] else None

    def claim(self, encoder: EncoderRecord) -> None:
        """Record what makes these vectors, or refuse to mix in another kind."""
        sql = "SELECT name, dimensions FROM encoders WHERE id = ?"
        name, dimensions = self._db.execute(sql, self.id).fetchone()
        if name is None:
            self.record(encoder)
        elif (name, dimensions) != (encoder.name, encoder.dimensions):
            raise ArchiveError(
                f"{self._db.folder} holds {dimensions}-d {name} vectors, which cannot be compared "
                f"with {encoder.dimensions}-d {encoder.name} ones; use another archive, or add "
                "again if this one has just been re-encoded"
            )

    def record(self, encoder: EncoderRecord) -> None:
        columns = "name, dimensions, vector_type, model, preprocessing, projection"
        sql = f"UPDATE encoders SET ({columns}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
        self._db.execute(sql, *astuple(encoder), self.id)

    def patch_codes(self, ids: Ids, kind: DescriptorKind = "patches") -> dict[int, bytes]:
        sql = f"SELECT id, data FROM {self._tables[kind]} WHERE id {AMONG}"
        return dict(self._db.execute(sql, listed(ids)))

    def put_images(self, encodings: Mapping[int, Encoding], *, revision: int) -> None:
        """Store images' descriptors, with the `revision` of the rules that read and showed them."""
        self.put("image", ((i, e.vector.tobytes()) for i, e in encodings.items()), revision)
        self.put("patches", ((i, e.codes) for i, e in encodings.items() if e.codes), revision)
        self.put("places", ((i, e.places) for i, e in encodings.items() if e.places), revision)
        self.put("details", ((i, e.details) for i, e in encodings.items() if e.details), revision)

    def put_close_ups(self, vectors: Mapping[int, bytes]) -> None:
        """Store regions' close-up vectors, which may come in any order."""
        newest = self._db.value(f"SELECT max(id) FROM {self._tables['close_up']}")
        if min(vectors, default=math.inf) < (newest or 0):
            self._db.count("region_removals")  # Has the index compared with them id by id.
        self.put("close_up", vectors.items())

    def put(
        self, kind: DescriptorKind, rows: Iterable[tuple[int, bytes]], revision: int = 1
    ) -> None:
        """Store (image or region, bytes). A descriptor that is there already stays as it is."""
        sql = f"INSERT OR IGNORE INTO {self._tables[kind]} VALUES (?, ?, {int(revision)})"
        self._db.execute_many(sql, rows)

    def copy_images(self, other: "Descriptors", ids: Ids) -> None:
        """Take over the descriptors that the same encoder made earlier."""
        for kind in (kind for kind, owners in OWNERS.items() if owners == "images"):
            select = f"SELECT * FROM {other._tables[kind]} WHERE id {AMONG}"
            self._db.execute(f"INSERT OR IGNORE INTO {self._tables[kind]} {select}", listed(ids))

    def having(self, kind: DescriptorKind, ids: Ids) -> Integers:
        """Return those of the images or regions that have a descriptor, ascending."""
        return self._db.ids(f"SELECT id FROM {self._tables[kind]} WHERE id {AMONG}", listed(ids))

    def detailed_images(self) -> Integers:
        """Return the images that have finer patches, ascending."""
        sql = f"SELECT id FROM {self._tables['details']}"
        key = "detailed", self.id, self._db.last_id("images")
        return self._db.cached(key, lambda: self._db.ids(sql), until="image_removals")

    def images_before(self, revision: int) -> Integers:
        """Return the images that were described under an earlier revision, ascending."""
        return self._db.ids(f"SELECT id FROM {self._tables['image']} WHERE revision < ?", revision)

    def undescribed_images(self) -> Integers:
        sql = f"SELECT id FROM images WHERE id NOT IN (SELECT id FROM {self._tables['image']})"
        return self._db.ids(sql)

    def undescribed_regions(self) -> Integers:
        """Return the outlines that lack a vector, though their image has patch codes."""
        return self._db.ids(
            f"SELECT id FROM regions WHERE {OUTLINED}"
            f" AND id NOT IN (SELECT id FROM {self._tables['region']})"
            f" AND image IN (SELECT id FROM {self._tables['patches']})"
        )

    def outlines(self) -> Outlines:
        """Return the regions that have a vector, cached until they change."""
        db, regions, close_ups = self._db, self._tables["region"], self._tables["close_up"]

        def column(sql: str, ids: Integers) -> Integers:
            """Read a number for each region, from an index that covers it."""
            every, values = db.pairs(f"SELECT id, {sql} FROM regions")
            return np.asarray(values[every.searchsorted(ids)])

        def read() -> Outlines:
            ids, seen = (db.ids(f"SELECT id FROM {table}") for table in (regions, close_ups))
            lesions = column("coalesce(lesion, id)", ids)
            spans = bool((lesions != ids).any())
            areas = column("area", ids) if spans else np.ones_like(ids)
            return Outlines(ids, column("image", ids), lesions, areas, contains(seen, ids), spans)

        state = db.steady_value(
            f"SELECT json_array((SELECT max(id) FROM {regions}), (SELECT max(id) FROM {close_ups}),"
            " (SELECT value FROM settings WHERE name = 'links'))"
        )
        return db.cached(("outlines", self.id, state), read, until="region_removals")


class Encoders:
    """The current encoder's descriptors, and those that a re-encoding is making."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._held: Descriptors | None = None

    @property
    def current(self) -> Descriptors:
        """The descriptors that searches use, as this thread's transaction sees them."""
        held, number = self._held, self._db.steady_value("SELECT min(id) FROM encoders")
        if held is None or held.id != number:
            held = self._held = Descriptors(self._db, number)
        return held

    @property
    def pending(self) -> Descriptors | None:
        """Those that a re-encoding is making, or was when it stopped."""
        ids = self._db.column("SELECT id FROM encoders ORDER BY id")
        return Descriptors(self._db, ids[1], complete=False) if ids[1:] else None

    def holds(self, descriptors: Descriptors) -> bool:
        """Tell whether an encoder is still current or pending."""
        return bool(self._db.value("SELECT 1 FROM encoders WHERE id = ?", descriptors.id))

    def create(self, encoder: EncoderRecord | None = None) -> Descriptors:
        """Make an encoder's empty tables. It is current if it is the first, and else pending."""
        number = self._db.value("INSERT INTO encoders DEFAULT VALUES RETURNING id")
        for kind, owners in OWNERS.items():
            self._db.execute(
                f"CREATE TABLE IF NOT EXISTS {table_of(number, kind)} ("
                f"id INTEGER PRIMARY KEY REFERENCES {owners} ON DELETE CASCADE,"
                " data BLOB NOT NULL, revision INTEGER NOT NULL DEFAULT 1)"
            )
        for table in (table_of(number, kind) for kind in LISTED):
            self._db.execute(f"CREATE INDEX {table}_ids ON {table} (id)")  # Far shorter to read.
        made = Descriptors(self._db, number, complete=False)
        if encoder is not None:
            made.record(encoder)
        return made

    def drop(self, descriptors: Descriptors) -> None:
        """Delete an encoder's descriptors. If it was current, the pending one now is."""
        for kind in OWNERS:
            self._db.execute(f"DROP TABLE {table_of(descriptors.id, kind)}")
        self._db.execute("DELETE FROM encoders WHERE id = ?", descriptors.id)
        # An index that was built meanwhile is then compared with the catalog id by id.
        for counter in ("image_removals", "region_removals", "metrics"):
            self._db.count(counter)

    def delete_other_indexes(self) -> None:
        """Delete the index files of all but the current encoder."""
        current = self.current
        own = {path.stem for path in (*current.index_paths, *current.places.paths())}
        for pattern in ("*.index", "*.draft"):
            for path in self._db.folder.glob(pattern):
                if path.stem not in own:
                    path.unlink(missing_ok=True)

    def forget(self) -> None:
        """Let go of the vectors that are held in memory."""
        self._held = None


class Metrics:
    """The learned metrics, packed, by field."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @property
    def version(self) -> int:
        """Changes when examples that a metric may hold are removed."""
        return int(self._db.setting("region_removals") or 0)

    def fields(self) -> list[str]:
        return self._db.column("SELECT field FROM metrics ORDER BY field")

    def get(self, field: str) -> tuple[bytes, int] | None:
        """Return a metric, and the encoder whose vectors it was fitted to."""
        sql = "SELECT model, encoder FROM metrics WHERE field = ?"
        found: tuple[bytes, int] | None = self._db.execute(sql, field).fetchone()
        return found

    def save(self, field: str, packed: bytes, encoder: int) -> None:
        with self._db.write():
            self._db.execute("REPLACE INTO metrics VALUES (?, ?, ?)", field, packed, encoder)
            self._db.count("metrics")

    def delete(self, field: str) -> None:
        """Delete a metric, even if no image has its field any more."""
        with self._db.write():
            name, held = str(field).strip().lower(), self.fields()
            alike = (
                [name] if name in held else [n for n in held if plain_name(n) == plain_name(name)]
            )
            if not alike:
                raise QueryError(f"no metric has been learned for {field}")
            self._db.execute("DELETE FROM metrics WHERE field = ?", alike[0])
            self._db.count("metrics")
