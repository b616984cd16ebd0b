"""The processes in which every file is decoded, so that a crash or a hang costs that file alone."""

import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Semaphore, Thread
from typing import Any, NamedTuple, TypeVar

from likecase.errors import DecoderError
from likecase.io.remote.retrying import retry_seconds
from likecase.locations import is_url, stamp_of
from likecase.records import Location

PATIENCE = 120.0
"""Seconds that a worker may stay silent, and one more for each megabyte of its file."""
IDLE_SECONDS = 120.0
WATCH_SECONDS = 0.1
QUEUE_SECONDS = 5.0
"""How long a task waits for its turn. Then it starts anyway, since others may be waiting for it."""
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1"
)
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**24), "MALLOC_TRIM_THRESHOLD_": str(2**25)}
"""Or glibc gives each slice's arrays back to the system, and faults them in again for the next."""

T = TypeVar("T")
Process = subprocess.Popen[bytes]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def patience_for(location: Location, size: int | None = None) -> float:
    """Return how many seconds a worker may stay silent while it reads a file."""
    size = stamp_of(location)[1] if size is None else size
    return PATIENCE + size / 1e6 + (retry_seconds() if is_url(location) else 0)


class _Idle(NamedTuple):
    process: Process
    environment: dict[str, str]
    since: float


class Worker:
    """One process, on loan from the pool. One thread runs tasks, and another may end the loan."""

    def __init__(self, process: Process | None, environment: dict[str, str]) -> None:
        self.environment = environment
        self._process = process
        self._deadline = math.inf
        self._busy = self._returned = False
        self._lock = Lock()

    def run(
        self, task: Callable[..., Iterator[T]], *arguments: object, about: Location, patience: float
    ) -> Iterator[T]:
        """Yield what a generator function yields in the process, and raise what it raises.

        Raises DecoderError, which names `about`, if the process crashes or hangs.
        """
        process = self.start(busy=True)
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            self._deadline = time.monotonic() + patience
            pickle.dump((task, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            while (answer := pickle.load(process.stdout))[0] == "item":
                self._deadline = math.inf
                yield answer[1]
                self._deadline = time.monotonic() + patience
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            fate = "hung" if time.monotonic() > self._deadline else "crashed"
            raise DecoderError(about, f"the decoder {fate} on it") from None
        finally:
            self._deadline = math.inf
        self._busy = False
        if answer[1] is not None:
            raise answer[1]

    def start(self, *, busy: bool = False) -> Process:
        """Return a process that waits for a task. One that is stuck in the last is replaced."""
        with self._lock:
            if self._returned:
                raise RuntimeError("the worker has been returned to its pool")
            if self._process and (self._busy or self._process.poll() is not None):
                _end(self._process)
                self._process = None
            # Not multiprocessing, which would run the caller's script again in each worker.
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", "likecase.workers.process"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # Libraries quote header values there.
                env=self.environment,
            )
            self._busy = busy
            return self._process

    def enforce_deadline(self) -> None:
        if time.monotonic() > self._deadline and (process := self._process):
            process.kill()

    def release(self) -> Process | None:
        """End the loan, and return the process if it can take another task."""
        with self._lock:
            process, self._process, self._returned = self._process, None, True
            if process and self._busy:
                _end(process)
                return None
            return process


class WorkerPool:
    """Starts processes as they are needed, and keeps them for a while. Threads may share it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._idle: list[_Idle] = []
        self._lent: set[Worker] = set()
        self._turns = Semaphore(usable_cores() + 2)
        self._watching: Event | None = None
        self._owner = os.getpid()

    def stream(
        self,
        task: Callable[..., Iterator[T]],
        *arguments: object,
        about: Location,
        patience: float | None = None,
    ) -> Iterator[T]:
        """Run a generator function in a worker, as `Worker.run` does."""
        patience = patience or patience_for(about)
        # One that waits for a server uses no core, and must not keep local files waiting.
        has_turn = not is_url(about) and self._turns.acquire(timeout=QUEUE_SECONDS)
        try:
            with self.worker() as worker:
                yield from worker.run(task, *arguments, about=about, patience=patience)
        finally:
            if has_turn:
                self._turns.release()

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        about: Location,
        patience: float | None = None,
    ) -> T:
        """Return what a function returns in a worker."""
        results: list[T] = list(
            self.stream(_once, function, arguments, about=about, patience=patience)
        )
        return results[0]

    def warm_up(self) -> None:
        """Have a process start now, so that it is ready when it is needed."""
        with self.worker() as worker:
            worker.start()

    @contextmanager
    def worker(self, purpose: str = "decoding") -> Iterator[Worker]:
        """Lend a worker. If it is still busy at the end, its process is killed.

        A process keeps to one purpose, so that only a few hold the GPU.
        """
        # Credentials and paths come from the environment, so a process must have today's.
        path = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        wanted = os.environ | ONE_THREAD | KEEP_MEMORY | path | {"WORKER_PURPOSE": purpose}
        with self._lock:
            if self._owner != os.getpid():  # A forked child leaves its parent's processes alone.
                self._owner, self._idle, self._lent, self._watching = os.getpid(), [], set(), None
            idle = next((each for each in reversed(self._idle) if each.environment == wanted), None)
            self._idle = [each for each in self._idle if each is not idle]
            self._lent.add(worker := Worker(idle.process if idle else None, wanted))
            if self._watching is None:
                self._watching = Event()
                Thread(target=self._watch, args=[self._watching], daemon=True).start()
        try:
            yield worker
        finally:
            process = worker.release()
            with self._lock:
                self._lent.discard(worker)
                if process:
                    self._idle.append(_Idle(process, wanted, time.monotonic()))

    def close(self) -> None:
        """End every process."""
        with self._lock:
            lent, idle, self._lent, self._idle = self._lent, self._idle, set(), []
            if self._watching:
                self._watching.set()
            self._watching = None
        if self._owner == os.getpid():
            for process in [*(each.release() for each in lent), *(each.process for each in idle)]:
                if process:
                    _end(process)

    def _watch(self, closed: Event) -> None:
        """Kill the processes that hang, and those that have been idle for long."""
        while not closed.wait(WATCH_SECONDS):
            with self._lock:
                for worker in self._lent:
                    worker.enforce_deadline()
                while self._idle and time.monotonic() > self._idle[0].since + IDLE_SECONDS:
                    _end(self._idle.pop(0).process)
                if not (self._lent or self._idle or closed.is_set()):
                    self._watching = None
                    return


def _once(function: Callable[..., Any], arguments: tuple[object, ...]) -> Iterator[Any]:
    yield function(*arguments)


def _end(process: Process) -> None:
    process.kill()
    with suppress(OSError), process:  # Closes the pipes, and waits.
        pass
