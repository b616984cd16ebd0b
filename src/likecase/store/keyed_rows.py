"""The rows of tables without paths, and the images that their keys lead to."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from likecase.records import REPORT, Shape, TableRow, Value
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import IN_PLACE
from likecase.store.sources import location_of

IMAGES_BY_KEY = {
    "image_uid": "images ON uid = keyed.value",
    "series_uid": "series ON series_uid = keyed.value CROSS JOIN images ON series = series.id",
    "study_uid": "series ON study_uid = keyed.value CROSS JOIN images ON series = series.id",
    "accession": "terms ON name = 'accession' AND folded = keyed.value"
    " CROSS JOIN postings ON term = terms.id CROSS JOIN images ON images.id = image",
    "patient": "patient_ids ON identifier = keyed.value AND status = 'own'"
    " CROSS JOIN identities named ON named.id = patient_ids.identity"
    " CROSS JOIN identities ON identities.patient = named.patient"
    " CROSS JOIN images ON images.identity = identities.id",
}
"""SQL that joins `keyed_rows keyed` to `images`."""
MATCHES = " UNION ".join(
    f"SELECT keyed.file, keyed.line, images.id image FROM keyed_rows keyed CROSS JOIN {images}"
    f" WHERE keyed.key = '{key}' AND {{0}}"
    for key, images in IMAGES_BY_KEY.items()
)
"""SQL for each (file, line, image) that meets the condition to be filled in."""
JOINED = "rows joined up to"
OWN_LINES = "keyed.file = ?1 AND keyed.line IN (SELECT value FROM json_each(?2))"


class KeyedRows:
    """Stores those rows, each by its table's id and its line."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def tables(self) -> list[int]:
        sql = "SELECT id FROM annotation_files WHERE id IN (SELECT file FROM keyed_rows) ORDER BY 1"
        return self._db.column(sql)

    @property
    def joined_up_to(self) -> int:
        """The highest image id that the rows have been tried on."""
        return int(self._db.setting(JOINED) or 0)

    def mark_joined(self, image: int) -> None:
        self._db.set(JOINED, image)

    def replace(self, file: int, rows: Iterable[TableRow]) -> None:
        """Keep a table's rows, whose keys are spelt as the catalog holds them."""
        self._db.execute("DELETE FROM keyed_rows WHERE file = ?", file)
        stored = ((file, row.line, *row.key, _json(row)) for row in rows if row.key)
        self._db.execute_many("INSERT INTO keyed_rows VALUES (?, ?, ?, ?, ?)", stored)

    def set_reports(self, file: int, reports: Mapping[int, Value]) -> bool:
        """Give rows their reports, by line. Return whether any had another before."""
        replaced = any(
            row.fields.get(REPORT, reports[row.line]) != reports[row.line]
            for row in self.rows(file, reports)
        )
        self._db.execute_many(
            "UPDATE keyed_rows SET row = json_set(row, '$.fields.report', ?3)"
            " WHERE file = ?1 AND line = ?2",
            ((file, *each) for each in reports.items()),
        )
        return replaced

    def matches(self, file: int, *, after: int = 0) -> dict[int, list[int]]:
        """Return, by line, all the images of each row that has one with an id above `after`."""
        later = MATCHES.format("keyed.file = ?1 AND images.id > ?2")
        lines = self._db.column(f"SELECT DISTINCT line FROM ({later})", file, after)
        found = defaultdict(list)
        sql = MATCHES.format(f"{OWN_LINES} AND {IN_PLACE}")
        for _, line, image in self._db.execute(sql, file, listed(lines)):
            found[line].append(image)
        return dict(found)

    def rows(self, file: int, lines: Iterable[int]) -> list[TableRow]:
        sql = f"SELECT line, key, value, row FROM keyed_rows keyed WHERE {OWN_LINES} ORDER BY line"
        return [_row(*stored) for stored in self._db.execute(sql, file, listed(lines))]

    def forget(self, files: Collection[int], ids: Mapping[str, Collection[str]]) -> None:
        """Delete the rows of some tables, and those with any of these values of a field."""
        self._db.execute(f"DELETE FROM keyed_rows WHERE file {AMONG}", listed(files))
        for name, values in ids.items():
            named = f"key = ? AND value {AMONG} OR json_extract(row, '$.fields.' || ?) {AMONG}"
            self._db.execute(f"DELETE FROM keyed_rows WHERE {named}", *(name, listed(values)) * 2)

    def forget_with(self, images: Iterable[int]) -> None:
        """Delete the rows that are about these images alone, and those of patients who go whole."""
        if not self.tables():
            return
        going = "IN (SELECT value FROM json_each(?1))"
        ids = listed(images)
        self._db.execute(
            f"DELETE FROM keyed_rows WHERE (file, line) IN (SELECT file, line FROM"
            f" ({MATCHES.format('1')}) GROUP BY 1, 2 HAVING min(image {going}))",
            ids,
        )
        identifiers = self._db.column(
            "SELECT identifier FROM patient_ids JOIN images USING (identity)"
            f" GROUP BY 1 HAVING min(images.id {going})",
            ids,
        )
        self.forget([], {"patient": identifiers})


def _json(row: TableRow) -> str:
    mask, shape = (
        row.mask and os.fspath(row.mask),
        row.shape and (row.shape.box, row.shape.relative),
    )
    said = {"fields": row.fields, "region": [row.frame, mask, row.mask_label, shape]}
    return json.dumps(said)


def _row(line: int, key: str, value: str, stored: str) -> TableRow:
    said = json.loads(stored)
    frame, mask, label, box = said["region"]
    shape = box and Shape(tuple(box[0]), relative=box[1])
    mask = mask and location_of(os.fsencode(mask))
    return TableRow(
        None, said["fields"], frame, mask, label, shape=shape, key=(key, value), line=line
    )
