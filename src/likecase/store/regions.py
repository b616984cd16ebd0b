"""Write, look up and delete the catalog's regions."""

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers
from likecase.errors import QueryError
from likecase.records import MEASUREMENTS, Box, Location, Region, RegionRecord
from likecase.store.database import AMONG, Database, listed, marks
from likecase.store.images import Ids
from likecase.store.sources import location_of

OUTLINED = "origin != 'automatic'"
"""SQL for regions that a person drew, here or elsewhere."""
SEGMENTED = (
    "(id IN corrected OR EXISTS"
    " (SELECT 1 FROM regions WHERE image = images.id AND origin = 'automatic'))"
)
"""SQL for images that have automatic regions, or had until a person changed them."""

Structure = tuple[str, str | None]
"""A key and a label. Regions on neighbouring slices can be one lesion only if both agree."""


class StoredShapes(NamedTuple):
    """One row a region, image after image."""

    regions: Integers
    images: Integers
    series: Integers
    vectors: Floats


class StoredSection(NamedTuple):
    """An outline, with what it takes to tell which structure it is part of."""

    image: int
    key: str
    label: str | None
    source: bytes | int
    """The mask file that it came from, or else its lesion."""
    box: Box
    crop: Booleans


def pack_crop(crop: Booleans) -> bytes:
    return zlib.compress(np.packbits(crop).tobytes())


def unpack_crop(packed: bytes, box: Box) -> Booleans:
    """Undo `pack_crop`, for the mask inside a box."""
    x0, y0, x1, y1 = box
    bits = np.frombuffer(zlib.decompress(packed), np.uint8)
    return np.unpackbits(bits, count=(y1 - y0) * (x1 - x0)).view(bool).reshape(y1 - y0, -1)


class Regions:
    """Stores and looks up regions, their lesions, and the files that they came from."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, region: int) -> Region:
        return self.fetch([region])[0]

    def fetch(self, ids: Ids) -> list[Region]:
        """Return regions in the order of their ids, all of which must exist."""
        found = {region.id: region for region in self.existing(ids)}
        try:
            return [found[region] for region in ids]
        except KeyError as error:
            raise QueryError(
                f"there is no region {error.args[0]} in this archive", code="unknown_id"
            ) from None

    def existing(self, ids: Ids) -> list[Region]:
        return self._select(f"id {AMONG}", listed(ids))

    def on(self, images: Ids, *, only: Ids | None = None) -> list[Region]:
        """Return the regions of some images; with `only`, those that have one of these ids."""
        condition, values = ("1", ()) if only is None else (f"+id {AMONG}", (listed(only),))
        order = "ORDER BY image, id"
        return self._select(f"image {AMONG} AND {condition} {order}", listed(images), *values)

    def records(self, image: int) -> dict[int, RegionRecord]:
        """Return all that is stored of an image's regions, by id."""
        rows = self._db.execute(
            "SELECT id, x0, y0, x1, y1, mask, origin, label, key, file, edited,"
            " coalesce(first_id, id), (SELECT json_group_array(region_imports.file)"
            " FROM region_imports WHERE region = id) FROM regions WHERE image = ? ORDER BY id",
            image,
        )
        found = {}
        for region, *corners, mask, origin, label, key, file, edited, first_id, givers in rows:
            box = tuple(corners)
            found[region] = RegionRecord(
                *(box, unpack_crop(mask, box), origin, label, key),
                file=file and os.fsdecode(file),
                edited=bool(edited),
                first_id=first_id,
                given_by=frozenset(json.loads(givers)),
            )
        return found

    def labels(self, ids: Ids) -> dict[int, str | None]:
        return dict(
            self._db.execute(f"SELECT id, label FROM regions WHERE id {AMONG}", listed(ids))
        )

    def labels_on(self, images: Ids) -> list[str]:
        sql = f"SELECT DISTINCT label FROM regions WHERE image {AMONG} AND label IS NOT NULL"
        return self._db.column(sql, listed(images))

    def counts(self) -> dict[str, int]:
        """Return how many regions there are of each origin."""
        return dict(self._db.execute("SELECT origin, count(*) FROM regions GROUP BY origin"))

    def largest_outlines(self) -> dict[int, int]:
        """Return the largest outline of each image that has one."""
        sql = f"SELECT image, id, max(area) FROM regions WHERE {OUTLINED} GROUP BY image"
        return {image: region for image, region, _ in self._db.execute(sql)}

    def images_in_outlined_series(self, *, without_organs: bool = False) -> Integers:
        """Return the images of the series that have an outline, or of those without an organ's.

        An organ is an outline in a volume that is at least a quarter as wide as its slice.
        """
        db = self._db

        def find() -> Integers:
            series = f"SELECT series FROM regions JOIN images ON images.id = image WHERE {OUTLINED}"
            if without_organs:
                wide = "4 * max(x1 - x0, y1 - y0) >= json_extract(geometry, '$.shape[1]')"
                series += f" GROUP BY series HAVING NOT max(position NOT NULL AND {wide})"
            return db.ids(f"SELECT id FROM images WHERE series IN ({series})")

        newest = db.last_id("regions"), db.last_id("images")
        return db.cached(("outlined", without_organs, newest), find, until="region_removals")

    def shapes(self) -> StoredShapes | None:
        """Return the shape vectors of all regions, if there are any."""
        rows = self._db.execute(
            "SELECT regions.id, image, series, shape FROM regions JOIN images ON images.id = image"
        ).fetchall()
        if not rows:
            return None
        ids = np.array([row[:3] for row in rows])
        vectors = np.frombuffer(b"".join([row[3] for row in rows]), "<f4").reshape(len(rows), -1)
        order = np.lexsort((ids[:, 0], ids[:, 1]))
        regions, images, series = ids[order].T
        return StoredShapes(regions, images, series, vectors[order])

    def insert(self, image: int, new: RegionRecord, shape: Floats) -> int:
        """Store a region and return its id. The caller gives it its vector."""
        region: int = self._db.value(
            "INSERT INTO regions (image, origin, file, key, label, edited, area, x0, y0, x1, y1,"
            f" mask, shape, first_id) VALUES ({marks(range(14))}) RETURNING id",
            *(image, new.origin, new.file and os.fsencode(new.file), new.key, new.label),
            *(new.edited, int(new.crop.sum()), *new.box, pack_crop(new.crop)),
            *(shape.astype("<f4").tobytes(), new.first_id),
        )
        if new.given_by:
            self.set_givers(region, new.given_by)
        return region

    def refit(self, region: int, record: RegionRecord, shape: Floats) -> None:
        """Give a region its outline in a renewed pixel grid, and have it measured again."""
        self._db.execute(
            "UPDATE regions SET (x0, y0, x1, y1, mask, shape, lesion) = (?, ?, ?, ?, ?, ?, NULL)"
            " WHERE id = ?",
            *(*record.box, pack_crop(record.crop), shape.astype("<f4").tobytes(), region),
        )
        self._db.execute("DELETE FROM measurements WHERE id = ?", region)
        self._db.count("region_removals")

    def relabel(self, region: int, label: str | None, *, edited: bool) -> None:
        sql = "UPDATE regions SET label = ?, edited = ? WHERE id = ?"
        self._db.execute(sql, label, edited, region)

    def delete(self, ids: Collection[int]) -> None:
        if ids and self._db.execute(f"DELETE FROM regions WHERE id {AMONG}", listed(ids)).rowcount:
            self._db.count("region_removals")

    # Imported regions

    def set_givers(self, region: int, files: Iterable[int]) -> None:
        """Say which annotation files give a region. Those that are forgotten are passed over."""
        self._db.execute("DELETE FROM region_imports WHERE region = ?", region)
        sql = f"INSERT INTO region_imports SELECT ?, id FROM annotation_files WHERE id {AMONG}"
        self._db.execute(sql, region, listed(files))

    def given_by(self, file: int, images: Ids) -> dict[int, set[int]]:
        """Return the regions that an annotation file gives, by image."""
        sql = (
            "SELECT image, id FROM regions CROSS JOIN region_imports ON region = id"
            f" WHERE image {AMONG} AND region_imports.file = ?"
        )
        found = defaultdict(set)
        for image, region in self._db.execute(sql, listed(images), file):
            found[image].add(region)
        return found

    def set_mask_file(self, region: int, file: str) -> None:
        self._db.execute("UPDATE regions SET file = ? WHERE id = ?", os.fsencode(file), region)

    def mask_files(self) -> list[Location]:
        sql = "SELECT DISTINCT file FROM regions WHERE file IS NOT NULL"
        return list(map(location_of, self._db.column(sql)))

    def move_mask_files(self, places: Mapping[Location, Location]) -> None:
        """Give mask files new locations, by their old ones."""
        rows = self._db.execute("SELECT id, file FROM regions WHERE file IS NOT NULL").fetchall()
        for region, file in rows:
            if (now := places.get(old := location_of(file), old)) != old:
                self.set_mask_file(region, str(now))

    def dismissed(self, image: int) -> set[str]:
        """Return the keys of the imported outlines that a person deleted from an image."""
        return set(self._db.column("SELECT mask FROM dismissals WHERE image = ?", image))

    def set_dismissed(self, image: int, key: str, *, dismissed: bool) -> None:
        self._db.execute("DELETE FROM dismissals WHERE image = ? AND mask = ?", image, key)
        if dismissed:
            self._db.execute("INSERT INTO dismissals VALUES (?, ?)", image, key)

    # Automatic regions

    def unsegmented(self, images: Ids) -> Integers:
        """Return those of the images that have never had automatic regions, ascending."""
        sql = f"SELECT id FROM images WHERE id {AMONG} AND NOT {SEGMENTED}"
        return self._db.ids(sql, listed(images))

    def is_corrected(self, image: int) -> bool:
        return bool(self._db.value("SELECT 1 FROM corrected WHERE id = ?", image))

    def mark_corrected(self, image: int) -> None:
        """Note that a person changed an image's automatic regions, so segmenting must spare it."""
        self._db.execute("INSERT OR IGNORE INTO corrected VALUES (?)", image)

    # Lesions

    def lesions_of(self, ids: Ids) -> dict[int, int]:
        sql = f"SELECT id, coalesce(lesion, id) FROM regions WHERE id {AMONG}"
        return dict(self._db.execute(sql, listed(ids)))

    def in_lesion(self, lesion: int) -> list[Region]:
        return self._select("lesion = ?1 OR id = ?1", lesion)

    def unlinked(self, *, or_unmeasured: bool = False) -> dict[int, list[Structure]]:
        """Return, by series, the structures that have an outline without a lesion."""
        found, due = defaultdict(list), "lesion IS NULL"
        if or_unmeasured:
            due += " OR regions.id NOT IN (SELECT id FROM measurements WHERE size_px NOT NULL)"
        for series, key, label in self._db.execute(
            "SELECT DISTINCT series, key, label FROM regions JOIN images ON images.id = image"
            f" WHERE ({due}) AND {OUTLINED}"
        ):
            found[series].append((key, label))
        return found

    def of_structure(self, series: int, structure: Structure) -> list[Region]:
        in_series = "image IN (SELECT id FROM images WHERE series = ?)"
        condition = f"{in_series} AND key = ? AND label IS ? AND {OUTLINED}"
        return self._select(condition, series, *structure)

    def sections(self, series: int) -> list[StoredSection]:
        """Return all the outlines of a series."""
        rows = self._db.execute(
            "SELECT image, key, label, coalesce(file, lesion, regions.id),"
            " x0, y0, x1, y1, mask FROM regions JOIN images ON images.id = image"
            f" WHERE series = ? AND {OUTLINED} ORDER BY regions.id",
            series,
        )
        return [
            StoredSection(image, key, label, source, box := tuple(corners), unpack_crop(mask, box))
            for image, key, label, source, *corners, mask in rows
        ]

    def outlined_in(self, series: int) -> Integers:
        """Return the images of a series that have an outline."""
        has_one = f"EXISTS (SELECT 1 FROM regions WHERE image = images.id AND {OUTLINED})"
        return self._db.ids(f"SELECT id FROM images WHERE series = ? AND {has_one}", series)

    def structure_areas(self) -> list[tuple[int, int, int, int]]:
        """Return the series, an image, the pixels and the slices of each outlined structure."""
        return self._db.execute(
            "SELECT series, min(image), sum(area), count(DISTINCT image)"
            f" FROM regions JOIN images ON images.id = image WHERE {OUTLINED}"
            " GROUP BY series, key, label ORDER BY series"
        ).fetchall()

    def link(self, lesions: Mapping[int, int]) -> None:
        """Give each region its lesion."""
        self._db.execute_many("UPDATE regions SET lesion = ?2 WHERE id = ?1", lesions.items())
        self._db.count("links")

    def _select(self, condition: str, *values: object) -> list[Region]:
        rows = self._db.execute(
            "SELECT id, image, origin, label, coalesce(lesion, id), x0, y0, x1, y1, mask,"
            f" (SELECT geometry FROM images WHERE images.id = image), {', '.join(MEASUREMENTS)}"
            f" FROM regions LEFT JOIN measurements USING (id) WHERE {condition}",
            *values,
        )
        found = []
        for region, image, origin, label, lesion, x0, y0, x1, y1, mask, geometry, *sizes in rows:
            box, shape = (x0, y0, x1, y1), tuple(json.loads(geometry)["shape"])
            known = {n: v for n, v in zip(MEASUREMENTS, sizes, strict=True) if v is not None}
            crop = unpack_crop(mask, box)
            found.append(Region(region, image, origin, label, box, lesion, crop, shape, known))
        return found
