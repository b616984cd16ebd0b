"""The one way in for images: take listed files, read what is new, encode it and commit it."""

import errno
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from likecase.encoding import EncoderChoice, loader_of
from likecase.errors import ArchiveError, NotAnImageError, ReadError
from likecase.ingest.commit import Committer
from likecase.ingest.contours import import_contours
from likecase.ingest.discover import KeyedTable, ListingItem, Remark, is_current, remaining
from likecase.ingest.displaced import settle_displaced, stranded_work
from likecase.ingest.keyed_tables import KeyedTableImporter
from likecase.ingest.pacs_prefetch import prefetch_series
from likecase.ingest.reports import ReportCandidate, ReportImporter
from likecase.ingest.tables import TableImporter
from likecase.records import Location, Problem, Report
from likecase.regions.close_ups import close_up_new
from likecase.regions.lesions import link_lesions
from likecase.store.adding import adding
from likecase.store.catalog import Catalog
from likecase.workers.circuit_breaker import CircuitBreaker
from likecase.workers.jobs import DecodedImage, Finished, Job
from likecase.workers.local import Answers, run_locally
from likecase.workers.pool import WorkerPool

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NO_IMAGES = "gave no images"


@dataclass
class Progress:
    """How far an `add` has come."""

    files: int = 0
    """Listed so far."""
    total: int = 0
    """Bytes to read; it grows while `listing`."""
    done: float = 0
    images: int = 0
    listing: bool = True


class Pipeline:
    """Reads, encodes and commits listed files. Any number of threads may feed it.

    It lives as long as its archive, so the decoders and the encoder stay loaded between feeds.
    """

    def __init__(
        self,
        catalog: Catalog,
        encoder: EncoderChoice,
        workers: WorkerPool,
        cores: int | None = None,
    ) -> None:
        """Prepare to encode on a number of `cores`, or by default on all."""
        self._cores = cores
        self._catalog, self._encoder, self._workers = catalog, encoder, workers

    def feed(
        self,
        listing: Iterable[ListingItem],
        *,
        folders: Sequence[Location] = (),
        ray: str | None = None,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> Report:
        """Add the listed files, and return once they are safely in the catalog.

        `folders` are those that the listing covers whole. `ray` is a cluster to encode on.
        """
        self._catalog.refuse_if_read_only()
        with adding(self._catalog):
            return self._feed(listing, folders, ray, on_progress)

    def _feed(
        self,
        listing: Iterable[ListingItem],
        folders: Sequence[Location],
        ray: str | None,
        on_progress: Callable[[Progress], None],
    ) -> Report:
        catalog = self._catalog
        report, progress, breaker = Report(), Progress(), CircuitBreaker()
        since, troubled = catalog.images.last_id, {i.path for i in catalog.images.displaced()}
        tables = TableImporter(catalog, self._workers, report)
        committer = Committer(catalog, self._encoder.name, tables, report)
        joiner = KeyedTableImporter(catalog, tables, report)
        with _job_spool(catalog.folder) as spool:
            count = 0
            for found in listing:
                if isinstance(found, KeyedTable):
                    joiner.keep(found)
                elif not isinstance(found, Job):
                    add_to_report(report, found)
                else:
                    troubled.discard(found.location)
                    if job := self._unread_part(found, committer, tables):
                        pickle.dump(job, spool)
                        count, progress.total = count + 1, progress.total + job.size
                    progress.files += 1
                    on_progress(progress)
            progress.listing = False
            spool.seek(0)
            if count:
                jobs = (pickle.load(spool) for _ in range(count))
                with closing(self._read(jobs, count, ray, breaker)) as answers:
                    for answer in _counted(answers, progress):
                        if answer is not None:
                            breaker.note(*answer)
                            committer.take(*answer)
                        committer.commit()
                        tables.apply()
                        on_progress(progress)
        committer.commit(now=True)
        kept = settle_displaced(catalog, report, since=since, folders=folders)
        # What was displaced earlier is reported again only by a run that lists its file.
        report.failed += [stranded_work(image) for image in kept if image.path not in troubled]
        catalog.join_lone_slices()
        tables.apply(now=True)
        for file in committer.contours:
            import_contours(
                catalog, self._workers, file, report, gone=tables.missing_annotation_files()
            )
        report.failed += breaker.problems()
        _fail_empty_sources(report, folders, committer.gave_anything)
        changed_from = min(tables.lowest_changed, committer.lowest_changed)
        self._finish(report, joiner, changed_from, committer.reports, lambda: on_progress(progress))
        return report

    def join_rows(self) -> None:
        """Try the kept rows of tables without paths, and waiting reports, on every image again."""
        tables = TableImporter(self._catalog, self._workers, report := Report())
        self._finish(report, KeyedTableImporter(self._catalog, tables, report), 1, [], lambda: None)

    def _unread_part(self, job: Job, committer: Committer, tables: TableImporter) -> Job | None:
        """Return what must be read of a file. If nothing must, account for it as unchanged."""
        if job.rows:
            tables.missing_annotation_files()
        state = self._catalog.sources.state_of(job.location)
        if not (state and is_current(job, state)):
            return remaining(self._catalog, job, state)
        committer.keep(job, state)
        tables.apply()
        return None

    def _read(
        self, jobs: Iterator[Job], count: int, ray: str | None, breaker: CircuitBreaker
    ) -> Answers:
        catalog, workers = self._catalog, self._workers
        if ray is None:
            jobs = breaker.allowed(prefetch_series(catalog, workers, jobs))
            return run_locally(workers, jobs, count, self._encoder.load, cores=self._cores)
        from likecase.workers.ray.tasks import run_on_ray

        loader = loader_of(catalog.descriptors.encoder)
        return run_on_ray(breaker.allowed(jobs), count, loader, address=ray)

    def _finish(
        self,
        report: Report,
        joiner: KeyedTableImporter,
        changed_from: int,
        reports: Sequence[ReportCandidate],
        tick: Callable[[], None],
    ) -> None:
        """Give images their keyed rows and reports, then update the lesions and the indexes."""
        catalog = self._catalog
        joiner.join(changed_from=changed_from)
        ReportImporter(catalog, self._workers, report).run(reports)
        link_lesions(catalog)
        close_up_new(catalog, self._workers, self._encoder.load, tick)
        catalog.maintain()


def add_to_report(report: Report, found: Remark | ReadError) -> None:
    """Add a listing's remark or error to a report."""
    if isinstance(found, Remark):
        (report.recognised if found.is_layout else report.hints).append(found.text)
    else:
        problems = report.skipped if isinstance(found, NotAnImageError) else report.failed
        problems.append(Problem(found.path, found.reason))


def _fail_empty_sources(
    report: Report, sources: Sequence[Location], gave_anything: dict[Location, bool]
) -> None:
    """Make a failure of each source that was named and gave nothing."""
    named = set(sources)
    report.failed += [problem for problem in report.skipped if problem.path in named]
    report.skipped = [problem for problem in report.skipped if problem.path not in named]
    spoken_for = [*(path for path, _ in report.failed), *filter(gave_anything.get, gave_anything)]
    places = {place for path in set(spoken_for) for place in (Path(path), *Path(path).parents)}
    report.failed += [
        Problem(source, NO_IMAGES) for source in gave_anything if Path(source) not in places
    ]


@contextmanager
def _job_spool(folder: Path) -> Iterator[IO[bytes]]:
    """Yield a file for jobs to wait in, so that memory does not grow with their number."""
    try:
        with TemporaryFile(dir=folder) as spool:
            yield spool
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise ArchiveError(f"{folder}: the disk is full") from error


def _counted(answers: Answers, progress: Progress) -> Answers:
    """Pass the answers on, and update the progress from them."""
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
