"""Join tables without paths to images, by accession number, patient id or UID.

The rows are kept in the catalog, so that images which come later get them too.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from likecase.errors import ReadError
from likecase.ingest.discover import KeyedTable
from likecase.ingest.tables import Application, TableImporter
from likecase.io.entry import opaque_key
from likecase.io.table import read_table
from likecase.patient_ids import PatientId
from likecase.records import REPORT, Location, Problem, Report, TableRow
from likecase.store.catalog import Catalog
from likecase.store.fields import fold, precedence
from likecase.store.images import StoredImage

IMAGES_AT_ONCE = 5000
WORDS = {
    "image_uid": "SOP Instance UID",
    "series_uid": "series UID",
    "study_uid": "study UID",
    "accession": "accession number",
    "patient": "patient id",
}


class Joiner:
    def __init__(self, catalog: Catalog, tables: TableImporter, report: Report) -> None:
        self._catalog, self._tables, self._report = catalog, tables, report
        self._named: dict[int, KeyedTable] = {}
        self._before: dict[int, set[int]] = {}
        """The images that each named table's earlier rows led to."""

    def keep(self, table: KeyedTable) -> None:
        """Put a table's rows in the place of those that it had before."""
        catalog, rows = self._catalog, [_without_report(_with_stored_key(r)) for r in table.rows]
        self._tables.look_for_moved_files()
        with catalog.write():
            file = catalog.annotation_files.register(table.location)
            matches = catalog.keyed_rows.matches(file).values()
            self._before[file] = {image for images in matches for image in images}
            catalog.keyed_rows.replace(file, rows)
        self._named[file] = table

    def join(self, *, changed_from: int) -> None:
        """Apply the tables that were named to all images, and the others to new or changed ones."""
        catalog = self._catalog
        if not (files := {*catalog.keyed_rows.tables(), *self._named}):
            return
        last, after = catalog.images.last_id, min(catalog.keyed_rows.joined_up_to, changed_from - 1)
        locations = catalog.annotation_files.all()
        for file in sorted(files, key=lambda file: (file in self._named, file)):
            if file in self._named or after < last:
                self._join(file, locations[file], 0 if file in self._named else after)
        with catalog.write():
            catalog.keyed_rows.mark_joined(last)

    def _join(self, file: int, table: Location, after: int) -> None:
        catalog = self._catalog
        with catalog.read():
            matches = catalog.keyed_rows.matches(file, after=after)
            rows = catalog.keyed_rows.rows(file, matches)
        rows = self._with_reports(file, table, rows)
        by_image: dict[int, list[TableRow]] = defaultdict(list)
        by_image |= {image: [] for image in self._before.get(file, ())}
        for row in rows:
            try:
                images = _fitting(row, catalog.images.existing(matches[row.line]), file)
            except _UnclearError as error:
                self._report.failed.append(Problem(table, f"line {row.line}: {error}"))
                continue
            self._report.joined += any(image.id > after for image in images)
            for image in images:
                if image.id > after:
                    by_image[image.id].append(row)
        ids = list(by_image)
        for start in range(0, len(ids), IMAGES_AT_ONCE):
            held = catalog.images.existing(ids[start : start + IMAGES_AT_ONCE])
            self._tables.apply_to_images([Application(table, i, by_image[i.id]) for i in held])
        if file in self._named:
            self._report.skipped += _unmatched(self._named[file], matches)
            if not matches and len(catalog):
                self._report.failed.append(Problem(table, "none of its rows matches an image yet"))

    def _with_reports(self, file: int, table: Location, rows: list[TableRow]) -> list[TableRow]:
        """Undo `_without_report`, by reading the table again unless it has just been read."""
        if not any(REPORT in row.fields for row in rows):
            return rows
        try:
            whole = self._named[file].rows if file in self._named else read_table(table)
        except ReadError:
            whole = []
        texts = {
            opaque_key(r.fields[REPORT]): r.fields[REPORT] for r in whole if REPORT in r.fields
        }
        for row in (row for row in rows if REPORT in row.fields):
            if (text := texts.get(str(row.fields.pop(REPORT)))) is None:
                why = "its report is left out, since the table has changed or gone; add it again"
                self._report.failed.append(Problem(table, f"line {row.line}: {why}"))
            else:
                row.fields[REPORT] = text
        return rows


class _UnclearError(Exception):
    """A row's key leads to images that it may not be about."""


def _with_stored_key(row: TableRow) -> TableRow:
    if row.key is None or row.key[0] == "patient":
        return row
    name, value = row.key
    return replace(row, key=(name, fold(value) if name == "accession" else opaque_key(value)))


def _without_report(row: TableRow) -> TableRow:
    """Keep only a hash of a report, since the names in it are not known until its images are."""
    hashed = {REPORT: opaque_key(row.fields[REPORT])} if REPORT in row.fields else {}
    return replace(row, fields=row.fields | hashed)


def _fitting(row: TableRow, images: list[StoredImage], file: int) -> list[StoredImage]:
    """Return those of a key's images that a row is about. Hospitals and anonymisers reuse keys."""
    assert row.key is not None
    key = WORDS[row.key[0]]
    patient = row.fields.get("patient", row.key[1] if row.key[0] == "patient" else None)
    known = {image.id: _patient_ids(image, file) for image in images}
    if "patient" in row.fields:
        own = [image for image in images if any(i.identifier == patient for i in known[image.id])]
        if not (images := own or [image for image in images if not known[image.id]]):
            raise _UnclearError(f"its {key} is that of another patient than {patient}")
    if issuer := row.fields.get("issuer"):
        images = [i for i in images if all(each.issuer in ("", issuer) for each in known[i.id])]
    if len({image.patient for image in images if known[image.id]} - {None}) > 1:
        column = "an issuer" if patient else "a patient"
        raise _UnclearError(f"several patients have its {key}; add {column} column to say which")
    if row.frame is not None:
        images = [image for image in images if image.frame == row.frame]
    if not images:
        raise _UnclearError(f"no image with its {key} has its issuer and frame")
    if row.shape and len(images) > 1:
        raise _UnclearError(f"it has a box, but its {key} leads to {len(images)} images")
    return images


def _patient_ids(image: StoredImage, file: int) -> list[PatientId]:
    """Return the ids that an image has from other origins than one table."""
    others = (fields for origin, fields in image.layers.items() if precedence(origin)[2] != file)
    return list(filter(None, map(PatientId.of, others)))


def _unmatched(table: KeyedTable, matched: dict[int, list[int]]) -> Iterator[Problem]:
    for row in table.rows:
        if row.key is None:
            reason = "it has no accession number, patient id or UID, so it matches nothing"
        else:
            reason = f"no image has the {WORDS[row.key[0]]} {row.key[1]} yet; the row is kept"
        if row.line not in matched:
            yield Problem(table.location, f"line {row.line}: {reason}")
