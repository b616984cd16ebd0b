"""Add what the user named: list it, feed it to the pipeline, and finish what spans its files."""

from collections.abc import Callable, Sequence

from likecase.ingest.discover import list_jobs, understood
from likecase.ingest.layouts.pattern import Pattern
from likecase.ingest.numbered import join_numbered
from likecase.ingest.pipeline import Pipeline, Progress
from likecase.records import Report
from likecase.store.catalog import Catalog
from likecase.upkeep.curation import as_table, restore_curation
from likecase.workers.pool import WorkerPool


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
    """Do what `Archive.add` says."""
    locations, narrowing = understood(sources, modality, dates)
    locations = list(map(as_table, locations))
    naming = None if pattern is None else Pattern(pattern)
    listing = list_jobs(workers, locations, narrowing, naming)
    before = catalog.images.last_id
    report = pipeline.feed(listing, folders=locations, ray=ray, on_progress=on_progress)
    join_numbered(catalog, locations, report, after=before, as_series=as_series)
    report.failed += restore_curation(catalog, locations)
    return report
