"""Stop asking a server that has gone down, rather than wait for each of its files in turn."""

from collections import Counter
from collections.abc import Iterator

from likecase.locations import server_of
from likecase.records import Problem
from likecase.workers.jobs import DecodedImage, Job, LeftOut, Message

IN_A_ROW = 3
"""More than one, so that a single file which always times out cannot hold up the rest."""


class CircuitBreaker:
    """Counts each server's failures in a row, and skips its files after too many."""

    def __init__(self) -> None:
        self._failures: Counter[str] = Counter()
        self._passed_over: Counter[str] = Counter()

    def allowed(self, jobs: Iterator[Job]) -> Iterator[Job]:
        """Yield the jobs whose servers have not gone down."""
        for job in jobs:
            if self._failures[server := server_of(job.location)] < IN_A_ROW:
                yield job
            else:
                self._passed_over[server] += 1

    def note(self, job: Job, message: Message) -> None:
        if isinstance(message, DecodedImage):
            self._failures[server_of(job.location)] = 0
        elif isinstance(message, LeftOut) and message.kind == "unreachable":
            self._failures[server_of(job.location)] += 1

    def problems(self) -> list[Problem]:
        return [
            Problem(server, f"went down with {count:,} more to fetch; add it again to resume")
            for server, count in self._passed_over.items()
        ]
