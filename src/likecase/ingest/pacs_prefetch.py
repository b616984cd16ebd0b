"""Fetch a series from a DICOMweb PACS in one request, where most of it is to be read."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby

from likecase.errors import ReadError
from likecase.io.remote import is_dicomweb
from likecase.io.remote.retrying import UnreachableError
from likecase.locations import server_of
from likecase.store.catalog import Catalog
from likecase.workers.jobs import Job
from likecase.workers.pool import WorkerPool

FEWEST = 2
LARGEST = 2**23
"""In bytes. Larger instances are fetched by their decoders, so that few are in memory at once."""


def prefetch_series(catalog: Catalog, workers: WorkerPool, jobs: Iterator[Job]) -> Iterator[Job]:
    """Yield every job, with its file's bytes if they came. The others fetch their own."""
    down: set[str] = set()
    for series, run in groupby(jobs, _series_of):
        if not series or server_of(series) in down:
            yield from run
            continue
        from likecase.io.remote.dicomweb import instances_of

        waiting = {job.location: job for job in run}
        if len(waiting) >= max(FEWEST, len(catalog.sources.under(series))):
            try:
                with closing(workers.stream(instances_of, series, about=series)) as instances:  # type: ignore[type-var]
                    for location, content in instances:
                        if len(content) > LARGEST:
                            break
                        if job := waiting.pop(location, None):
                            yield replace(job, content=content)
            except ReadError as error:
                down.update([server_of(series)] * isinstance(error, UnreachableError))
        yield from waiting.values()


def _series_of(job: Job) -> str:
    """Return the address of a job's series; "" unless that was listed and its files are small."""
    is_picked = job.named and job.rows
    if isinstance(job.location, str) and is_dicomweb(job.location) and not is_picked:
        return job.location.rpartition("/instances/")[0] if job.size <= LARGEST else ""
    return ""
