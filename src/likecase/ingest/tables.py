"""Apply case tables' rows to the images that they name.

A table takes back what it said before, and nothing else. Rows wait until there are many, so that
a mask is decoded once for all its images, however many files and masks take turns.
"""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from likecase.arrays import batches
from likecase.errors import ReadError
from likecase.ingest.discover import no_such_frame
from likecase.ingest.reports import Scrubber
from likecase.ingest.rows import MergedRows, merge_rows
from likecase.io.entry import opaque_key
from likecase.io.remote import stamp_anywhere
from likecase.locations import is_gone
from likecase.records import REPORT, Fields, Location, Problem, Report, TableRow
from likecase.regions.describe import DescribedRegion, with_vectors
from likecase.regions.importing import MaskJob, MaskTarget, import_regions, lay_masks, take_back
from likecase.store.catalog import Catalog
from likecase.store.fields import Layers, with_table
from likecase.store.images import StoredImage
from likecase.store.sources import SourceState
from likecase.workers.jobs import Job
from likecase.workers.pool import WorkerPool

WAITING_FILES, WAITING_SECONDS = 1000, 15.0
ROWS_A_WRITE = 500
"""Of images or regions. It keeps a write short, so that people's edits get their turn."""


class _FileRows:
    """The rows that name one file, by table and frame."""

    def __init__(self, job: Job) -> None:
        self.location = job.location
        self.by_table: dict[Location, dict[int | None, list[TableRow]]] = defaultdict(dict)
        for row, table in job.rows:
            self.by_table[table].setdefault(row.frame, []).append(row)

    def of(self, frame: int) -> Iterator[tuple[Location, list[TableRow]]]:
        """Yield each table that names a frame, with its rows for that frame."""
        for table, by_frame in self.by_table.items():
            if rows := by_frame.get(None, []) + by_frame.get(frame, []):
                yield table, rows

    @cached_property
    def fingerprints(self) -> dict[Location, str]:
        """For each table, a text that changes when its rows or their mask files do."""
        found = {}
        for table, by_frame in self.by_table.items():
            rows = [row for own in by_frame.values() for row in own]
            masks = dict.fromkeys(row.mask for row in rows if row.mask)
            found[table] = opaque_key(*rows, *map(stamp_anywhere, masks))
        return found


@dataclass(eq=False)
class ImageRows:
    """One table's rows for one image."""

    table: Location
    image: StoredImage
    rows: list[TableRow]
    regions: set[int] = field(default_factory=set)
    failed: bool = False
    """Whether a mask or a box could not be laid, or its report not scrubbed."""

    @cached_property
    def said(self) -> MergedRows:
        return merge_rows(self.rows)


class TableImporter:
    """Gives images the fields and regions of their table rows, in batches."""

    def __init__(self, catalog: Catalog, workers: WorkerPool, report: Report) -> None:
        self._catalog, self._workers, self._report = catalog, workers, report
        self._waiting: list[_FileRows] = []
        self.scrubber = Scrubber(workers)
        self._since = time.monotonic()
        self._latest: tuple[Job, _FileRows] | None = None
        self._reported: set[tuple[Location, Location]] = set()
        self._is_layout: dict[int, bool] = {}
        self.lowest_changed = sys.maxsize
        """The lowest id among the images that rows with paths were applied to."""
        self._gone: set[int] | None = None
        self._last_before = catalog.images.last_id
        self._updated: set[int] = set()

    def missing_annotation_files(self) -> set[int]:
        """Return the tables and SEGs that are no longer where they were. Call it before a write."""
        if self._gone is None:
            known = self._catalog.annotation_files.all()
            self._gone = {file for file, location in known.items() if is_gone(location)}
        return self._gone

    def with_rows(self, job: Job, frame: int, layers: Layers) -> Layers:
        """Return an image's fields with those that its rows give. Call it inside a write."""
        if not job.rows:
            return layers
        if self._latest is None or self._latest[0] is not job:
            self._latest = job, _FileRows(job)
        for table, rows in self._latest[1].of(frame):
            # A report follows in `apply`, once the header's names have been taken out of it.
            values = {n: v for n, v in merge_rows(rows).fields.items() if n != REPORT}
            layers = self._with_table(layers, table, values)
        return layers

    def queue(self, job: Job, state: SourceState) -> None:
        """Have a file's rows applied, unless they have been."""
        file, files = _FileRows(job), self._catalog.annotation_files
        if not state.tables or any(
            state.tables.get(str(files.id_of(table))) != fingerprint
            for table, fingerprint in file.fingerprints.items()
        ):
            self._waiting.append(file)

    def apply(self, *, now: bool = False) -> None:
        """Apply the rows that are waiting, if there are enough or they have waited long enough."""
        due = (
            len(self._waiting) >= WAITING_FILES or time.monotonic() > self._since + WAITING_SECONDS
        )
        if not (self._waiting and (now or due)):
            return
        files, self._waiting = self._waiting, []
        unsettled: set[_FileRows] = set()
        applications: dict[ImageRows, _FileRows] = {}
        for file in files:
            _ = file.fingerprints  # Before the masks are read, so that a later change is noticed.
            images = self._catalog.images.at(file.location)
            if problem := _absent_frame(file, images):
                self._report.failed.append(problem)
                unsettled.add(file)
            for image in images:
                self.lowest_changed = min(self.lowest_changed, image.id)
                applications |= {
                    ImageRows(t, image, rows): file for t, rows in file.of(image.frame)
                }
        self.apply_to_images(list(applications))
        unsettled.update(f for each, f in applications.items() if each.failed or each.said.disputes)
        with self._catalog.write():
            for file in files:
                self._remember(file, settled=file not in unsettled)
        self._since = time.monotonic()

    def apply_to_images(self, applications: list[ImageRows]) -> None:
        """Give images the fields and regions of their rows, and report what does not fit."""
        for each in applications:
            for dispute in each.said.disputes:
                self._fail(Problem(each.table, dispute), about=each.table)
        self._scrub_reports(applications)
        self._import_masks(applications)
        outlined = {each.image.id for each in applications if each.regions}
        layouts = self._layouts() if outlined else set()
        for batch in batches(applications, ROWS_A_WRITE):
            with self._catalog.write():
                self._conclude(batch)
                for image in outlined.intersection(e.image.id for e in batch) if layouts else ():
                    self._prefer_tables(image, layouts)

    def _layouts(self) -> set[int]:
        """Return the annotation files that are folders, and so stand for a layout."""
        for file, location in self._catalog.annotation_files.all().items():
            if file not in self._is_layout:
                self._is_layout[file] = os.path.isdir(location)
        return set(filter(self._is_layout.get, self._is_layout))

    def _prefer_tables(self, image: int, layouts: set[int]) -> None:
        """Drop the regions that a layout made of a mask which a table names too."""
        held = self._catalog.regions.records(image)
        named = {record.file for record in held.values() if record.given_by - layouts}
        for region, record in held.items():
            if record.file in named and record.given_by <= layouts:
                for file in record.given_by:
                    take_back(self._catalog, file, image, [region])

    def _scrub_reports(self, applications: list[ImageRows]) -> None:
        for each in applications:
            if isinstance(text := each.said.fields.get(REPORT), str):
                try:
                    each.said.fields[REPORT] = self.scrubber.scrubbed(text, [each.image])
                except ReadError as error:
                    del each.said.fields[REPORT]
                    each.failed = True
                    self._fail(Problem(error.path, error.reason), about=error.path)

    def _fail(self, problem: Problem, *, about: Location) -> None:
        """Report a problem, once for all the slices of the file that it is `about`."""
        key = problem if problem.path == about else (problem.path, about)
        if key not in self._reported:
            self._reported.add(key)
            self._report.failed.append(problem)

    def _with_table(self, layers: Layers, table: Location, values: Fields) -> Layers:
        file = self._catalog.annotation_files.register(table)
        return with_table(layers, file, values, gone=self._gone or ())

    def _import_masks(self, applications: list[ImageRows]) -> None:
        users: dict[Location, list[tuple[ImageRows, MaskTarget]]] = defaultdict(list)
        for each in applications:
            for row, label in each.said.regions:
                place = each.image.placement
                target = MaskTarget(place, label, row.frame is None, row.mask_names, row.shape)
                users[row.mask or each.table].append((each, target))
        jobs = [MaskJob(mask, "", [target for _, target in own]) for mask, own in users.items()]
        order = [(mask, each) for mask, own in users.items() for each, _ in own]
        ready: list[tuple[ImageRows, list[DescribedRegion]]] = []
        count = 0
        for laid, (mask, each) in zip(lay_masks(self._workers, jobs), order, strict=True):
            if isinstance(laid, Exception):
                each.failed = True
                reason = laid.reason if isinstance(laid, ReadError) else str(laid)
                whole = mask == each.table and each.image.placement.frames == 1
                self._fail(Problem(mask, reason), about=mask if whole else each.image.path)
            elif laid:
                with self._catalog.read():
                    ready.append((each, with_vectors(self._catalog.descriptors, each.image, laid)))
                if (count := count + len(laid)) >= ROWS_A_WRITE:
                    self._store(ready)
                    ready, count = [], 0
        self._store(ready)

    def _store(self, ready: list[tuple[ImageRows, list[DescribedRegion]]]) -> None:
        if not ready:
            return
        catalog, gone = self._catalog, self.missing_annotation_files()
        with catalog.write():
            still = {image.id for image in catalog.images.existing([e.image.id for e, _ in ready])}
            for each, regions in ready:
                if each.image.id in still:
                    file = catalog.annotation_files.register(each.table)
                    given, new = import_regions(catalog, each.image, regions, file, gone=gone)
                    each.regions |= given
                    self._report.regions += new

    def _conclude(self, applications: list[ImageRows]) -> None:
        """Set the fields, and take back the regions that the masks no longer hold."""
        catalog = self._catalog
        before = dict(catalog.images.layers([each.image.id for each in applications]))
        after = dict(before)
        for each in applications:
            if (image := each.image.id) not in before:
                continue
            after[image] = self._with_table(after[image], each.table, each.said.fields)
            if not each.failed:  # A mask is not taken back for one that cannot be read.
                file = catalog.annotation_files.register(each.table)
                given = catalog.regions.given_by(file, [image])[image]
                take_back(catalog, file, image, given - each.regions)
        changed = {image: own for image, own in after.items() if own != before[image]}
        catalog.filing.set_layers(changed)
        self._updated.update(image for image in changed if image <= self._last_before)
        self._report.updated = len(self._updated)

    def _remember(self, file: _FileRows, *, settled: bool) -> None:
        """Record which rows a file has been given. After a problem, the next run retries them."""
        ids = {table: self._catalog.annotation_files.id_of(table) for table in file.by_table}
        said = {
            str(n): file.fingerprints[table] if settled else None for table, n in ids.items() if n
        }
        self._catalog.sources.amend_state(file.location, tables=said)


def _absent_frame(file: _FileRows, images: list[StoredImage]) -> Problem | None:
    named = {
        frame for by_frame in file.by_table.values() for frame in by_frame if frame is not None
    }
    if images and (absent := named - {image.frame for image in images}):
        return Problem(file.location, no_such_frame(min(absent), images[0].placement.frames))
    return None
