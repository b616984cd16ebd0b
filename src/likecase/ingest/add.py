"""Add sources to an archive: list, read what is new, encode, commit."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from tempfile import TemporaryFile

from likecase.encoding import EncoderChoice
from likecase.ingest.jobs import Finished, Job, Seen
from likecase.ingest.listing import list_jobs
from likecase.ingest.pipeline import Answers, run_locally
from likecase.ingest.reading import MASK
from likecase.ingest.writer import Writer
from likecase.records import Problem, Report
from likecase.store import images, sources
from likecase.store.catalog import Catalog
from likecase.store.database import Database
from likecase.store.sources import SourceState, stamp_of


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
    report, progress = Report(), Progress()
    writer = Writer(catalog, encoder.name, report)
    # Jobs wait on disk, so that memory does not grow with the number of files.
    with TemporaryFile(dir=catalog.db.folder) as waiting:
        count = 0
        for job in list_jobs(request.sources):
            if isinstance(job, Problem):
                report.failed.append(job)
                continue
            state = sources.state_of(catalog.db, job.location)
            if state and _is_current(job, state):
                writer.keep(job, state)
                writer.commit()
            else:
                pickle.dump(_resumed(catalog.db, job, state), waiting)
                count += 1
                progress.total += job.size
            progress.files += 1
            on_progress(progress)
        progress.listing = False
        waiting.seek(0)
        if count:
            jobs = (pickle.load(waiting) for _ in range(count))
            with closing(_run(jobs, count, encoder, request)) as answers:
                _write(answers, writer, progress, on_progress)
    writer.close()
    return report


def _run(jobs: Iterator[Job], count: int, encoder: EncoderChoice, request: Request) -> Answers:
    if request.ray is None:
        return run_locally(jobs, count, encoder.load)
    from likecase.ingest.cluster import run_on_ray

    return run_on_ray(jobs, count, encoder.loader(), address=request.ray)


def _write(
    answers: Answers, writer: Writer, progress: Progress, on_progress: Callable[[Progress], None]
) -> None:
    credited: dict[Job, float] = {}
    for answer in answers:
        if answer is not None:
            job, message = answer
            writer.take(job, message)
            if isinstance(message, Seen):
                credited[job] = credited.get(job, 0) + job.size / message.frames
                progress.done += job.size / message.frames
                progress.images += 1
            elif isinstance(message, Finished):
                progress.done += job.size - credited.pop(job, 0)
        writer.commit()
        on_progress(progress)


def _is_current(job: Job, state: SourceState) -> bool:
    if not state.complete or state.stamp != job.stamp:
        return False
    if job.named and any(reason == MASK and not member for _, member, reason in state.left_out):
        return False
    if state.frames is not None and not (job.frames and job.frames.issubset(state.frames)):
        return False
    return all(stamp_of(file)[0] == stamp for file, stamp in state.companions.items())


def _resumed(db: Database, job: Job, state: SourceState | None) -> Job:
    """Widen a job to all that the archive holds of its file, less what an earlier run did."""
    if job.frames is not None:
        job = replace(job, frames=job.frames | {i.frame for i in images.at(db, job.location)})
    if state is None:
        return job
    frames = None if state.frames is None else frozenset(state.frames)
    interrupted = (state.stamp, frames) == (job.stamp, job.frames)
    done = frozenset(state.members if interrupted else ())
    return replace(job, named=job.named or state.images, done=done)
