"""Open the case that a link names, and fetch it from the server's own sources if need be."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from likecase.archive import Archive
from likecase.errors import ArchiveError, QueryError
from likecase.ingest.admission import ERASED
from likecase.ingest.pipeline import Progress
from likecase.io.remote.listed import PacsFilter
from likecase.io.remote.query import UID, address_of, split_address
from likecase.records import Hit, Report
from likecase.web.rounds import Rounds

if TYPE_CHECKING:
    from likecase.web.indexing import Indexer

AT_ONCE = 4
WAIT_SECONDS = 2.0
"""How long a request waits for a fetch. Then it is told to ask again."""
KEPT_SECONDS = 60.0
"""How long the outcome of a fetch waits to be asked for."""


class CaseLink(NamedTuple):
    """What a viewer's link names a case by."""

    accession: str | None
    study_uid: str | None


class LinkOutcome(NamedTuple):
    """The cases that a link leads to, or how far fetching them has come."""

    cases: list[Hit]
    fetching: bool = False
    images: int = 0
    """Those that have been fetched so far."""
    problem: str | None = None


@dataclass
class _Fetch:
    rounds: Rounds
    awaited: list[tuple[Rounds, int]]
    """The rounds of other sources, which may bring the case as well."""
    asked: float = 0


class CaseOpener:
    """Finds the cases that links name, and fetches a few at a time."""

    def __init__(self, archive: Archive, indexer: "Indexer") -> None:
        self._archive, self._indexer = archive, indexer
        self._fetches: dict[CaseLink, _Fetch] = {}
        self._lock = Lock()
        self.added = 0

    def open(self, named: CaseLink) -> LinkOutcome:
        """Return the cases, or how far the fetch has come. A case is not shown half fetched."""
        PacsFilter.of(None, None, named.accession)
        if named.study_uid and not re.fullmatch(UID, named.study_uid):
            raise QueryError("a study's UID is written like 1.2.840.113619.2.55")
        if named not in self._fetches and (cases := self._find(named)):
            return LinkOutcome(cases)
        fetch, deadline = self._fetch(named), time.monotonic() + WAIT_SECONDS
        if not fetch.rounds.wait_for(1, WAIT_SECONDS):
            return LinkOutcome([], True, fetch.rounds.progress.images)
        # The folders' round may have hours to go, so it is waited for only until the case is in.
        if not (cases := self._find(named)):
            is_over = all(r.wait_for(n, deadline - time.monotonic()) for r, n in fetch.awaited)
            if not ((cases := self._find(named)) or is_over):
                return LinkOutcome([], True)
        with self._lock:
            self._forget(named)
        report = fetch.rounds.report
        reasons = [fetch.rounds.error, *(reason for _, reason in report.failed)]
        reasons += [reason for _, reason in report.skipped if reason == ERASED]
        return LinkOutcome(cases, False, report.added, next(filter(None, reasons), None))

    def fetching(self) -> list[Rounds]:
        with self._lock:
            return [fetch.rounds for fetch in self._fetches.values()]

    def _find(self, named: CaseLink) -> list[Hit]:
        return self._archive.find_cases(accession=named.accession, study_uid=named.study_uid)

    def _fetch(self, named: CaseLink) -> _Fetch:
        with self._lock:
            for other, fetch in list(self._fetches.items()):
                if not fetch.rounds.running and time.monotonic() > fetch.asked + KEPT_SECONDS:
                    self._forget(other)
            if named not in self._fetches:
                if sum(fetch.rounds.running for fetch in self._fetches.values()) >= AT_ONCE:
                    raise ArchiveError(f"{AT_ONCE} cases are being fetched already; try again soon")
                (rounds := Rounds("a link", partial(self._pull, named))).ask()
                self._fetches[named] = _Fetch(rounds, self._indexer.catch_up())
            self._fetches[named].asked = time.monotonic()
            return self._fetches[named]

    def _pull(self, named: CaseLink, on_progress: Callable[[Progress], None]) -> Report:
        """Ask each PACS until one has it. A server that was given one study fetches no other."""
        missed = Report()
        for url in (url for url in self._indexer.pacs if not split_address(url)[1]):
            if named.study_uid:
                report = self._indexer.work([address_of(url, (named.study_uid,))])(on_progress)
            else:
                report = self._indexer.work([url], accession=named.accession)(on_progress)
            self.added += report.added
            if self._find(named):
                return report
            missed.failed += report.failed
            missed.skipped += report.skipped
        return missed

    def _forget(self, named: CaseLink) -> None:
        if fetch := self._fetches.pop(named, None):
            fetch.rounds.stop()
