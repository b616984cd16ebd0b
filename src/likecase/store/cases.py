"""Cases: a study with its report, or else a series that belongs to no study."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from likecase.arrays import Integers
from likecase.language.snippets import headline
from likecase.records import REPORT, Hit, Region
from likecase.store.collections import VISIBLE
from likecase.store.database import AMONG, Database, listed
from likecase.store.edits import current_user
from likecase.store.images import Ids, Images
from likecase.store.patients import PATIENT_KEY, WITH_IDENTITY, Patients
from likecase.store.regions import OUTLINED, Regions

CASE_KEY = "coalesce(series.study, -series.id)"
"""SQL for a number for each case."""
WITH_SERIES = f"{WITH_IDENTITY} JOIN series ON series.id = series"
OUTLINED_AREA = (
    f"(SELECT coalesce(max(area), 0) FROM regions WHERE image = images.id AND {OUTLINED})"
)


class Cover(NamedTuple):
    """The image that stands for a case."""

    key: int
    patient_key: int
    image: int


@dataclass(frozen=True)
class CaseSeries:
    """One series of a case."""

    cover: Hit
    images: list[int]
    """In anatomical order."""


@dataclass(frozen=True)
class CaseNote:
    """What a collection says of one of a case's images."""

    collection: str
    image: int
    note: str


@dataclass(frozen=True)
class Case:
    """A study as a reader meets it."""

    series: list[CaseSeries]
    report: str | None
    lesions: list[Region]
    """The largest outline of each."""
    notes: list[CaseNote]
    timeline: list[Hit]
    """An image of each of the patient's cases by date, this one too, with `details["snippet"]`."""


class Cases:
    """Looks up cases, and the image that stands for each."""

    def __init__(self, db: Database) -> None:
        self._db, self._images = db, Images(db)

    def get(self, image: int) -> Case:
        """Return the whole case that an image belongs to."""
        db, images = self._db, self._images
        with db.read():
            own = images.get(image)
            ids = images.of_series([own.series], studies=filter(None, [own.study]))
            series = [
                CaseSeries(self._pictured(self._best(self._rows(stack.ids))), stack.ids.tolist())
                for stack in images.stacks(images.series_of(ids))
            ]
            largest = db.column(
                "SELECT id, max(area) FROM regions"
                f" WHERE image {AMONG} AND {OUTLINED}"
                " GROUP BY coalesce(lesion, id) ORDER BY 2 DESC",
                listed(ids),
            )
            notes = db.execute(
                "SELECT name, image, note FROM members JOIN collections ON id = collection"
                f" WHERE image {AMONG} AND {VISIBLE} ORDER BY name, members.rowid",
                *(listed(ids), current_user()),
            )
            theirs = Patients(db).images_of(filter(None, [own.patient]))
            timeline = [self._pictured(c.image) for c in self.covers(np.union1d(theirs, ids))]
            report = own.fields.get(REPORT)
            return Case(
                series,
                None if report is None else str(report),
                Regions(db).fetch(largest),
                [CaseNote(*row) for row in notes],
                sorted(timeline, key=lambda hit: str(hit.fields.get("date", "~"))),
            )

    def covers(self, images: Integers) -> Iterator[Cover]:
        """Yield one of these images for each case that they belong to."""
        for key, own in groupby(self._rows(images), itemgetter(0)):
            rows = list(own)
            yield Cover(key, rows[0][1], self._best(rows))

    def keys(self, images: Ids) -> dict[int, int]:
        """Return a number for each image that is equal within a case."""
        sql = f"SELECT images.id, {CASE_KEY} FROM {WITH_SERIES} WHERE images.id {AMONG}"
        return dict(self._db.execute(sql, listed(images)))

    def _rows(self, images: Integers) -> list[tuple[int, ...]]:
        """Return each image's case, patient, id, series, whether a scan, and outlined area."""
        return self._db.execute(
            f"SELECT {CASE_KEY}, {PATIENT_KEY}, images.id, series, role = 'scan', {OUTLINED_AREA}"
            f" FROM {WITH_SERIES} WHERE images.id {AMONG} ORDER BY 1, series, position, instance",
            listed(images),
        ).fetchall()

    def _best(self, rows: list[tuple[int, ...]]) -> int:
        """Return the image with the largest outline, or else the middle of the longest scan."""
        if len(rows) == 1 or max(rows, key=itemgetter(5))[5]:
            return max(rows, key=itemgetter(5))[2]
        scans = [row for row in rows if row[4]] or rows
        longest = max((list(own) for _, own in groupby(scans, itemgetter(3))), key=len)
        return longest[len(longest) // 2][2]

    def _pictured(self, image: int) -> Hit:
        hit = self._images.hit(image)
        if REPORT in hit.fields:
            hit.details["snippet"] = headline(str(hit.fields[REPORT]))
        return hit
