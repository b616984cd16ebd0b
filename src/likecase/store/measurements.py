"""What is measured of each outlined region, and the filters on it."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from likecase.arrays import Integers
from likecase.errors import QueryError
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import Ids
from likecase.store.regions import OUTLINED

TRIED = "regions tried"
"""A setting: the last region whose original an `add` has asked for."""


class Geometry(NamedTuple):
    """The measurements that need only the outlines. None without a spacing or a thickness."""

    region: int
    size_mm: float | None
    size_px: float
    volume_ml: float | None
    area_mm2: float | None


class Values(NamedTuple):
    """The measurements that need the original pixels."""

    region: int
    mean: float | None
    deviation: float | None
    spot: bytes


class Outlined(NamedTuple):
    """An outline's size, and whether it has been measured in the original pixels."""

    region: int
    lesion: int
    area: int
    is_read: bool


class Measurements:
    """Stores regions' measurements, and finds the regions within ranges of them."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def set_geometry(self, rows: Iterable[Geometry]) -> None:
        self._set("size_mm, size_px, volume_ml, area_mm2", rows)

    def set_values(self, rows: Iterable[Values]) -> None:
        self._set("mean_value, sd_value, spot", rows)

    def spots(self, regions: Ids) -> dict[int, bytes]:
        """Return the spot that each region outlines, or nothing, if its original has been read."""
        sql = f"SELECT id, spot FROM measurements WHERE id {AMONG} AND spot NOT NULL"
        return dict(self._db.execute(sql, listed(regions)))

    def outlined(self, *, after: int) -> list[Outlined]:
        """Return the outlines with a higher id, ascending."""
        rows = self._db.execute(
            "SELECT id, coalesce(lesion, id), area, spot NOT NULL FROM regions"
            f" LEFT JOIN measurements USING (id) WHERE id > ? AND +{OUTLINED} ORDER BY id",
            after,
        )
        return [Outlined(*row) for row in rows]

    @property
    def last_tried(self) -> int:
        return int(self._db.setting(TRIED) or 0)

    def mark_tried(self, region: int) -> None:
        self._db.set(TRIED, max(region, self.last_tried))

    def passing(
        self, ranges: Sequence[tuple[str, float, float]], column: Literal["id", "image"]
    ) -> Integers:
        """Return the regions that lie in every (measurement, low, high), or their images."""
        db = self._db

        def find() -> Integers:
            measured = "SELECT id FROM measurements"
            sql = f"SELECT count(*) FROM regions WHERE {OUTLINED} AND id NOT IN ({measured})"
            if lacking := db.value(f"{sql} AND lesion NOT NULL"):
                raise QueryError(
                    f"{lacking:,} regions have not been measured; run `likecase reencode`"
                )
            tests = " AND ".join(f"{name} BETWEEN ? AND ?" for name, _, _ in ranges)
            sql = (
                f"SELECT DISTINCT {column} FROM measurements JOIN regions USING (id) WHERE {tests}"
            )
            return db.ids(sql, *(end for _, *ends in ranges for end in ends))

        return db.cached(("measured", column, *ranges), find)

    def _set(self, columns: str, rows: Iterable[Sequence[object]]) -> None:
        """Set some columns, for those of the regions that still exist."""
        values = ", ".join(f"?{n}" for n, _ in enumerate(columns.split(), 2))
        self._db.execute_many(
            f"INSERT INTO measurements (id, {columns}) SELECT id, {values} FROM regions"
            f" WHERE id = ?1 ON CONFLICT DO UPDATE SET ({columns}) = ({values})",
            rows,
        )
