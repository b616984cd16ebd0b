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
from likecase.ingest.discover import Found, KeyedTable, Remark, is_current, remaining
from likecase.ingest.displaced import settle_displaced, unclear_owner
from likecase.ingest.joining import Joiner
from likecase.ingest.reports import ReportImporter
from likecase.ingest.tables import TableImporter
from likecase.ingest.whole_series import with_content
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
    """Lives as long as its archive, so the decoders and the encoder stay warm between feeds.

    A folder, a PACS or anything else that can name files feeds it, from any number of threads.
    """

    def __init__(
        self,
        catalog: Catalog,
        encoder: EncoderChoice,
        workers: WorkerPool,
        cores: int | None = None,
    ) -> None:
        """It encodes on every core, unless it is given a number of `cores`."""
        self._cores = cores
        self._catalog, self._encoder, self._workers = catalog, encoder, workers

    def feed(
        self,
        listing: Iterable[Found],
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
        listing: Iterable[Found],
        folders: Sequence[Location],
        ray: str | None,
        on_progress: Callable[[Progress], None],
    ) -> Report:
        catalog = self._catalog
        report, progress, breaker = Report(), Progress(), CircuitBreaker()
        since, troubled = catalog.images.last_id, {i.path for i in catalog.images.displaced()}
        tables = TableImporter(catalog, self._workers, report)
        committer = Committer(catalog, self._encoder.name, tables, report)
        joiner = Joiner(catalog, tables, report)
        with _waiting_room(catalog.folder) as waiting:
            count = 0
            for job in listing:
                if isinstance(job, KeyedTable):
                    joiner.keep(job)
                    continue
                if not isinstance(job, Job):
                    note_in(report, job)
                    continue
                troubled.discard(job.location)
                if job.rows:
                    tables.look_for_moved_files()
                state = catalog.sources.state_of(job.location)
                if state and is_current(job, state):
                    committer.keep(job, state)
                    tables.apply()
                else:
                    pickle.dump(remaining(catalog, job, state), waiting)
                    count += 1
                    progress.total += job.size
                progress.files += 1
                on_progress(progress)
            progress.listing = False
            waiting.seek(0)
            if count:
                jobs: Iterator[Job] = (pickle.load(waiting) for _ in range(count))
                jobs = with_content(catalog, self._workers, jobs) if ray is None else jobs
                jobs = breaker.worth_trying(jobs)
                with closing(self._read(jobs, count, ray)) as answers:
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
        report.failed += [unclear_owner(image) for image in kept if image.path not in troubled]
        catalog.join_lone_slices()
        tables.apply(now=True)
        for file in committer.contours:
            import_contours(
                catalog, self._workers, file, report, gone=tables.look_for_moved_files()
            )
        report.failed += breaker.problems()
        _fail_fruitless(report, folders, committer.fruitful)
        joiner.join(changed_from=min(tables.lowest_changed, committer.lowest_changed))
        ReportImporter(catalog, self._workers, report).run(committer.reports)
        link_lesions(catalog)
        close_up_new(catalog, self._workers, self._encoder.load, lambda: on_progress(progress))
        catalog.maintain()
        return report

    def join_rows(self) -> None:
        """Try the kept rows of tables without paths, and waiting reports, on every image again."""
        report = Report()
        tables = TableImporter(self._catalog, self._workers, report)
        Joiner(self._catalog, tables, report).join(changed_from=1)
        ReportImporter(self._catalog, self._workers, report).run([])
        if report.regions:
            link_lesions(self._catalog)
            self._catalog.maintain()

    def _read(self, jobs: Iterator[Job], count: int, ray: str | None) -> Answers:
        if ray is None:
            return run_locally(self._workers, jobs, count, self._encoder.load, cores=self._cores)
        from likecase.workers.ray.tasks import run_on_ray

        return run_on_ray(jobs, count, loader_of(self._catalog.descriptors.encoder), address=ray)


def note_in(report: Report, found: Remark | ReadError) -> None:
    """Report what a listing says beside its files."""
    if isinstance(found, Remark):
        (report.recognised if found.is_layout else report.hints).append(found.text)
    else:
        problems = report.skipped if isinstance(found, NotAnImageError) else report.failed
        problems.append(Problem(found.path, found.reason))


def _fail_fruitless(
    report: Report, sources: Sequence[Location], fruitful: dict[Location, bool]
) -> None:
    """Make a failure of each source that was named and gave nothing."""
    named = set(sources)
    report.failed += [problem for problem in report.skipped if problem.path in named]
    report.skipped = [problem for problem in report.skipped if problem.path not in named]
    spoken_for = [*(path for path, _ in report.failed), *filter(fruitful.get, fruitful)]
    places = {place for path in set(spoken_for) for place in (Path(path), *Path(path).parents)}
    report.failed += [
        Problem(source, NO_IMAGES) for source in fruitful if Path(source) not in places
    ]


@contextmanager
def _waiting_room(folder: Path) -> Iterator[IO[bytes]]:
    """Yield a file for jobs to wait in, so that memory does not grow with their number."""
    try:
        with TemporaryFile(dir=folder) as waiting:
            yield waiting
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise ArchiveError(f"{folder}: the disk is full") from error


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
