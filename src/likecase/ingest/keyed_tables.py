"""Join tables without paths to images, by accession number, patient id or UID.

The rows are kept in the catalog, so that images which come later get them too.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from likecase.arrays import batches
from likecase.errors import ReadError
from likecase.ingest.admission import ERASED, without_erased
from likecase.ingest.discover import KeyedTable
from likecase.ingest.tables import ImageRows, TableImporter
from likecase.io.entry import opaque_key
from likecase.patient_ids import PatientId
from likecase.records import REPORT, Location, Problem, Report, TableRow, Value
from likecase.store import maintenance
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


class KeyedTableImporter:
    """Stores the rows of tables without paths, and applies them to the images that match."""

    def __init__(self, catalog: Catalog, tables: TableImporter, report: Report) -> None:
        self._catalog, self._tables, self._report = catalog, tables, report
        self._named: dict[int, KeyedTable] = {}
        self._before: dict[int, set[int]] = {}
        """The images that each named table's earlier rows led to."""

    def keep(self, table: KeyedTable) -> None:
        """Store a table's rows, in place of its earlier ones."""
        catalog = self._catalog
        rows = [_without_report(_with_stored_key(row)) for row in table.rows]
        self._tables.missing_annotation_files()
        with catalog.write():
            file = catalog.annotation_files.register(table.location)
            matches = catalog.keyed_rows.matches(file).values()
            self._before[file] = {image for images in matches for image in images}
            kept = without_erased(catalog, rows)
            catalog.keyed_rows.replace(file, kept)
        erased = {row.line for row in rows} - {row.line for row in kept}
        self._report.skipped += [Problem(table.location, f"line {n}: {ERASED}") for n in erased]
        self._named[file] = table._replace(rows=[r for r in table.rows if r.line not in erased])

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
        by_image: dict[int, list[TableRow]] = defaultdict(list)
        by_image |= {image: [] for image in self._before.get(file, ())}
        given = self._named[file].rows if file in self._named else ()
        reports = {row.line: row.fields[REPORT] for row in given if REPORT in row.fields}
        kept = {line: text for line, text in reports.items() if line not in matches}
        for row in rows:
            try:
                images = _fitting(row, catalog.images.existing(matches[row.line]), file)
            except _UnclearError as error:
                self._report.failed.append(Problem(table, f"line {row.line}: {error}"))
                continue
            if (text := reports.get(row.line, row.fields.get(REPORT))) is not None:
                row.fields[REPORT] = text
                with suppress(ReadError):  # It is reported when the row is applied.
                    kept[row.line] = self._tables.scrubber.scrubbed(str(text), images)
            self._report.joined += any(image.id > after for image in images)
            for image in images:
                if image.id > after:
                    by_image[image.id].append(row)
        self._keep_reports(file, kept)
        for held in map(catalog.images.existing, batches(list(by_image), IMAGES_AT_ONCE)):
            self._tables.apply_to_images([ImageRows(table, i, by_image[i.id]) for i in held])
        if file in self._named:
            self._report.skipped += _unmatched(self._named[file], matches)
            if not matches and len(catalog) and given:
                self._report.failed.append(Problem(table, "none of its rows matches an image yet"))

    def _keep_reports(self, file: int, reports: dict[int, Value]) -> None:
        """Store reports in the kept rows, by line, and erase any earlier text with names in it."""
        if reports:
            with self._catalog.write():
                if self._catalog.keyed_rows.set_reports(file, reports):
                    maintenance.note_removal(self._catalog)
            maintenance.try_to_erase(self._catalog)


class _UnclearError(Exception):
    """A row's key leads to images that it may not be about."""


def _with_stored_key(row: TableRow) -> TableRow:
    if row.key is None or row.key[0] == "patient":
        return row
    name, value = row.key
    return replace(row, key=(name, fold(value) if name == "accession" else opaque_key(value)))


def _without_report(row: TableRow) -> TableRow:
    """Drop a row's report. It is stored later, once its images' names can be taken out."""
    return replace(row, fields={name: v for name, v in row.fields.items() if name != REPORT})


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
