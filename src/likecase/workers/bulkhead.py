"""Keep a PACS that hangs from taking all of a server's threads and processes."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Condition

from likecase.errors import UnavailableError
from likecase.locations import server_of

MOST_READS = 6
STALLED_SECONDS = 3.0


class Bulkhead:
    """Lets a few reads wait for each remote server. While they are stalled, others fail at once."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._began: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def reading(self, url: str) -> Iterator[None]:
        with self._changed:
            began = self._began[server_of(url)]
            while len(began) >= MOST_READS:
                if (left := began[-1] + STALLED_SECONDS - time.monotonic()) <= 0:
                    raise UnavailableError(url, "its server has yet to answer earlier requests")
                self._changed.wait(left)
            began.append(now := time.monotonic())
        try:
            yield
        finally:
            with self._changed:
                began.remove(now)
                self._changed.notify_all()


current_bulkhead: ContextVar[Bulkhead | None] = ContextVar("current_bulkhead", default=None)
"""Set while a request is answered. A command has none, and waits as long as it takes."""
