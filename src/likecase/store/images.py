"""Look up the catalog's images, with their series. `filing.py` writes them."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from likecase.arrays import Affine, Floats, Integers
from likecase.errors import QueryError
from likecase.patient_ids import PatientId
from likecase.records import Fields, Hit, Location, Placement, Role, image_name
from likecase.store.database import AMONG, Database, batches, listed, marks
from likecase.store.fields import HEADER, Layers, joined, merged
from likecase.store.patients import PATIENT_KEY, WITH_IDENTITY
from likecase.store.sources import location_of

PICTURED = 500
"""How many hits carry their thumbnail."""
RECORDS = (
    f"{WITH_IDENTITY} JOIN series ON series.id = series LEFT JOIN studies ON studies.id = study"
)
LAYERS = (
    "printf('[%s,%s,%s,%s]', coalesce(identities.fields, 0), coalesce(studies.fields, 0),"
    " series.fields, images.fields)"
)
IN_ORDER = (
    "ORDER BY series, row_number() OVER "
    "(PARTITION BY series, round(position, 2) ORDER BY instance, images.id), position"
)
"""Within a series by position, with time as the slowest index."""
IN_PLACE = "displaced IS NULL"

_DEFAULTS = vars(Hit(0, "", 0, {}))

Ids = Sequence[int] | Integers


@dataclass(eq=False)
class StoredImage:
    """An image's row in the catalog, with the fields of its patient, study and series."""

    id: int
    source: int
    stored_path: bytes
    member: str
    page: int
    frame: int
    displaced: int | None
    """Once its file has lost these pixels: the highest image id at that time."""
    series: int
    study: int | None
    patient: int | None
    patient_key: int
    """Equal for one patient's images. Each series of an unknown patient stands for one."""
    role: Role
    position: float | None
    digest: bytes | None
    """None for a vector that was made elsewhere."""
    stored_digest: bytes | None
    mean: float | None
    uid: str | None
    frame_of_reference: str | None
    geometry_json: str | None
    layers_json: str

    @property
    def path(self) -> Location:
        return location_of(self.stored_path)

    @property
    def layers(self) -> Layers:
        return joined(self.layers_json)

    @property
    def fields(self) -> Fields:
        return merged(self.layers)

    @property
    def header_patient(self) -> PatientId | None:
        return PatientId.of(self.layers.get(HEADER, {}))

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

    @cached_property
    def placement(self) -> Placement:
        if self.shape is None:
            raise QueryError(f"image {self.id} was added as a vector, and has no pixels")
        frames = self._geometry["frames"]
        name, keys = image_name(self.path, self.frame, frames), (self.uid, self.frame_of_reference)
        return Placement(name, self.shape, self.frame, frames, self.affine, *keys, self.spacing)

    def as_hit(self, **found: Any) -> Hit:
        """Return the image as a hit. `found` sets further attributes of it."""
        own: dict[str, Any] = {"id": self.id, "path": self.path, "frame": self.frame}
        own["fields"] = self.fields
        if self.geometry_json:
            own |= {"shape": self.shape, "affine": self.affine, "spacing": self.spacing}
        hit = object.__new__(Hit)  # A frozen dataclass takes five times as long to construct.
        vars(hit).update(
            _DEFAULTS, details={}, series=self.series, displaced=self.displaced is not None
        )
        vars(hit).update(own, **found)
        return hit

    @property
    def _geometry(self) -> dict[str, Any]:
        return _parsed(self.geometry_json or "{}")

    def _pair(self, name: str) -> tuple[Any, Any] | None:
        pair = self._geometry.get(name)
        return (pair[0], pair[1]) if pair else None


_parsed: Callable[[str], dict[str, Any]] = lru_cache(1024)(json.loads)
"""Pictures of one size have the same geometry, and one image's is asked for several times."""


class Grouping(NamedTuple):
    """What it takes to keep one hit for each series or patient."""

    role: Role
    series: int
    patient_key: int


class Stack(NamedTuple):
    """A series' slices in anatomical order, with no more of each than matching needs."""

    series: int
    ids: Integers
    positions: Floats
    """In mm, or NaN."""
    instances: tuple[int, ...]
    roles: tuple[Role, ...]
    digests: tuple[bytes | None, ...]
    stored_digests: tuple[bytes | None, ...]


class Images:
    """Looks up stored images. Every array of ids that it returns ascends."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def ids(self) -> Integers:
        return self._db.ids("SELECT id FROM images")

    @property
    def last_id(self) -> int:
        """The highest id that was ever given out."""
        return self._db.last_id("images")

    def get(self, image: int) -> StoredImage:
        return self.fetch([image])[0]

    def hit(self, image: int) -> Hit:
        """Return an image with its thumbnail."""
        with self._db.read():
            return self.get(image).as_hit(thumbnail=self.thumbnails([image]).get(image))

    def fetch(self, ids: Ids) -> list[StoredImage]:
        """Return images in the order of their ids, all of which must exist."""
        found = {image.id: image for image in self.existing(ids)}
        try:
            return [found[image] for image in ids]
        except KeyError as error:
            raise QueryError(
                f"there is no image {error.args[0]} in this archive", code="unknown_id"
            ) from None

    def checked(self, ids: Ids) -> Integers:
        """Return ids once each, all of which must exist."""
        found = self._db.ids(f"SELECT id FROM images WHERE id {AMONG}", listed(ids))
        if len(found) < len(set(ids)):
            self.fetch(ids)
        return found

    def existing(self, ids: Ids) -> list[StoredImage]:
        """Return those of the images that are still there, by id."""
        return self._select(f"images.id {AMONG}", listed(ids))

    def with_position(self, ids: Ids) -> list[StoredImage]:
        """Return those of the images that have a place along their series."""
        return self._select(f"images.id {AMONG} AND position NOT NULL", listed(ids))

    def layers(self, ids: Ids | None = None) -> Iterator[tuple[int, Layers]]:
        """Yield the fields of some images, or of all, by origin."""
        condition, values = ("1", ()) if ids is None else (f"images.id {AMONG}", (listed(ids),))
        sql = f"SELECT images.id, {LAYERS} FROM {RECORDS} WHERE {condition}"
        return ((image, joined(stored)) for image, stored in self._db.execute(sql, *values))

    def thumbnails(self, ids: Ids) -> dict[int, bytes]:
        sql = f"SELECT id, jpeg FROM thumbnails WHERE id {AMONG}"
        return dict(self._db.execute(sql, listed(ids)))

    def groupings(self, ids: Ids) -> dict[int, Grouping]:
        sql = f"SELECT images.id, role, series, {PATIENT_KEY} FROM {WITH_IDENTITY} WHERE images.id"
        return {i: Grouping(*rest) for i, *rest in self._db.execute(f"{sql} {AMONG}", listed(ids))}

    def means(self) -> tuple[Integers, Floats]:
        """Return the images that have pixels, in no order, and the mean value of each."""
        rows = self._db.execute("SELECT id, mean FROM images WHERE mean IS NOT NULL")
        table = np.fromiter(rows, [("id", np.int64), ("mean", np.float64)])
        return table["id"], table["mean"]

    # By file

    def at(self, location: Location) -> list[StoredImage]:
        """Return the images that a file holds, by frame."""
        source = "source = (SELECT id FROM sources WHERE path = ?)"
        return self._select(f"{source} AND {IN_PLACE} ORDER BY frame", os.fsencode(location))

    def at_frames(self, places: Sequence[tuple[int, int]]) -> dict[tuple[int, int], StoredImage]:
        """Return the images that are at any of these (source, frame)."""
        wanted = (
            "SELECT images.id FROM json_each(?) CROSS JOIN images"
            " ON source = value >> 31 AND member = '' AND page = value & 0x7FFFFFFF"
        )
        packed = listed(source << 31 | frame for source, frame in places)
        found = self._select(f"images.id IN ({wanted})", packed)
        return {(image.source, image.frame): image for image in found}

    def in_member(
        self, source: int, member: str, *, only_displaced: bool = False
    ) -> list[StoredImage]:
        """Return the images of one file or zip member, displaced ones too, by page."""
        condition = f"source = ? AND member = ? AND NOT (? AND {IN_PLACE}) ORDER BY page, images.id"
        return self._select(condition, source, member, only_displaced)

    def of_sources(self, sources: Iterable[int], *, displaced: bool = False) -> Integers:
        """Return the images that these files hold; with `displaced`, also those that they held."""
        sql = f"SELECT id FROM images WHERE source {AMONG} AND (? OR {IN_PLACE})"
        return self._db.ids(sql, listed(sources), displaced)

    def by_source(self, ids: Ids) -> dict[int, list[int]]:
        """Group images by their file, in the order of its frames."""
        sql = f"SELECT source, id FROM images WHERE id {AMONG} ORDER BY source, frame"
        rows = groupby(self._db.execute(sql, listed(ids)), key=itemgetter(0))
        return {source: [image for _, image in own] for source, own in rows}

    def displaced(self) -> list[StoredImage]:
        """Return the images that their files no longer hold."""
        return self._select("displaced IS NOT NULL")

    # By pixels and header

    def with_pixels(self, *digests: bytes | None) -> list[StoredImage]:
        """Return the images whose pixels, upright or as stored, have one of these digests."""
        among = f"IN ({marks(digests)})"
        condition = f"digest {among} OR stored_digest {among} ORDER BY images.id"
        return self._select(condition, *digests, *digests)

    def with_copies(self, ids: Ids) -> Integers:
        """Return those of the images whose pixels, upright or as stored, another has too."""
        own = "(own.digest, own.stored_digest)"
        same = f"digest IN {own} OR stored_digest IN {own}"
        other = f"SELECT 1 FROM images WHERE id != own.id AND ({same})"
        sql = f"SELECT id FROM images own WHERE id {AMONG} AND EXISTS ({other})"
        return self._db.ids(sql, listed(ids))

    def holders(
        self, digests: Sequence[bytes], uids: Collection[str]
    ) -> dict[tuple[int, str], Location]:
        """Return the (source, member) of each image with one of these digests or UIDs."""
        select = "SELECT DISTINCT source, member, (SELECT path FROM sources WHERE id = source)"
        by_uid = f"{select} FROM images WHERE uid {AMONG}"
        rows = self._db.execute(by_uid, listed(uids)).fetchall() if uids else []
        for batch in batches(digests):
            sql = f"{select} FROM images WHERE digest IN ({marks(batch)})"
            rows += self._db.execute(sql, *batch)
        return {(source, member): location_of(path) for source, member, path in rows}

    def with_later_copies(self, sources: Iterable[int]) -> Integers:
        """Return those of some files' images whose pixels were added again from another file."""
        return self._db.ids(
            f"SELECT id FROM images own WHERE source {AMONG} AND role != 'blank' AND EXISTS (SELECT"
            " 1 FROM images WHERE digest = own.digest AND id > own.id AND source != own.source)",
            listed(sources),
        )

    def referred_to(self, uids: Collection[str], space: str | None) -> list[StoredImage]:
        """Return the series with one of these UIDs, or else the scans in a frame of reference."""
        series = f"series IN (SELECT series FROM images WHERE uid {AMONG})"
        return self._select(f"{series} AND {IN_PLACE}", listed(uids)) or self._select(
            f"frame_of_reference = ? AND role = 'scan' AND {IN_PLACE}", space
        )

    def any_referred_to(self, uids: Collection[str], space: str, *, after: int) -> bool:
        """Tell whether a later image has one of these UIDs, or this frame of reference."""
        sql = f"SELECT 1 FROM images WHERE +id > ? AND (uid {AMONG} OR frame_of_reference = ?)"
        return bool(self._db.value(f"{sql} LIMIT 1", after, listed(uids), space))

    # By series and study

    def in_series(self, series: int) -> list[StoredImage]:
        """Return a series in anatomical order."""
        return self._select(f"series = ? {IN_ORDER}", series)

    def slices_beyond(self, image: StoredImage, least: float) -> dict[int, float]:
        """Return the nearest slice on each side that is `least` mm away or more, with its offset.

        One that is thrice as far, and more than 10 mm, does not count.
        """
        held: dict[int, tuple[Integers, Floats]] = self._db.cached("positions", dict)
        if image.series not in held:
            sql = f"SELECT position, id FROM images WHERE series = ? AND {IN_PLACE}"
            rows = sorted(self._db.execute(f"{sql} AND position NOT NULL", image.series))
            held[image.series] = np.array([r[1] for r in rows]), np.array([r[0] for r in rows])
        ids, positions = held[image.series]
        offsets = positions - (image.position or 0)
        sides = offsets.searchsorted(-least, "right") - 1, offsets.searchsorted(least)
        near = [i for i in sides if 0 <= i < len(ids) and abs(offsets[i]) <= max(3 * least, 10)]
        return {int(ids[i]): float(offsets[i]) for i in near}

    def stacks(self, series: Iterable[int] | Integers) -> list[Stack]:
        rows = self._db.execute(
            "SELECT series, id, position, instance, role, digest, stored_digest FROM images"
            f" WHERE series {AMONG} {IN_ORDER}",
            listed(series),
        )
        stacks = []
        for number, slices in groupby(rows, key=itemgetter(0)):
            _, ids, positions, *rest = zip(*slices, strict=True)
            stacks.append(Stack(number, np.array(ids), np.array(positions, float), *rest))
        return stacks

    def of_series(self, series: Iterable[int], *, studies: Iterable[int] = ()) -> Integers:
        """Return the images of some series, and of some studies."""
        wanted = f"SELECT value FROM json_each(?) UNION SELECT id FROM series WHERE study {AMONG}"
        sql = f"SELECT id FROM images WHERE series IN ({wanted})"
        return self._db.ids(sql, listed(series), listed(studies))

    def series_of(self, ids: Ids) -> Integers:
        return self._db.ids(f"SELECT DISTINCT series FROM images WHERE id {AMONG}", listed(ids))

    def studies_of(self, ids: Ids) -> list[int]:
        series = f"SELECT series FROM images WHERE id {AMONG}"
        sql = f"SELECT DISTINCT study FROM series WHERE id IN ({series}) AND study NOT NULL"
        return self._db.column(sql, listed(ids))

    def in_longer_series(self) -> Integers:
        """Return the images that are not alone in their series."""
        several = "SELECT series FROM images GROUP BY series HAVING count(*) > 1"
        return self._db.ids(f"SELECT id FROM images WHERE series IN ({several})")

    def keys_of(self, series: int) -> tuple[str, str | None]:
        """Return the `Header.series` and `Header.study` of a series."""
        sql = "SELECT key, (SELECT key FROM studies WHERE id = study) FROM series WHERE id = ?"
        keys: tuple[str, str | None] = self._db.execute(sql, series).fetchone()
        return keys

    def series_with_keys(self, keys: Iterable[str]) -> list[int]:
        return self._db.column(f"SELECT id FROM series WHERE key {AMONG}", listed(keys))

    def studies_with_keys(self, keys: Iterable[str]) -> list[int]:
        return self._db.column(f"SELECT id FROM studies WHERE key {AMONG}", listed(keys))

    def _select(self, condition: str, *values: object) -> list[StoredImage]:
        rows = self._db.execute(
            "SELECT images.id, source, (SELECT path FROM sources WHERE sources.id = source),"
            f" member, page, frame, displaced, series, study, patient, {PATIENT_KEY}, role,"
            " position, digest, stored_digest, mean, uid, frame_of_reference, geometry,"
            f" {LAYERS} FROM {RECORDS} WHERE {condition}",
            *values,
        )
        return [StoredImage(*row) for row in rows]
