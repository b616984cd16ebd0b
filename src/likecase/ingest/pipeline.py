"""Add sources to an archive: list, read what is new, encode, commit."""

import errno
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from likecase.encoding import EncoderChoice
from likecase.errors import ArchiveError, NotAnImageError, QueryError, ReadError
from likecase.ingest.changes import is_current, remaining
from likecase.ingest.commit import Writer
from likecase.ingest.discover import list_jobs
from likecase.io.remote import is_pacs, server_for
from likecase.io.remote.listed import Narrowing
from likecase.io.walk import located
from likecase.records import Location, Problem, Report
from likecase.store import sources
from likecase.store.catalog import Catalog
from likecase.workers.circuit_breaker import CircuitBreaker
from likecase.workers.jobs import DecodedImage, Finished, Job
from likecase.workers.local import Answers, run_locally

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass
class Progress:
    files: int = 0
    """Listed so far."""
    total: int = 0
    """Bytes to read; it grows while `listing`."""
    done: float = 0
    images: int = 0
    listing: bool = True


@dataclass(frozen=True)
class Request:
    sources: Sequence[str | os.PathLike[str]]
    modality: str | None = None
    dates: tuple[str | None, str | None] | None = None
    ray: str | None = None


def add_sources(
    catalog: Catalog,
    encoder: EncoderChoice,
    request: Request,
    on_progress: Callable[[Progress], None],
) -> Report:
    locations, narrowing = _understood(request)
    report, progress, outages = Report(), Progress(), CircuitBreaker()
    writer = Writer(catalog, encoder.name, report)
    with _waiting_room(catalog.db.folder) as waiting:
        count = 0
        for job in list_jobs(locations, narrowing):
            if isinstance(job, ReadError):
                problems = report.skipped if isinstance(job, NotAnImageError) else report.failed
                problems.append(Problem(job.path, job.reason))
                continue
            state = sources.state_of(catalog.db, job.location)
            if state and is_current(job, state):
                writer.keep(job, state)
                writer.commit()
            else:
                pickle.dump(remaining(catalog.db, job, state), waiting)
                count += 1
                progress.total += job.size
            progress.files += 1
            on_progress(progress)
        progress.listing = False
        waiting.seek(0)
        if count:
            jobs = outages.worth_trying(pickle.load(waiting) for _ in range(count))
            with closing(_run(jobs, count, encoder, request)) as answers:
                for answer in _counted(answers, progress):
                    if answer is not None:
                        outages.note(*answer)
                        writer.take(*answer)
                    writer.commit()
                    on_progress(progress)
    writer.close()
    report.failed += outages.problems()
    catalog.maintain()
    return report


def _understood(request: Request) -> tuple[list[Location], Narrowing]:
    """Refuse a request that makes no sense before any of it is carried out."""
    for source in request.sources:
        # An empty path, as from an unset shell variable, would mean the working folder.
        if not isinstance(source, str | os.PathLike) or not os.fspath(source):
            given = "an empty one" if source == "" else type(source).__name__
            raise QueryError(f"each source must be a path or a URL, not {given}")
    locations = [located(source) for source in request.sources]
    urls = [location for location in locations if isinstance(location, str)]
    for url in urls:
        server_for(url)
    narrowing = Narrowing.of(request.modality, request.dates)
    if narrowing != Narrowing() and not (urls == locations and all(map(is_pacs, urls))):
        raise QueryError(
            "modality and dates narrow what a PACS is asked for, so every source must be a "
            "DICOMweb URL; add files whole, and filter when you search"
        )
    return locations, narrowing


@contextmanager
def _waiting_room(folder: Path) -> Iterator[IO[bytes]]:
    """Jobs wait on disk, so that memory does not grow with the number of files."""
    try:
        with TemporaryFile(dir=folder) as waiting:
            yield waiting
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise ArchiveError(f"{folder}: the disk is full") from error


def _run(jobs: Iterator[Job], count: int, encoder: EncoderChoice, request: Request) -> Answers:
    if request.ray is None:
        return run_locally(jobs, count, encoder.load)
    from likecase.workers.ray.driver import run_on_ray

    return run_on_ray(jobs, count, encoder.loader(), address=request.ray)


def _counted(answers: Answers, progress: Progress) -> Answers:
    credited: dict[Job, float] = {}
    for answer in answers:
        match answer:
            case job, DecodedImage(frames=frames):
                credited[job] = credited.get(job, 0) + job.size / frames
                progress.done += job.size / frames
                progress.images += 1
            case job, Finished():
                progress.done += job.size - credited.pop(job, 0)
        yield answer
