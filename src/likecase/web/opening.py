"""Open the case that a link names, and fetch it from the server's own sources if need be."""

import re
import time
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from likecase.archive import Archive
from likecase.errors import ArchiveError, QueryError
from likecase.ingest.admission import ERASED
from likecase.io.remote.listed import Narrowing
from likecase.io.remote.query import UID, address_of, split_address
from likecase.records import Hit
from likecase.web.rounds import Rounds, Work

if TYPE_CHECKING:
    from likecase.web.indexing import Indexer

AT_ONCE = 4
WAIT_SECONDS = 2.0
"""How long a request waits for a fetch. Then it is told to ask again."""
KEPT_SECONDS = 60.0
"""How long the outcome of a fetch waits to be asked for."""


class Named(NamedTuple):
    accession: str | None
    study_uid: str | None


class Opened(NamedTuple):
    cases: list[Hit]
    fetching: bool = False
    images: int = 0
    """Those that have been fetched so far."""
    problem: str | None = None


@dataclass
class _Fetch:
    own: list[Rounds]
    """One for each PACS."""
    awaited: list[tuple[Rounds, int]]
    asked: float

    @property
    def running(self) -> bool:
        return any(rounds.running for rounds in self.own)


class Opener:
    def __init__(self, archive: Archive, indexer: "Indexer") -> None:
        self._archive, self._indexer = archive, indexer
        self._fetches: dict[Named, _Fetch] = {}
        self._lock = Lock()

    def open(self, named: Named) -> Opened:
        """Return the cases, or how far the fetch has come. A case is not shown half fetched."""
        Narrowing.of(None, None, named.accession)
        if named.study_uid and not re.fullmatch(UID, named.study_uid):
            raise QueryError("a study's UID is written like 1.2.840.113619.2.55")
        if named not in self._fetches and (cases := self._find(named)):
            return Opened(cases)
        fetch, deadline = self._fetch(named), time.monotonic() + WAIT_SECONDS

        def have_finished(awaited: list[tuple[Rounds, int]]) -> bool:
            return all(each.wait_for(n, deadline - time.monotonic()) for each, n in awaited)

        if not have_finished([(rounds, 1) for rounds in fetch.own]):
            return Opened([], True, sum(rounds.progress.images for rounds in fetch.own))
        # The folders' round may have hours to go, and is waited for only as long as needed.
        is_over = have_finished(fetch.awaited if not self._find(named) else [])
        if not ((cases := self._find(named)) or is_over):
            return Opened([], True)
        with self._lock:
            self._forget(named)
        reports = [rounds.report for rounds in fetch.own]
        problems = [rounds.error for rounds in fetch.own]
        problems += [reason for report in reports for _, reason in report.failed]
        problems += [ERASED for report in reports for _, why in report.skipped if why == ERASED]
        return Opened(cases, problem=next(filter(None, problems), None))

    def fetching(self) -> list[Rounds]:
        with self._lock:
            return [rounds for fetch in self._fetches.values() for rounds in fetch.own]

    def _find(self, named: Named) -> list[Hit]:
        return self._archive.find_cases(accession=named.accession, study_uid=named.study_uid)

    def _fetch(self, named: Named) -> _Fetch:
        with self._lock:
            for other, fetch in list(self._fetches.items()):
                if not fetch.running and time.monotonic() > fetch.asked + KEPT_SECONDS:
                    self._forget(other)
            if named not in self._fetches:
                if sum(fetch.running for fetch in self._fetches.values()) >= AT_ONCE:
                    raise ArchiveError(f"{AT_ONCE} cases are being fetched already; try again soon")
                own = [Rounds("a link", work) for work in self._works(named)]
                for rounds in own:
                    rounds.ask()
                self._fetches[named] = _Fetch(own, self._indexer.catch_up(), 0)
            self._fetches[named].asked = time.monotonic()
            return self._fetches[named]

    def _works(self, named: Named) -> list[Work]:
        """A server that was given one study of a PACS fetches no other."""
        whole = [url for url in self._indexer.pacs if not split_address(url)[1]]
        if named.study_uid:
            return [self._indexer.work([address_of(url, (named.study_uid,))]) for url in whole]
        return [self._indexer.work([url], accession=named.accession) for url in whole]

    def _forget(self, named: Named) -> None:
        for rounds in self._fetches.pop(named).own if named in self._fetches else ():
            rounds.stop()
