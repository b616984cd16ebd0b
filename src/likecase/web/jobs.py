"""Run what may take minutes, so that no request has to stay open for as long."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fastapi import HTTPException

from likecase.audit.progress import OnProgress
from likecase.web.replies import Reply

T = TypeVar("T")
WAIT_SECONDS = 2
KEPT_SECONDS = 30
"""How long a result waits for whoever asked. It may show a patient who is erased meanwhile."""
MOST = 4


class ProgressReply(Reply):
    stage: str
    done: int
    total: int


@dataclass(eq=False)
class _Job:
    result: Future[Any] = field(default_factory=Future)
    progress: ProgressReply = field(
        default_factory=lambda: ProgressReply(stage="", done=0, total=0)
    )


class Jobs:
    """Runs long jobs one at a time, since each uses every core, and lets requests poll them."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, _Job] = {}
        self._guard, self._running = threading.Lock(), threading.Lock()

    def poll(self, key: Hashable, work: Callable[[OnProgress], T]) -> T | ProgressReply:
        """Start some work unless it is under way. Return its result, or how far it has come."""
        with self._guard:
            if (job := self._jobs.get(key)) is None:
                if sum(not each.result.done() for each in self._jobs.values()) >= MOST:
                    raise HTTPException(429, "too many long jobs are waiting; try again later")
                job = self._jobs[key] = _Job()
                threading.Thread(target=self._run, args=(key, job, work), daemon=True).start()
        if not wait([job.result], WAIT_SECONDS).done:
            return job.progress
        self._forget(key, job)
        result: T = job.result.result()
        return result

    def _run(self, key: Hashable, job: _Job, work: Callable[[OnProgress], Any]) -> None:
        def note(stage: str, done: int, total: int) -> None:
            job.progress = ProgressReply(stage=stage, done=done, total=total)

        with self._running:
            try:
                job.result.set_result(work(note))
            except Exception as error:  # It is raised again in the request that collects it.
                job.result.set_exception(error)
        expiry = threading.Timer(KEPT_SECONDS, self._forget, [key, job])
        expiry.daemon = True
        expiry.start()

    def _forget(self, key: Hashable, job: _Job) -> None:
        with self._guard:
            if self._jobs.get(key) is job:
                del self._jobs[key]
