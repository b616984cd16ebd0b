"""Do one piece of adding again and again, on a thread of its own."""

import logging
import time
from collections.abc import Callable, Collection
from threading import Condition, Thread

from likecase.errors import LikecaseError
from likecase.ingest.pipeline import Progress
from likecase.locations import server_of
from likecase.records import Report
from likecase.wording import counted

IDLE_SHARE = 0.1
"""The most of its time that a source spends on looking for news where there is none."""
RETRY_SECONDS = 30.0
log = logging.getLogger("likecase.web.indexing")

Work = Callable[[Callable[[Progress], None]], Report]
"""Adds, and tells a function of its progress."""


class _StoppedError(Exception):
    """Leaves `Archive.add` from its progress callback."""


class Rounds:
    """Repeats one piece of adding. Its attributes tell how the present or the last round stands."""

    def __init__(
        self,
        name: str,
        work: Work,
        *,
        every: float = 0,
        gather: float = 0,
        sources: Collection[str] = (),
    ) -> None:
        """`name` is for the log. After `every` seconds, if not 0, a round starts unasked.

        One that is asked for waits `gather` seconds, for more that may be coming. A round
        has failed if it stops, or if one of the `sources` fails as a whole.
        """
        self._name, self._work, self._every, self._gather = name, work, every, gather
        self._changed, self._is_stopping = Condition(), False
        self._asked: Work | None = None
        # A daemon, since nothing can interrupt its wait for a PACS that hangs.
        self._thread = Thread(target=self._run, name="indexing", daemon=True)
        self._sources = {*sources, *map(server_of, sources)}
        self.started = self.finished = self.failures = self.added = 0
        self.last_sound = 0.0
        """When a round last ended without failing, in seconds since 1970."""
        self.progress, self.report = Progress(), Report()
        self.error: str | None = None

    @property
    def running(self) -> bool:
        with self._changed:
            return self._asked is not None or self.started > self.finished

    def ask(self, work: Work | None = None) -> int:
        """Have a round start soon, of the usual work or of other, and return its number."""
        with self._changed:
            self._asked = work or self._asked or self._work
            if self._thread.ident is None:
                self._thread.start()
            self._changed.notify_all()
            return self.started + 1

    def wait_for(self, number: int, seconds: float) -> bool:
        """Wait until a round has finished, and tell whether it has."""
        with self._changed:
            return self._changed.wait_for(lambda: self.finished >= number, seconds)

    def stop(self) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()

    def join(self, deadline: float) -> None:
        if self._thread.is_alive():
            self._thread.join(max(deadline - time.monotonic(), 0))

    def _run(self) -> None:
        pause = None
        while work := self._next(pause):
            began = time.monotonic()
            report = self._round(work)
            pause = self._every or None
            if report is None or any(str(path) in self._sources for path, _ in report.failed):
                self.failures += 1
                pause = pause or (RETRY_SECONDS if self._gather else None)
            else:
                self.last_sound = time.time()
                if pause and not (self.progress.total or report.added):
                    pause = max(pause, (time.monotonic() - began) / IDLE_SHARE)
            with self._changed:
                self.finished += 1
                self._changed.notify_all()

    def _next(self, pause: float | None) -> Work | None:
        with self._changed:
            self._changed.wait_for(lambda: self._asked or self._is_stopping, pause)
            if self._changed.wait_for(lambda: self._is_stopping, self._gather):
                return None
            work, self._asked = self._asked or self._work, None
            self.started += 1
            self.progress = Progress()
            return work

    def _round(self, work: Work) -> Report | None:
        """Only counts are logged: a path, a URL or an error's text may name a patient."""
        try:
            report = work(self._note)
        except Exception as error:
            if not self._is_stopping:
                self.error = str(error) or type(error).__name__
                is_bug = not isinstance(error, LikecaseError | OSError)
                log.error(
                    "%s: adding stopped (%s)", self._name, type(error).__name__, exc_info=is_bug
                )
            return None
        if report.added or len(report.failed) != len(self.report.failed):
            added = counted(report.added, "image")
            log.info("%s: added %s; %d failed", self._name, added, len(report.failed))
        self.report, self.error, self.added = report, None, self.added + report.added
        return report

    def _note(self, progress: Progress) -> None:
        if self._is_stopping:
            raise _StoppedError
        self.progress = progress
