"""What runs on a node of a cluster: the local pipeline, fed by a driver."""

import pickle
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from queue import SimpleQueue

from likecase.errors import LikecaseError
from likecase.features.image.encoder import Encoder
from likecase.workers.jobs import Finished, Job, Message
from likecase.workers.local import run_locally
from likecase.workers.pool import WorkerPool

EXCHANGE_SECONDS = 0.2
"""Long enough that the cost of a remote call is spread over many small files."""


class Node:
    def __init__(
        self, load_encoder: Callable[[], Encoder], *, cores: int, count: int, driver_version: str
    ) -> None:
        self._driver_version = driver_version
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._numbers: dict[Job, int] = {}
        jobs = iter(self._jobs.get, None)
        self._answers = run_locally(WorkerPool(), jobs, count, load_encoder, cores=cores)

    def exchange(self, jobs: Sequence[tuple[int, Job]]) -> bytes:
        """Take numbered jobs, and return the numbered messages of the next moment, pickled.

        While the driver does not call, the pipeline's bounded queue fills and the node rests.
        Pickling here keeps the arrays that the driver holds on to out of Ray's object store.
        """
        if (own := version("likecase")) != self._driver_version:
            raise LikecaseError(f"it has likecase {own}, but this has {self._driver_version}")
        for number, job in jobs:
            self._numbers[job] = number
            self._jobs.put(job)
        messages: list[tuple[int, Message]] = []
        until = time.monotonic() + EXCHANGE_SECONDS
        while time.monotonic() < until:
            if (answer := next(self._answers)) is not None:
                job, message = answer
                messages.append((self._numbers[job], message))
                if isinstance(message, Finished):
                    del self._numbers[job]
        return pickle.dumps(messages, pickle.HIGHEST_PROTOCOL)
