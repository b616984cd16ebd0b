"""Carry out `Archive.add`: list the sources, run the pipeline, and finish what spans files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import chain, groupby
from pathlib import Path

from likecase.errors import ReadError
from likecase.ingest.admission import ERASED, admitted
from likecase.ingest.discover import NO_FILES, ListingItem, list_jobs, parse_sources
from likecase.ingest.layouts.pattern import Pattern
from likecase.ingest.numbered_pictures import join_numbered
from likecase.ingest.pacs import PacsListing
from likecase.ingest.pacs_deletions import erase_traces
from likecase.ingest.pipeline import Pipeline, Progress
from likecase.io.inbox import Inbox
from likecase.io.remote import is_pacs
from likecase.io.remote.listed import ListedFile
from likecase.locations import parent_of, stamp_of
from likecase.records import Location, Report
from likecase.store.catalog import Catalog
from likecase.upkeep.curation import as_table, restore_curation
from likecase.upkeep.received import relocate_inbox
from likecase.workers.jobs import Job
from likecase.workers.pool import WorkerPool

FILES_A_FEED = 2000
"""A PACS is synced in steps of about so many files, so that the first are soon searchable."""


def add(
    catalog: Catalog,
    workers: WorkerPool,
    pipeline: Pipeline,
    sources: Sequence[object],
    *,
    pattern: str | None,
    modality: str | None,
    dates: tuple[str | None, str | None] | None,
    accession: str | None,
    sync: bool,
    as_series: bool | None,
    ray: str | None,
    on_progress: Callable[[Progress], None],
) -> Report:
    """Add some sources, and return the report. `Archive.add` describes the options."""
    locations, narrowing = parse_sources(sources, modality, dates, accession)
    locations = list(map(as_table, locations))
    naming = None if pattern is None else Pattern(pattern)
    relocate_inbox(catalog)
    tally, inbox = _Totals(on_progress), Inbox(catalog.folder)
    pacs = {
        url: PacsListing(catalog, workers, url, narrowing, sync=sync, tick=tally.tick)
        for url in locations
        if isinstance(url, str) and is_pacs(url)
    }
    listings: dict[Location, Iterable[ListedFile | ReadError]] = {
        folder: (ListedFile(file, *stamp_of(file)) for file in inbox.files(below=folder))
        for folder in locations
        if isinstance(folder, Path) and inbox.folder in (folder, folder.parent)
    }
    listings.update(pacs.items())
    found = list_jobs(workers, locations, narrowing, naming, listings=listings)
    listing = chain.from_iterable(
        admitted(catalog, each, sync=sync) if isinstance(each, Job) else [each] for each in found
    )
    before = catalog.images.last_id
    for step in _steps(listing) if sync and pacs.keys() == set(locations) else [listing]:
        tally.count(pipeline.feed(step, folders=locations, ray=ray, on_progress=tally.note))
    report, withdrawn = tally.report, [n for each in pacs.values() for n in each.withdrawn]
    if withdrawn or any(problem.reason.endswith(ERASED) for problem in report.skipped):
        erase_traces(catalog, withdrawn)
    if sync:  # A source that is watched may well be empty for a while.
        failed = dict.fromkeys(chain(report.failed, *(each.stranded() for each in pacs.values())))
        report.failed = [each for each in failed if not each.reason.startswith(NO_FILES)]
    join_numbered(catalog, locations, report, after=before, as_series=as_series)
    report.failed += restore_curation(catalog, locations)
    return report


class _Totals:
    """Adds up the reports and the progress of several feeds."""

    def __init__(self, on_progress: Callable[[Progress], None]) -> None:
        self._on_progress, self._earlier, self._latest = on_progress, Progress(), Progress()
        self.report = Report()

    def note(self, progress: Progress) -> None:
        files, images = self._earlier.files + progress.files, self._earlier.images + progress.images
        self._latest = replace(progress, files=files, images=images)
        self.tick()

    def tick(self) -> None:
        self._on_progress(self._latest)

    def count(self, report: Report) -> None:
        self._earlier = self._latest
        for name in (field.name for field in fields(report)):
            setattr(self.report, name, getattr(self.report, name) + getattr(report, name))


def _steps(listing: Iterator[ListingItem]) -> Iterator[Iterator[ListingItem]]:
    """Cut a listing into steps of whole series. An empty listing gives one empty step."""
    step, count, series = 0, 0, None

    def step_of(found: ListingItem) -> int:
        nonlocal step, count, series
        if isinstance(found, Job):
            if count >= FILES_A_FEED and parent_of(found.location) != series:
                step, count = step + 1, 0
            count, series = count + 1, parent_of(found.location)
        return step

    groups = (own for _, own in groupby(listing, step_of))
    yield next(groups, iter(()))
    yield from groups
