"""Add the server's sources in the background, while the archive is being searched."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from threading import Event, Lock, Thread
from urllib.parse import urlsplit

from likecase.archive import Archive
from likecase.errors import LikecaseError, QueryError
from likecase.ingest.pipeline import Progress
from likecase.records import Problem
from likecase.web.arrivals import Arrivals

LISTED = 100
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IndexingState:
    """How the present or the last run stands."""

    sources: list[str]
    running: bool = False
    files: int = 0
    images: int = 0
    fraction: float | None = None
    """None while files are being listed."""
    skipped: int = 0
    failed: int = 0
    problems: list[str] = field(default_factory=list)
    """Hints, then the first hundred files that were left out, with the reasons; failures first."""
    error: str | None = None


class _StoppedError(Exception):
    """Leaves `Archive.add` from its progress callback."""


class Indexer:
    def __init__(
        self, archive: Archive, sources: Sequence[str], arrivals: Arrivals | None = None
    ) -> None:
        self._archive, self._sources, self._arrivals = archive, sources, arrivals or Arrivals()
        self._idle = self.state = IndexingState([_without_credentials(each) for each in sources])
        self._thread: Thread | None = None
        self._lock, self._stopping = Lock(), Event()

    def start(self) -> None:
        """Begin to keep the archive in step with the sources, if there are any."""
        if self._sources:
            self.look_now(self._arrivals.modality, self._arrivals.dates)

    def look_now(
        self, modality: str | None = None, dates: tuple[str | None, str | None] | None = None
    ) -> None:
        """Look for what is new, unless a run is doing that already."""
        if not self._sources:
            raise QueryError(
                "start the server with a folder or a PACS to index: likecase serve DIR"
            )
        with self._lock:
            if not self.state.running:
                self.state = replace(self._idle, running=True)
                self._thread = Thread(target=self._run, args=(modality, dates), name="indexing")
                self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _run(self, modality: str | None, dates: tuple[str | None, str | None] | None) -> None:
        try:
            report = self._archive.add(
                *self._sources, modality=modality, dates=dates, on_progress=self._note
            )
            left_out = report.failed + report.skipped
            self.state = replace(
                self.state,
                images=report.added,
                skipped=len(report.skipped),
                failed=len(report.failed),
                problems=[*report.hints[:LISTED], *map(_line, left_out[:LISTED])],
            )
            log.info("added %d images; %d files failed", report.added, len(report.failed))
        except _StoppedError:
            pass
        except Exception as error:
            self.state = replace(self.state, error=str(error) or type(error).__name__)
            expected = isinstance(error, LikecaseError | OSError)
            log.error("error: indexing stopped: %s", error, exc_info=not expected)
        finally:
            self.state = replace(self.state, running=False)

    def _note(self, progress: Progress) -> None:
        if self._stopping.is_set():
            raise _StoppedError
        fraction = None if progress.listing else min(progress.done / max(progress.total, 1), 1)
        self.state = replace(
            self.state, files=progress.files, images=progress.images, fraction=fraction
        )


def _line(problem: Problem) -> str:
    return f"{problem.path}: {problem.reason}"


def _without_credentials(source: str) -> str:
    if "://" not in source:
        return source
    url = urlsplit(source)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
