"""Which worker holds which job, so that each message is passed on once, whoever dies."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from likecase.workers.jobs import DecodedImage, Finished, Job, LeftOut, Message

BYTES_A_CORE = 64_000_000
"""A few seconds of work, which covers the time that a job and its answer spend on the way."""
LEAST_BYTES = 640_000
"""What a small file counts as, so that a core holds at most a hundred jobs."""
ATTEMPTS = 3
"""The last is made on a worker that holds nothing else, so that only a guilty job is given up."""


@dataclass(eq=False)
class _Task:
    number: int
    job: Job
    unread: float = 0
    """Its part of a worker's load, in bytes."""
    losses: int = 0
    passed: dict[str, float] = field(default_factory=dict)
    """The last page passed on of each member; infinite once the member has been left out."""
    passed_before: dict[str, float] = field(default_factory=dict)
    """The same, as it stood when the task was last lost."""

    @property
    def weight(self) -> float:
        return max(self.job.size, LEAST_BYTES)

    @property
    def suspect(self) -> bool:
        return self.losses == ATTEMPTS - 1


class Ledger:
    def __init__(self, jobs: Iterator[Job], count: int) -> None:
        """`count` is how many jobs there are at most."""
        self._unfinished = count
        self._fresh = (_Task(number, job) for number, job in enumerate(jobs))
        self._waiting: deque[_Task] = deque()
        self._held: defaultdict[Hashable, dict[int, _Task]] = defaultdict(dict)

    @property
    def finished(self) -> bool:
        return not any(self._held.values()) and self._next() is None

    def hand_out(self, worker: Hashable, *, cores: int, share: float) -> list[tuple[int, Job]]:
        """Return enough more jobs, with their numbers, to keep a worker busy.

        It gets no more than its `share` of those that are left, so that all end together.
        """
        held, given = self._held[worker], []
        load = sum(task.unread for task in held.values())
        while load < cores * BYTES_A_CORE and (task := self._next()):
            if held and (task.suspect or len(held) >= share * self._unfinished):
                break
            held[task.number] = self._waiting.popleft()
            task.unread = math.inf if task.suspect else task.weight
            load += task.unread
            given.append((task.number, replace(task.job, rows=())))
        return given

    def receive(self, worker: Hashable, number: int, message: Message) -> Job | None:
        """Return the job that a message belongs to, or None if an earlier attempt covered it."""
        task = self._held[worker][number]
        if isinstance(message, Finished):
            self._unfinished -= 1
            return self._held[worker].pop(number).job
        page: float = math.inf
        if isinstance(message, DecodedImage):
            page = message.page
            task.unread -= task.weight / len(task.job.frames or range(message.frames))
        if page <= task.passed_before.get(message.member, -1):
            return None
        task.passed[message.member] = page
        return task.job

    def lose(self, worker: Hashable) -> Iterator[tuple[Job, Message]]:
        """Take back a dead worker's jobs, and close those that have been tried often enough."""
        for task in self._held.pop(worker, {}).values():
            task.losses += 1
            task.passed_before = dict(task.passed)
            if task.losses < ATTEMPTS:
                self._waiting.append(task)
            else:
                self._unfinished -= 1
                yield task.job, LeftOut("unavailable", "", f"{ATTEMPTS} workers died reading it")
                yield task.job, Finished()

    def _next(self) -> _Task | None:
        if not self._waiting and (task := next(self._fresh, None)):
            self._waiting.append(task)
        return self._waiting[0] if self._waiting else None
