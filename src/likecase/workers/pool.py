"""Run the readers in a process of their own, and outlive its crashes and hangs."""

import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from threading import Lock

from likecase.io.remote.retrying import retry_seconds
from likecase.locations import is_url
from likecase.workers.jobs import Finished, Job, LeftOut, Message

PATIENCE = 120.0
"""Seconds that a reader may stay silent, and one more for each megabyte of its file."""
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1"
)


def decoder_environment() -> dict[str, str]:
    """Give a decoding process one thread, and the modules that this process sees."""
    return os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


class Decoder:
    """One thread calls `read`; another may call `enforce_deadline` and `close`."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline = math.inf
        self._closed = False
        self._lock = Lock()

    def read(self, job: Job) -> Iterator[Message]:
        process = self._started()
        patience = PATIENCE + job.size / 1e6 + (retry_seconds() if is_url(job.location) else 0)
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            pickle.dump(replace(job, rows=()), process.stdin)
            process.stdin.flush()
            message = None
            while not isinstance(message, Finished):
                self._deadline = time.monotonic() + patience
                message = pickle.load(process.stdout)
                self._deadline = math.inf
                yield message
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            fate = "hung" if time.monotonic() > self._deadline else "crashed"
            self._deadline = math.inf
            self._end()
            yield LeftOut("unavailable", "", f"the decoder {fate} on it")
            yield Finished()

    def enforce_deadline(self) -> None:
        if time.monotonic() > self._deadline and (process := self._process):
            process.kill()

    def close(self) -> None:
        self._closed = True
        self._end()

    def _started(self) -> subprocess.Popen[bytes]:
        if (idle := self._process) and idle.poll() is not None:  # No fault of the next file's.
            self._end()
        with self._lock:
            if self._closed:
                raise RuntimeError("the decoder has been closed")
            # Not multiprocessing, which would run the caller's script again in each worker.
            self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", "likecase.workers.process"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # Libraries quote header values there.
                env=decoder_environment(),
            )
            return self._process

    def _end(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()
