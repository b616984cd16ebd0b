"""Keep the archive in step with the server's sources, while it is being searched.

Each PACS, the folders and the received objects have their own rounds, so none holds up the others.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from likecase.archive import Archive
from likecase.errors import LikecaseError, QueryError
from likecase.ingest.discover import parse_sources
from likecase.ingest.pipeline import Progress
from likecase.io.inbox import Inbox
from likecase.io.remote import is_pacs
from likecase.io.remote.listed import PacsFilter
from likecase.records import Problem, Report
from likecase.web.arrivals import ArrivalSettings
from likecase.web.opening import CaseOpener
from likecase.web.rounds import Rounds, Work
from likecase.wording import needs_extra

if TYPE_CHECKING:
    from likecase.dicomnet.receiver import Receiver

LISTED = 100
USER = "(sync)"
"""Whom the log names for what a server adds and drops by itself."""
GATHER_SECONDS = 1.0
STOP_SECONDS = 4.0


@dataclass(frozen=True)
class IndexingState:
    """How the present or the last round of each source stands, and the counts since the start."""

    sources: list[str]
    running: bool
    files: int
    images: int
    fraction: float | None
    """None while files are being listed."""
    skipped: int
    failed: int
    problems: list[str]
    """Hints, then the first hundred files that were left out, with the reasons; failures first."""
    error: str | None
    every: float
    """Seconds between rounds; 0 if they come only when asked for."""
    added: int
    rounds: int
    failed_rounds: int
    """Those that stopped, or in which a source as a whole failed."""
    last_round: float | None
    """When every source had last been looked at without that, in seconds since 1970."""
    dicom_port: int | None
    received: int
    refused: int
    """Objects and associations."""


class Indexer:
    """Syncs a server's sources, and adds what it receives."""

    def __init__(self, archive: Archive, sources: Sequence[str], arrivals: ArrivalSettings) -> None:
        """Refuses sources and options that make no sense, and takes the DICOM port."""
        self._archive, self._every = archive, arrivals.every
        self._sources = list(map(str, parse_sources(sources, None, None)[0]))
        self.pacs = list(filter(is_pacs, self._sources))
        if PacsFilter.of(arrivals.modality, arrivals.dates) != PacsFilter() and not self.pacs:
            raise QueryError("--modality, --since and --until narrow a PACS, but none is named")
        self._lock = Lock()
        self._inbox, self._arrived = Inbox(archive.path).folder, set[Path]()
        self._receiving = Rounds("received", self._add_arrived, gather=GATHER_SECONDS)
        narrowed = {"modality": arrivals.modality, "dates": arrivals.dates}
        self._of_pacs = {
            url: self._rounds(f"PACS {number}", [url], **narrowed)
            for number, url in enumerate(self.pacs, 1)
        }
        others = [each for each in self._sources if each not in self.pacs]
        self._of_files = [self._rounds("folders", others)] if others else []
        self._watching = [*self._of_files, *self._of_pacs.values()]
        self._all = [*self._watching, self._receiving]
        self.opener = CaseOpener(archive, self)
        self._receiver = self._listening(arrivals)

    def start(self) -> None:
        """Begin with the sources, and with what was received before the last stop."""
        for rounds in self._watching:
            rounds.ask()
        if self._inbox.exists():
            self._note_arrival(self._inbox)
        if self._receiver:
            self._receiver.start()

    def look_now(
        self, modality: str | None = None, dates: tuple[str | None, str | None] | None = None
    ) -> None:
        """Start a round of each source. Any narrowing takes the place of the server's, for once."""
        if not self._sources:
            raise QueryError(
                "start the server with a folder or a PACS to index: likecase serve DIR"
            )
        if is_narrowed := bool(modality or dates):
            parse_sources(self.pacs or self._sources, modality, dates)
        for url, rounds in self._of_pacs.items():
            rounds.ask(self.work([url], modality=modality, dates=dates) if is_narrowed else None)
        for rounds in self._of_files:
            rounds.ask()

    def catch_up(self) -> list[tuple[Rounds, int]]:
        """Look at the folders and what was received. Return the rounds that will have done it."""
        lanes = [*self._of_files, *[self._receiving] * self._receiving.running]
        return [(rounds, rounds.ask()) for rounds in lanes]

    def stop(self) -> None:
        if self._receiver:
            self._receiver.stop()
        stopped = [*self._all, *self.opener.fetching()]
        for rounds in stopped:
            rounds.stop()
        deadline = time.monotonic() + STOP_SECONDS
        for rounds in stopped:
            rounds.join(deadline)

    def work(self, sources: Sequence[str | Path], **narrowed: Any) -> Work:
        """Return the work of syncing some sources."""

        def sync(on_progress: Callable[[Progress], None]) -> Report:
            with self._archive.acting_as(USER):
                return self._archive.add(*sources, sync=True, on_progress=on_progress, **narrowed)

        return sync

    def left_out(self) -> Iterator[Problem]:
        """Yield the files that the last round of each source left out, the failures first."""
        reports = [rounds.report for rounds in self._all]
        return chain(*(each.failed for each in reports), *(each.skipped for each in reports))

    @property
    def state(self) -> IndexingState:
        busy = [rounds.progress for rounds in self._all if rounds.running]
        reports = [rounds.report for rounds in self._all]
        listed = islice(self.left_out(), LISTED)
        hints = [hint for report in reports for hint in report.hints[:LISTED]]
        reading = [progress for progress in busy if not progress.listing]
        done, total = (sum(getattr(p, name) for p in reading) for name in ("done", "total"))
        counts = self._receiver.counts if self._receiver else Counter()
        return IndexingState(
            sources=self._sources,
            running=bool(busy),
            files=sum(rounds.progress.files for rounds in self._all),
            images=sum(p.images for p in busy) if busy else sum(r.added for r in reports),
            fraction=None if busy and not reading else min(done / total, 1) if total else 1,
            skipped=sum(len(report.skipped) for report in reports),
            failed=sum(len(report.failed) for report in reports),
            problems=hints + [f"{path}: {reason}" for path, reason in listed],
            error=next(filter(None, (rounds.error for rounds in self._all)), None),
            every=self._every,
            added=sum(rounds.added for rounds in self._all) + self.opener.added,
            rounds=sum(rounds.finished for rounds in self._all),
            failed_rounds=sum(rounds.failures for rounds in self._all),
            last_round=min((rounds.last_sound for rounds in self._watching), default=0) or None,
            dicom_port=self._receiver.port if self._receiver else None,
            received=counts["received"],
            refused=counts["refused"],
        )

    def _rounds(self, name: str, sources: list[str], **narrowed: Any) -> Rounds:
        return Rounds(name, self.work(sources, **narrowed), every=self._every, sources=sources)

    def _listening(self, arrivals: ArrivalSettings) -> "Receiver | None":
        if arrivals.reception is None:
            return None
        try:
            from likecase.dicomnet.receiver import Receiver
        except ImportError:
            raise LikecaseError(needs_extra("receiving", "dimse")) from None
        return Receiver(self._archive, arrivals.reception, lambda at: self._note_arrival(at.parent))

    def _note_arrival(self, folder: Path) -> None:
        with self._lock:
            self._arrived.add(folder)
        self._receiving.ask()

    def _add_arrived(self, on_progress: Callable[[Progress], None]) -> Report:
        with self._lock:
            folders, self._arrived = self._arrived, set()
        try:
            sources = [self._inbox] if self._inbox in folders else sorted(folders)
            return self.work(sources)(on_progress) if sources else Report()
        except Exception:
            with self._lock:
                self._arrived |= folders
            raise
